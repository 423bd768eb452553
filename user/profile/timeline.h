/*
 * The timeline: when each part of a profile's samples happened.
 *
 * A profile adds up equal stacks. Beside those sums it may keep one event for each thing that was
 * added, so that a range of time can be picked out later. A sample's events add up to the sample,
 * until the timeline reaches its limit. From then on it is thinned: an event that is lighter than a
 * threshold is kept with a chance in proportion to its weight, evenly within each thread, and then
 * weighs as much as the threshold. So long waits stay, and sums over any range stay unbiased.
 */
#pragma once

#include "base/container/vec.h"

#define TIMELINE_EVENTS_MAX (1U << 21)
#define TIMELINE_SOURCES_MAX 16

struct timeline_event {
	uint64_t time_ns; /* of its start, since 1970 */
	int64_t weight;
	/* Of a walked wait. A sample is an instant, and so is the time of waits that it stands for.
	 */
	uint64_t duration_ns : 48;
	uint64_t cpu : 16;
	uint32_t sample; /* an index of the profile's */
	uint32_t count;
	uint32_t waker_tid; /* the thread that ended a walked wait, as the event ends; else 0 */
};

typedef VEC(struct timeline_event) event_vec;

/* Zeroed, there is none. */
struct timeline {
	bool is_kept, is_thinned;
	uint32_t limit;	  /* of events; 0 for TIMELINE_EVENTS_MAX */
	event_vec events; /* in no order */

	/* Private. */
	int64_t thresholds[TIMELINE_SOURCES_MAX];
	VEC(double) credits; /* by set of labels: towards its next light event that is kept */
};

struct profile;

/* Does nothing unless the timeline is kept. 0 or -ENOMEM, which leaves the profile without one. */
int timeline_add(struct profile *profile, struct timeline_event event);

/* Leaves none. */
static inline void timeline_drop(struct timeline *timeline)
{
	vec_free(&timeline->events);
	vec_free(&timeline->credits);
	*timeline = (struct timeline){ 0 };
}

/* Replaces the contents of `sorted` with the events in the order of their starts. 0 or -ENOMEM. */
int timeline_sort(const struct timeline *timeline, event_vec *sorted);

/* Moves the events by `offset_ns`, and then into the time that the profile's meta gives. */
void timeline_anchor(struct profile *profile, uint64_t offset_ns);
