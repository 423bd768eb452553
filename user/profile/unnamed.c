#include "profile/unnamed.h"

static const struct profile_location *innermost_unnamed(const struct profile *profile,
							const struct profile_sample *sample,
							enum cause cause,
							const struct view_options *view)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	for (size_t i = 0; i < depth; i++) {
		const struct profile_location *at = &profile->locations.items[stack[i] - 1];
		bool is_hidden = at->kind == FRAME_KERNEL ? view->user_only : view->kernel_only;

		if (at->cause == cause && !is_hidden)
			return at;
	}
	return NULL;
}

uint64_t unnamed_samples(const struct profile *profile, enum cause cause,
			 const struct view_options *view)
{
	uint64_t samples = 0;

	vec_for_each(sample, &profile->samples)
		if (innermost_unnamed(profile, sample, cause, view))
			samples += (uint64_t)sample->count;
	return samples;
}

size_t unnamed_files(const struct profile *profile, enum cause cause,
		     const struct profile_mapping **files, size_t max)
{
	auto_free uint64_t *samples = calloc(profile->mappings.len + 1, sizeof(*samples));
	const struct view_options everything = { 0 };
	size_t count = 0;

	if (!samples)
		return 0;
	vec_for_each(sample, &profile->samples) {
		const struct profile_location *at =
			innermost_unnamed(profile, sample, cause, &everything);

		if (at && at->mapping)
			samples[at->mapping] += (uint64_t)sample->count;
	}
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
