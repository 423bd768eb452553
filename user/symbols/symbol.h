/*
 * What is known about an address in code: the function that holds it, the calls that were inlined
 * there, and their source lines. ELF files, the kernel and runtimes all answer in these terms.
 */
#pragma once

#include "base/cause.h"

/* A function, or an inlined call of one. */
struct symbol_frame {
	const char *name;
	const char *file;    /* NULL if unknown */
	uint32_t line;	     /* 0 if unknown; in a caller, the line of the inlined call */
	uint32_t start_line; /* of the function's definition; only Go's table gives it */
};

/* It owns nothing. Whoever fills it says how long its strings and frames last. */
struct symbol {
	const char *name;     /* of the function that holds the code; NULL if there is none */
	uint64_t start, size; /* size 0: not known. Unwind tables may tell them without a name */

	/* With a name, at least one: the innermost inlined call first, and `name` last. */
	const struct symbol_frame *frames;
	size_t frame_count;
	enum cause dwarf_cause; /* why debug information gave no lines or inlined calls, or 0 */
};
