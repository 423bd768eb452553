/*
 * The resolver finishes a profile's names, right after sampling or later and elsewhere.
 *
 * A frame in a file is recorded as a mapping and an offset, because reading symbols and DWARF is
 * too slow to do for each sample. A run of the resolver opens each file once, with the debug files
 * that it finds, and asks its namer for each distinct frame. A resolver that is run again, as the
 * agent's is, keeps parsed files and their names for the next time (shelf.h). One thread owns it.
 */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "resolve/locator.h"
#include "symbols/sources.h"

struct resolver_options {
	struct symbol_sources sources;
	const struct clock *clock; /* by which kept symbols age; NULL for the live one */
	/* It keeps files from its first run on, and their DWARF off the heap. */
	bool runs_often;
	bool no_packages; /* nothing will give advice, so stripped files' owners are not looked for
			   */
	bool no_dwarf;	  /* nothing will show inlined calls or lines, so they are not looked for */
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
 * `live` is the locator that made the profile: its open files are used, and its generated code that
 * had no name is asked for again. For a saved profile it is NULL, and files are found by build ID.
 * A name is never taken away.
 */
int resolver_run(struct resolver *resolver, struct profile *profile, struct locator *live,
		 struct error *err);
