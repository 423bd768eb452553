#include "profile/view/unnamed.h"

#include "profile/frames/plumbing.h"

static void count_name(struct health *health, const struct profile_location *location,
		       uint64_t samples)
{
	if (location->kind == FRAME_MARK)
		return;
	health->frames += samples;
	if (!location->cause && location->lines)
		health->named_frames += samples;
	else if (location->cause && cause_info(location->cause)->effect == EFFECT_UNNAMED)
		health->causes[location->cause] += samples;
}

void unnamed_recount(struct profile *profile)
{
	struct plumbing plumbing with_cleanup(plumbing_free) = { 0 };
	struct health *health = &profile->health;

	(void)plumbing_init(&plumbing, profile); /* without memory, every frame counts */
	health->frames = health->named_frames = 0;
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		if (cause_info(cause)->effect == EFFECT_UNNAMED)
			health->causes[cause] = 0;
	}
	vec_for_each(sample, &profile->samples) {
		struct plumbing_pass pass = plumbing_begin(&plumbing, sample);
		enum plumbing_mark mark;
		size_t depth;
		const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

		for (size_t i = depth; i--;) {
			if (plumbing_next(&pass, stack[i], &mark))
				count_name(health, &profile->locations.items[stack[i] - 1],
					   (uint64_t)sample->count);
		}
	}
}

static const struct profile_location *innermost_unnamed(const struct plumbing *plumbing,
							const struct profile_sample *sample,
							enum cause cause,
							const struct view_options *view)
{
	const struct profile *profile = plumbing->profile;
	struct plumbing_pass pass = plumbing_begin(plumbing, sample);
	const struct profile_location *found = NULL;
	enum plumbing_mark mark;
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	for (size_t i = depth; i--;) {
		const struct profile_location *at = &profile->locations.items[stack[i] - 1];
		bool is_hidden = at->kind == FRAME_KERNEL ? view->user_only : view->kernel_only;

		if (plumbing_next(&pass, stack[i], &mark) && at->cause == cause && !is_hidden)
			found = at;
	}
	return found;
}

/* It is much quicker than a pass over the stacks. */
static bool has_cause(const struct profile *profile, enum cause cause)
{
	vec_for_each(location, &profile->locations)
		if (location->cause == cause)
			return true;
	return false;
}

uint64_t unnamed_samples(const struct profile *profile, enum cause cause,
			 const struct view_options *view)
{
	struct plumbing plumbing with_cleanup(plumbing_free) = { 0 };
	uint64_t samples = 0;

	(void)plumbing_init(&plumbing, profile);
	vec_for_each(sample, &profile->samples)
		if (innermost_unnamed(&plumbing, sample, cause, view))
			samples += (uint64_t)sample->count;
	return samples;
}

/* Each process has its own mapping of generated code, and a file may have several. */
static void join_mappings_of_one_file(const struct profile *profile, size_t id, uint64_t *samples)
{
	const struct profile_mapping *mappings = profile->mappings.items, *own = &mappings[id - 1];

	for (size_t other = id + 1; other <= profile->mappings.len; other++) {
		if (mappings[other - 1].path == own->path &&
		    mappings[other - 1].build_id == own->build_id) {
			samples[id] += samples[other];
			samples[other] = 0;
		}
	}
}

size_t unnamed_files(const struct profile *profile, enum cause cause,
		     const struct profile_mapping **files, size_t max)
{
	auto_free uint64_t *samples = calloc(profile->mappings.len + 1, sizeof(*samples));
	const struct view_options everything = { 0 };
	struct plumbing plumbing with_cleanup(plumbing_free) = { 0 };
	size_t count = 0;

	if (!samples || !has_cause(profile, cause) || plumbing_init(&plumbing, profile))
		return 0;
	vec_for_each(sample, &profile->samples) {
		const struct profile_location *at =
			innermost_unnamed(&plumbing, sample, cause, &everything);

		if (at && at->mapping)
			samples[at->mapping] += (uint64_t)sample->count;
	}
	for (size_t id = 1; id <= profile->mappings.len; id++)
		if (samples[id])
			join_mappings_of_one_file(profile, id, samples);
	while (count < max) {
		size_t top = 0;

		for (size_t id = 1; id <= profile->mappings.len; id++)
			if (samples[id] > samples[top])
				top = id;
		if (!top)
			break;
		samples[top] = 0;
		files[count++] = &profile->mappings.items[top - 1];
	}
	return count;
}
