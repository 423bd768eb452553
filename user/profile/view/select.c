#include "profile/view/select.h"

#include "profile/frames/frames.h"
#include "profile/merge.h"

bool view_selects(const struct view_options *options)
{
	return options->focus || options->ignore || options->user_only || options->kernel_only ||
	       options->no_inline || options->no_runtime;
}

static int add_mark(struct profile *profile, enum plumbing_mark mark, uint32_t *id)
{
	struct profile_location location = { .kind = FRAME_MARK };
	struct profile_line line = { 0 };

	if (profile_add_function(profile, plumbing_mark_name(mark), "", "", &line.function) ||
	    profile_add_lines(profile, &line, 1, &location.lines))
		return -ENOMEM;
	return profile_add_location(profile, &location, id);
}

/* Points a sample to its stack without plumbing. */
static int hide_in_sample(struct profile *profile, const struct plumbing *plumbing,
			  const uint32_t *marks, struct profile_sample *sample)
{
	struct plumbing_pass pass = plumbing_begin(plumbing, sample);
	u32_vec shown auto_vec = { 0 };
	size_t depth, first;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	if (vec_resize(&shown, depth))
		return -ENOMEM;
	first = depth;
	for (size_t i = depth; i--;) {
		enum plumbing_mark mark;

		if (plumbing_next(&pass, stack[i], &mark))
			shown.items[--first] = stack[i];
		else if (mark)
			shown.items[--first] = marks[mark];
	}
	return profile_add_stack(profile, shown.items + first, depth - first, &sample->stack);
}

/* Samples that have become alike stay apart, so the profile is only fit to be copied. */
static int hide_plumbing(struct profile *profile)
{
	struct plumbing plumbing with_cleanup(plumbing_free) = { 0 };
	uint32_t marks[PLUMBING_MARKS];
	int ret = 0;

	for (enum plumbing_mark mark = PLUMBING_NO_MARK + 1; !ret && mark < PLUMBING_MARKS; mark++)
		ret = add_mark(profile, mark, &marks[mark]);
	ret = ret ?: plumbing_init(&plumbing, profile);
	for (size_t i = 0; !ret && i < profile->samples.len; i++)
		ret = hide_in_sample(profile, &plumbing, marks, &profile->samples.items[i]);
	return ret;
}

/* Which samples the patterns drop, and which locations -U or -K does. Either may be NULL. */
static int find_dropped(const struct profile *profile, const struct view_options *options,
			bool *samples, bool *locations, struct error *err)
{
	struct frame_namer namer with_cleanup(frame_namer_free) = { 0 };
	bool ignored;
	int ret = frame_namer_init(&namer, profile, options, err);

	for (size_t i = 0; !ret && i < profile->samples.len; i++)
		ret = frame_namer_gather(&namer, &profile->samples.items[i],
					 samples ? &samples[i] : &ignored);
	for (size_t i = 0; !ret && locations && i < profile->locations.len; i++)
		locations[i] = namer.locations.items[i + 1].is_hidden;
	return ret;
}

int profile_select(const struct profile *profile, const struct view_options *options,
		   struct profile **selected, struct error *err)
{
	const struct view_options sides = { .user_only = options->user_only,
					    .kernel_only = options->kernel_only };
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	auto_free bool *samples = calloc(profile->samples.len + 1, sizeof(bool));
	auto_free bool *locations = calloc(profile->locations.len + PLUMBING_MARKS, sizeof(bool));
	int ret = copy && samples && locations ? profile_merge(copy, profile, err) : -ENOMEM;

	/* The patterns see the frames that are about to be hidden. */
	ret = ret ?: find_dropped(copy, options, samples, NULL, err);
	if (!ret && options->no_runtime)
		ret = hide_plumbing(copy);
	ret = ret ?: find_dropped(copy, &sides, NULL, locations, err);
	if (!ret)
		ret = profile_replace_with_copy(&copy,
						&(struct merge_options){
							.dropped_samples = samples,
							.dropped_locations = locations,
							.no_inline = options->no_inline,
						},
						err);
	if (!ret)
		*selected = take_ptr(copy);
	return ret;
}

int profile_select_source(const struct profile *profile, uint32_t source, struct profile **selected,
			  struct error *err)
{
	const struct merge_options options = {
		.only_source = profile_string(profile, profile->meta.sources[source].type)
	};
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	const int ret = copy ? profile_merge_with(copy, profile, &options, err) : -ENOMEM;

	if (ret)
		return ret;
	health_scale(&copy->health,
		     profile->total_count ? (double)copy->total_count / (double)profile->total_count
					  : !source);
	copy->health.sampling_ns = profile->health.sampling_ns;
	copy->health.target_cpu_ns = source ? 0 : profile->health.target_cpu_ns;
	*selected = take_ptr(copy);
	return 0;
}
