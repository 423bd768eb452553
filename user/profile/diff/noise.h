/*
 * Whether a change is larger than sampling alone would make it. Both tests give the p-value of a
 * G-test with Yates's correction: how often a difference at least this large comes by chance, in
 * either direction. Samples of unequal value count as fewer. page/model/noise.js does the same.
 */
#pragma once

#include "profile/view/view.h"

/* For a part's share of each profile. */
double noise_chance(struct stack_sum part_before, struct stack_sum all_before,
		    struct stack_sum part_after, struct stack_sum all_after);

/* For a part's amount, where all of the later profile is `scale` times all of the earlier. */
double noise_chance_of_amount(struct stack_sum part_before, struct stack_sum all_before,
			      struct stack_sum part_after, struct stack_sum all_after,
			      double scale);

/* How many samples of equal value would be as noisy as these. */
double noise_samples(struct stack_sum sum);
