/* Gives a profile its names, right after sampling or later and elsewhere. One thread owns it. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "object/object.h"
#include "profile/profile.h"
#include "symbols/sources.h"

struct resolver_options {
	struct symbol_sources sources;
	const struct clock *clock; /* by which kept symbols age; NULL for the live one */
	bool no_dwarf; /* nothing will show inlined calls or lines, so they are not looked for */
};

struct resolver;

int resolver_new(const struct resolver_options *options, struct resolver **resolver,
		 struct error *err);
void resolver_free(struct resolver *resolver);
DEFINE_CLEANUP(struct resolver *, resolver_free);

/*
 * Names every user location that is unresolved or unnamed, adds inlined calls and lines to kernel
 * locations where a debug kernel is at hand, and counts the names in the profile's health.
 *
 * In a live run, objects[N - 1] is the open file of mapping N, or NULL for one that has none.
 * For a saved profile `objects` is NULL, and files are found by build ID. A name is never taken
 * away.
 */
int resolver_run(struct resolver *resolver, struct profile *profile, struct object *const *objects,
		 struct error *err);
