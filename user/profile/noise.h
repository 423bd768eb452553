/* Whether two shares differ by more than sampling alone would make them. */
#pragma once

#include "profile/functions.h"

/*
 * How often a difference at least this large comes by chance, in either direction: the p-value of
 * a G-test with Yates's correction. Samples of unequal value count as fewer.
 */
double noise_chance(struct tally part_before, struct tally all_before, struct tally part_after,
		    struct tally all_after);

/* How many samples of equal value would be as noisy as these. */
double noise_samples(struct tally tally);
