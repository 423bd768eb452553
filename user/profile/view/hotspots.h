/*
 * Where, within one function, the samples of a profile's main source fell. A view has only names,
 * so `annotate` uses this instead: a hotspot is one address in the function, with its line.
 */
#pragma once

#include "profile/profile.h"

/* Counts of samples, or weights if the profile is measured by those. */
struct heat {
	int64_t self;  /* the code here ran, or the runtime's plumbing on its behalf */
	int64_t calls; /* what it called ran, or the kernel did on its behalf */
};

struct hotspot {
	const struct profile_location *location;
	uint32_t file, line; /* a string, and a line of the function itself; 0 if unknown */
	bool is_inlined;     /* the location lies in another function, which has a copy of it */
	struct heat heat;
};

typedef VEC(struct hotspot) hotspot_vec;

/*
 * Finds the locations of the functions with this name, sorted by mapping and offset. The name may
 * be the linker's, or have the form "f (file.py)". A stack counts once, at its innermost frame of
 * that name, so the spots add up to the function's total. `spots` starts empty. 0 or -ENOMEM.
 */
int hotspots_find(const struct profile *profile, const char *name, hotspot_vec *spots);

/* What the heat of all the profile's samples comes to. */
int64_t hotspots_profile_total(const struct profile *profile);

static inline void heat_add(struct heat *sum, struct heat more)
{
	sum->self += more.self;
	sum->calls += more.calls;
}

static inline int64_t heat_total(struct heat heat)
{
	return heat.self + heat.calls;
}
