/*
 * The data behind `kprof annotate`: a function's instructions, each with its samples and its source
 * line. It joins a profile's hot spots with the code that code.h reads, and leaves printing to the
 * command line.
 */
#pragma once

#include "profile/view/hotspots.h"
#include "resolve/code.h"

/* Strings are as they were found, or "". */
struct listed_instruction {
	uint64_t address; /* see code.h */
	const char *mnemonic, *operands;
	const char *target; /* where a branch goes, as "name+0x1a" */
	const char *file;   /* of the innermost inlined call */
	uint32_t line;
	struct heat heat;
};

struct listing {
	VEC(struct listed_instruction) instructions;
	const char *origin; /* as a function_code's */
	size_t spot_count;  /* how many of the spots given lie in it */
	struct strtab strings;
};

/* Lists the function that holds the first of `count` sorted spots. Free it even on failure. */
int listing_init(struct listing *listing, struct code_reader *reader, const struct hotspot *spots,
		 size_t count, bool intel_syntax, struct error *err);
void listing_free(struct listing *listing);
