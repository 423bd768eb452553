/*
 * Two profiles compared, stack by stack and function by function, with each change tested against
 * sampling noise. Every figure is a fraction. By share, it is of the profile's own total. By time,
 * both sides' figures are of the earlier profile's total, so the later ones may add up to more or
 * less than 1.
 *
 * profile_align_scales() prepares the profiles, diff_basis_fits() tells what can be compared, and
 * diff_new() compares. regression.h judges the result.
 */
#pragma once

#include "profile/view/functions.h"

/* How often two profiles of the same work may show any change at all that is not called noise. */
#define DIFF_FALSE_ALARM_RATE 0.01

enum diff_basis {
	DIFF_BY_SHARE,
	DIFF_BY_RUN,	/* time for each run of a command that ran to its end */
	DIFF_BY_SECOND, /* time for each second of sampling: cores */
};

struct share_change {
	double before, after;
	bool is_noise;
};

struct diff_function {
	const struct view_frame *frame;
	struct share_change self, total;
};

struct diff_side {
	struct stack_sum all;
	double amount;	 /* by time: its weight for each run or second, with lost samples */
	bool is_guessed; /* its number of samples is, from the size of its values: see grain.h */
};

struct diff {
	struct view *before, *after;
	enum diff_basis basis;
	struct diff_side earlier, later;
	double scale; /* what all of the later profile comes to; 1 by share */

	/*
	 * Every frame and stack of either, as a view of the later profile: its total and values are
	 * those of `after`, and a stack that has gone has the value 0.
	 */
	struct view both;
	VEC(struct stack_sum) before_sums; /* one for each of its stacks, in the unit of `before` */

	VEC(struct diff_function) functions; /* real changes first, then by size */

	/*
	 * The functions that have clearly gone, as `before`, against those that are clearly new, as
	 * `after`. A renamed function is in both, and so makes no change. It has no frame.
	 */
	struct diff_function replaced;

	double noise_limit; /* a change is real if it is less likely than this by chance */
};

/* Whether a profile says what that basis needs: that it is of whole runs, or how long it took. */
bool diff_basis_fits(enum diff_basis basis, const struct profile *profile);

/* The profiles are borrowed, and fit the basis. -EINVAL if their units differ, or for a bad
 * expression. */
int diff_new(const struct profile *before, const struct profile *after, enum diff_basis basis,
	     const struct view_options *options, struct diff **diff, struct error *err);
void diff_free(struct diff *diff);
DEFINE_CLEANUP(struct diff *, diff_free);

/* For any sum of stacks, such as a box of a flame graph. */
struct share_change diff_change(const struct diff *diff, struct stack_sum before,
				struct stack_sum after);
