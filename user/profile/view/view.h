/*
 * A profile as it is shown: one source, filtered, and reduced to stacks of named frames. A profile
 * tells apart addresses, threads and labels; a view adds up all that looks the same under its
 * options, and cleans the names. Every writer but pprof's draws from one.
 */
#pragma once

#include "base/error.h"
#include "profile/frames/view_frame.h"
#include "profile/profile.h"

/* A sum over stacks. */
struct stack_sum {
	int64_t value;
	double squares; /* of the single samples' values, which tells how noisy the sum is */
};

static inline void stack_sum_add(struct stack_sum *sum, struct stack_sum more)
{
	sum->value += more.value;
	sum->squares += more.squares;
}

/* In a comparison, the sums of both sides. Otherwise `before` is zero. */
struct stack_pair {
	struct stack_sum now, before;
};

static inline void stack_pair_add(struct stack_pair *sums, struct stack_pair more)
{
	stack_sum_add(&sums->now, more.now);
	stack_sum_add(&sums->before, more.before);
}

struct view_stack {
	const uint32_t *frames; /* indexes of the view's frames; root first unless reversed */
	uint32_t depth;
	uint32_t id;	 /* private */
	int64_t value;	 /* in the view's unit */
	int64_t waiting; /* the part of it that was spent off the CPU */
	int64_t count;	 /* of samples */
	double repeats;	 /* the sum, over those, of how many others came from the same walk */
	double squares;	 /* as in struct stack_sum; 0 except in a comparison */
};

struct view {
	const struct profile *profile;	     /* borrowed */
	const struct profile_source *source; /* the one that is shown */
	struct view_options options;
	const char *unit; /* "samples", "microseconds", "nanoseconds", "bytes", ... */
	int64_t total;
	int64_t total_weight;	       /* of the same samples, in the source's unit */
	VEC(struct view_frame) frames; /* distinct by name and kind, and sorted so */
	VEC(struct view_stack) stacks; /* distinct, sorted by their frames; none is empty or 0 */
	/* For each sample of the profile, its stack's index plus one, or 0. Empty in a diff. */
	VEC(uint32_t) of_sample;

	struct strtab names, frame_lists; /* what those point into */
};

/*
 * -U, -K and --no-runtime drop frames, never samples. --focus and --ignore see the frames that
 * those drop too. -EINVAL for a bad expression.
 */
int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
	     struct error *err);
void view_free(struct view *view);
DEFINE_CLEANUP(struct view *, view_free);

/* A sum of a source's values, in the unit that a view shows. */
static inline int64_t view_round(const struct profile_source *source, int64_t sum)
{
	return source->measure == MEASURE_WEIGHT_US ? (sum + 500) / 1000 : sum;
}

/* "_[k]", "_[j]", "_[i]" or "", by the frame's kind and the view's options. */
const char *view_suffix(const struct view *view, const struct view_frame *frame);

/* The orders of a view's frames and stacks. */
int view_frame_compare(const struct view_frame *a, const struct view_frame *b);
int view_stack_compare(const struct view_stack *a, const struct view_stack *b);
