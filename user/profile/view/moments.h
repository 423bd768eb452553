/*
 * A view in time order, for the writers that show time: the timeline's events that the view keeps,
 * each with its stack of that view and its thread. Unless the timeline is thinned, the moments of a
 * stack add up to exactly its value.
 */
#pragma once

#include "profile/view/view.h"

enum moment_state {
	MOMENT_RUNNING,
	MOMENT_BLOCKED,
	MOMENT_RUNNABLE,
};

struct moment {
	uint64_t time_ns;     /* from the profile's start */
	uint64_t duration_ns; /* of a walked wait; else 0 */
	int64_t value;	      /* in the view's unit */
	int64_t weight;	      /* in the source's */
	uint32_t stack, lane; /* indexes of the view's stacks, and of `lanes` */
	uint32_t sample;      /* an index of the profile's */
	uint32_t waker_tid;   /* the thread that ended the wait, which may have no lane; else 0 */
	uint16_t cpu;
	uint8_t state; /* enum moment_state */
};

/* A thread, under the names that it had last. Without labels of threads, a process. */
struct lane {
	const char *process, *thread; /* clean text */
	uint32_t pid, tid;	      /* 0 if not known */
	int64_t value, running;	      /* of all its moments, and of those on a CPU */
};

struct moments {
	VEC(struct moment) list; /* by time */
	VEC(struct lane) lanes;	 /* in the order of their first moments */
	struct strtab names;	 /* what those point into */
};

/* -EINVAL, with the format named, if the profile has samples and no timeline. */
int moments_check(const struct profile *profile, const char *format, struct error *err);

/* The view's profile has a timeline. 0 or -ENOMEM. Call moments_free() either way. */
int moments_init(struct moments *moments, const struct view *view);
void moments_free(struct moments *moments);

/* Orders the list by lane, and then by time. */
void moments_sort_by_lane(struct moments *moments);
