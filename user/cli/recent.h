/*
 * The recent past of a run, for `top` and for `record --last`. Samples cannot be taken out of a
 * profile, so this keeps one profile for each interval and drops the oldest.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Zeroed, with `length_ns` set, is empty. */
struct recent {
	uint64_t length_ns;
	VEC(struct profile *) parts; /* oldest first */
};

/* Takes the profile, also on failure, and drops those that are not needed to cover the length. */
int recent_add(struct recent *recent, struct profile *profile);

/* The sum of the parts. If they have timelines, it is cut to the length. */
int recent_sum(const struct recent *recent, struct profile **sum, struct error *err);

/* Leaves it empty and usable. */
void recent_clear(struct recent *recent);
