/* Two profiles compared by share, so that runs of different length compare. */
#pragma once

#include "profile/functions.h"

/* How often two profiles of the same work may show any change at all that is not called noise. */
#define DIFF_FALSE_ALARM_RATE 0.01

struct share_change {
	double before, after; /* from 0 to 1 */
	bool is_noise;
};

struct diff_function {
	const struct view_frame *frame;
	struct share_change self, total;
};

struct diff {
	struct view *before, *after;

	/*
	 * Every frame and stack of either, as a view of the later profile: its total and values are
	 * those of `after`, and a stack that has gone has the value 0.
	 */
	struct view both;
	VEC(int64_t) before_values; /* one for each of its stacks, in the unit of `before` */

	VEC(struct diff_function) functions; /* real changes first, then by size */

	struct tally all_before, all_after;
	double noise_limit; /* a change is real if it is less likely than this by chance */
};

/* Gives two profiles of one unit the same measure and decimals, for diff_new(). 0 or -EOVERFLOW. */
int diff_match_scales(struct profile *before, struct profile *after);

/* The profiles are borrowed. -EINVAL if their units differ, or for a bad expression. */
int diff_new(const struct profile *before, const struct profile *after,
	     const struct view_options *options, struct diff **diff, struct error *err);
void diff_free(struct diff *diff);
DEFINE_CLEANUP(struct diff *, diff_free);

/* For any sum of stacks, such as a box of a flame graph, with its value in each profile. */
struct share_change diff_change(const struct diff *diff, int64_t before, int64_t after);

/* By how much its self or total share grew beyond doubt; else 0. Only code can grow. */
double diff_growth(const struct diff_function *function);
