/* A part of a profile's time, picked out by its timeline: for --from, --to and --last. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Since 1970. It may reach beyond the profile. */
struct time_range {
	uint64_t from_ns, to_ns;
	bool is_excluded; /* all but that is wanted */
};

/*
 * Replaces the profile, which has a timeline, with that part of it. A wait that lies partly outside
 * counts with its part inside. Health has no times, so it shrinks in proportion to the samples.
 */
int range_select(struct profile **profile, struct time_range range, struct error *err);
