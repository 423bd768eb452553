#include "profile/range.h"

#include "profile/merge.h"

static uint64_t overlap_ns(uint64_t start_ns, uint64_t end_ns, struct time_range range)
{
	start_ns = MAX(start_ns, range.from_ns);
	return MAX(MIN(end_ns, range.to_ns), start_ns) - start_ns;
}

/* Adds the part of the event that lies in the range, if there is one. */
static int add_part(event_vec *parts, struct timeline_event event, struct time_range range)
{
	const uint64_t whole_ns = event.duration_ns;
	const uint64_t part_ns = overlap_ns(event.time_ns, event.time_ns + whole_ns, range);

	if (whole_ns ? !part_ns : event.time_ns < range.from_ns || event.time_ns >= range.to_ns)
		return 0;
	if (whole_ns)
		event.weight = (int64_t)((unsigned __int128)event.weight * part_ns / whole_ns);
	if (event.time_ns + whole_ns > range.to_ns)
		event.waker_tid = 0;
	event.time_ns = MAX(event.time_ns, range.from_ns);
	event.duration_ns = part_ns;
	return vec_push(parts, event);
}

static int keep_parts(struct timeline *timeline, struct time_range range)
{
	const struct time_range before = { .to_ns = range.from_ns };
	const struct time_range after = { .from_ns = range.to_ns, .to_ns = UINT64_MAX };
	event_vec parts auto_vec = { 0 };

	vec_for_each(event, &timeline->events) {
		if (range.is_excluded
			    ? add_part(&parts, *event, before) ?: add_part(&parts, *event, after)
			    : add_part(&parts, *event, range))
			return -ENOMEM;
	}
	vec_free(&timeline->events);
	timeline->events = parts;
	parts = (event_vec){ 0 };
	return 0;
}

static void narrow_meta(struct profile *profile, struct time_range range)
{
	struct profile_meta *meta = &profile->meta;
	const uint64_t inside_ns =
		overlap_ns(meta->start_ns, meta->start_ns + meta->duration_ns, range);

	meta->whole_runs = 0;
	profile->health.sampling_ns = range.is_excluded ? meta->duration_ns - inside_ns : inside_ns;
	if (range.is_excluded)
		return;
	meta->start_ns = MAX(meta->start_ns, range.from_ns);
	meta->duration_ns = inside_ns;
}

/* A loss may have been in this very part, so rounding does not take it away. */
static void shrink_health(struct health *health, double share)
{
	const struct health whole = *health;

	health_scale(health, share);
	health->lost = MAX(health->lost, (uint64_t)(whole.lost > 0));
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		if (whole.causes[cause] && cause_info(cause)->effect == EFFECT_LOST)
			health->causes[cause] = MAX(health->causes[cause], (uint64_t)1);
	}
}

int range_select(struct profile **profile, struct time_range range, struct error *err)
{
	struct profile *whole = *profile;
	VEC(bool) is_empty auto_vec = { 0 };
	double count = 0;

	if (vec_resize(&is_empty, whole->samples.len) || keep_parts(&whole->timeline, range))
		return -ENOMEM;
	memset(is_empty.items, true, is_empty.len);
	vec_for_each(sample, &whole->samples)
		sample->count = sample->weight = 0;
	vec_for_each(event, &whole->timeline.events) {
		struct profile_sample *sample = &whole->samples.items[event->sample];

		/* The copy refuses a sum that is too large. */
		sample->count += event->count;
		sample->weight = MIN(sample->weight, PROFILE_MAX_TOTAL + 1) + event->weight;
		is_empty.items[event->sample] = false;
		count += event->count;
	}
	shrink_health(&whole->health, MIN(count / (double)MAX(whole->total_count, 1), 1.0));
	narrow_meta(whole, range);
	return profile_replace_with_copy(
		profile, &(struct merge_options){ .dropped_samples = is_empty.items }, err);
}
