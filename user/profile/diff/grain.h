/*
 * How many samples stand behind the numbers of a profile that kprof did not record. Folded text
 * states no unit: its counts may be samples, but also microseconds or perf's periods, and some
 * pprof files have no count of samples either. Taken for samples, such numbers would make every
 * chance difference look certain. The grain is what one sample adds to a number, judged from the
 * numbers.
 */
#pragma once

#include "profile/profile.h"

/* Waits are timed, and so are known at least as well as by samples this far apart. */
#define GRAIN_OF_WAITS_US 10000

struct grain {
	double size;
	bool is_guessed; /* the counts are not samples */
	bool of_weights; /* it divides the weights, since the counts only number the stacks */
	/* In a part of a thinned timeline, the count that one kept event stands for; else 0. */
	double per_event;
};

/* 0 or -ENOMEM. */
int grain_find(const struct profile *profile, struct grain *grain);

/* The same for two that are compared, and so have one unit. */
int grain_find_both(const struct profile *a, const struct profile *b, struct grain grains[2]);
