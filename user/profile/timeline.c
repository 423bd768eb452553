#include "profile/timeline.h"

#include <math.h>

#include "profile/profile.h"

#define GOLDEN_RATIO 0.6180339887498949

_Static_assert(TIMELINE_SOURCES_MAX == PROFILE_SOURCES_MAX, "each source has a threshold");

/* Whether the event is kept. If so, it now stands for those that were not. */
static bool sift(struct profile *profile, struct timeline_event *event)
{
	const struct profile_sample *sample = &profile->samples.items[event->sample];
	const int64_t threshold = profile->timeline.thresholds[sample->source];
	double *credit, chance;

	if (event->weight >= threshold)
		return true;
	chance = (double)event->weight / (double)threshold;
	credit = &profile->timeline.credits.items[sample->labels];
	*credit += chance;
	if (*credit < 1)
		return false;
	*credit -= 1;
	event->count = (uint32_t)fmin(round(event->count / chance), UINT32_MAX);
	event->weight = threshold;
	return true;
}

/* Threads start with different credits, so that those with few events have their fair chance. */
static int add_credits(struct profile *profile)
{
	for (size_t id = profile->timeline.credits.len; id < strtab_count(&profile->label_sets);
	     id++)
		if (vec_push(&profile->timeline.credits, fmod((double)(id + 1) * GOLDEN_RATIO, 1)))
			return -ENOMEM;
	return 0;
}

/* Doubles a source's threshold until it would keep about half of the source's events. */
static void raise_threshold(struct profile *profile, uint32_t source)
{
	int64_t *threshold = &profile->timeline.thresholds[source];
	double all, kept;

	*threshold = MAX(*threshold, (int64_t)MIN(profile->meta.sources[source].period, INT32_MAX));
	do {
		*threshold = MAX(2 * MIN(*threshold, PROFILE_MAX_TOTAL), 2);
		all = kept = 0;
		vec_for_each(event, &profile->timeline.events) {
			if (profile->samples.items[event->sample].source != source)
				continue;
			all++;
			kept += fmin((double)event->weight / (double)*threshold, 1);
		}
	} while (kept > 0.6 * all);
}

static void thin(struct profile *profile)
{
	event_vec *events = &profile->timeline.events;
	size_t kept = 0;

	for (uint32_t source = 0; source < profile_source_count(profile); source++)
		raise_threshold(profile, source);
	vec_for_each(event, events)
		if (sift(profile, event))
			events->items[kept++] = *event;
	events->len = kept;
	profile->timeline.is_thinned = true;
}

int timeline_add(struct profile *profile, struct timeline_event event)
{
	struct timeline *timeline = &profile->timeline;
	const bool is_full = timeline->events.len >= (timeline->limit ?: TIMELINE_EVENTS_MAX);
	int ret = 0;

	if (!timeline->is_kept)
		return 0;
	if (is_full || timeline->is_thinned)
		ret = add_credits(profile);
	if (!ret && is_full)
		thin(profile);
	if (!ret && sift(profile, &event))
		ret = vec_push(&timeline->events, event);
	if (ret)
		timeline_drop(timeline);
	return ret;
}

static int compare_events(const void *left, const void *right)
{
	const struct timeline_event *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->sample, b->sample);
}

int timeline_sort(const struct timeline *timeline, event_vec *sorted)
{
	size_t in_order = 1;

	sorted->len = 0;
	if (vec_append(sorted, timeline->events.items, timeline->events.len))
		return -ENOMEM;
	while (in_order < sorted->len &&
	       sorted->items[in_order - 1].time_ns <= sorted->items[in_order].time_ns)
		in_order++;
	if (in_order < sorted->len)
		vec_sort(sorted, compare_events);
	return 0;
}

void timeline_anchor(struct profile *profile, uint64_t offset_ns)
{
	const uint64_t start_ns = profile->meta.start_ns;
	const uint64_t length_ns = profile->meta.duration_ns;

	vec_for_each(event, &profile->timeline.events) {
		const uint64_t duration_ns = MIN((uint64_t)event->duration_ns, length_ns);
		const uint64_t latest_ns = start_ns + length_ns - duration_ns;

		event->time_ns = MIN(MAX(event->time_ns + offset_ns, start_ns), latest_ns);
		event->duration_ns = duration_ns;
	}
}
