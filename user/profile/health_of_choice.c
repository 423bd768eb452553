#include "profile/health_of_choice.h"

#include <math.h>

static bool is_cut(const struct profile *profile, const struct profile_sample *sample)
{
	size_t depth;
	const uint32_t *stack = profile_stack(profile, sample->stack, &depth);

	for (size_t i = depth; i--;) {
		const struct profile_location *location = &profile->locations.items[stack[i] - 1];

		if (location->kind == FRAME_MARK &&
		    !strcmp(profile_location_name(profile, location), FRAME_NAME_TRUNCATED))
			return true;
	}
	return false;
}

static uint64_t scaled(uint64_t count, double share)
{
	return (uint64_t)round((double)count * share);
}

/* A stack's mark does not tell its cause. That is known if there is one only, or all are chosen. */
static uint64_t count_of_cut(uint64_t of_cause, uint64_t all_cut, uint64_t chosen_cut)
{
	if (chosen_cut == all_cut)
		return of_cause;
	return of_cause == all_cut ? chosen_cut : 0;
}

void health_narrow_to_samples(struct profile *profile)
{
	struct health *health = &profile->health;
	const struct health all = *health;
	const uint64_t samples = (uint64_t)profile->total_count;
	const double share = (double)samples / (double)MAX(all.samples, 1);
	uint64_t cut = 0;

	if (samples >= all.samples)
		return;
	vec_for_each(sample, &profile->samples)
		cut += is_cut(profile, sample) ? (uint64_t)sample->count : 0;
	*health = (struct health){ .samples = samples,
				   .lost = scaled(all.lost, share),
				   .complete_stacks = samples - cut,
				   .frames = all.frames,
				   .named_frames = all.named_frames,
				   .sampling_ns = all.sampling_ns,
				   .collector_cpu_ns = all.collector_cpu_ns,
				   .peak_rss_bytes = all.peak_rss_bytes };
	health->taken = health->samples + health->lost;
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		const enum cause_effect effect = cause_info(cause)->effect;

		if (effect == EFFECT_LOST)
			health->causes[cause] = scaled(all.causes[cause], share);
		else if (effect == EFFECT_TRUNCATED)
			health->causes[cause] = count_of_cut(
				all.causes[cause], all.samples - all.complete_stacks, cut);
		else if (effect == EFFECT_UNNAMED)
			health->causes[cause] = all.causes[cause];
	}
}
