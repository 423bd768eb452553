#include "profile/select.h"

#include "profile/frames.h"
#include "profile/merge.h"

bool view_selects(const struct view_options *options)
{
	return options->focus || options->ignore || options->user_only || options->kernel_only ||
	       options->no_inline;
}

int profile_select(const struct profile *profile, const struct view_options *options,
		   struct profile **selected, struct error *err)
{
	struct frame_namer namer with_cleanup(frame_namer_free) = { 0 };
	struct profile *copy with_cleanup(profile_freep) = profile_new();
	auto_free bool *samples = calloc(profile->samples.len + 1, sizeof(bool));
	auto_free bool *locations = calloc(profile->locations.len + 1, sizeof(bool));
	struct merge_options merge = {
		.dropped_samples = samples,
		.dropped_locations = locations,
		.no_inline = options->no_inline,
	};
	int ret = copy && samples && locations ? frame_namer_init(&namer, profile, options, err)
					       : -ENOMEM;

	for (size_t i = 0; !ret && i < profile->samples.len; i++)
		ret = frame_namer_gather(&namer, &profile->samples.items[i], &samples[i]);
	for (size_t i = 0; !ret && i < profile->locations.len; i++)
		locations[i] = namer.locations.items[i + 1].is_hidden;
	if (!ret)
		ret = profile_merge_with(copy, profile, &merge, err);
	if (!ret)
		*selected = take_ptr(copy);
	return ret;
}
