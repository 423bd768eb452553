/*
 * Plumbing is a runtime's own code in a stack: its start-up, its interpreter's loop and its stubs.
 * --no-runtime hides it, which gives its time to the function that it served. Collection and
 * compilation each become one mark, and so does plumbing that served no function.
 *
 * It is told by the names of files, functions and threads (plumbing.def), so any saved profile will
 * do. A runtime's file is plumbing only if some stack has both that file and a managed frame: where
 * kprof could not read the runtime, its native frames are all that there is to see.
 *
 * After plumbing_init(), call plumbing_begin() for a sample, and then plumbing_next() for each of
 * its locations, from the root. A waker's frames (wakers.h) are read as a stack of their own.
 */
#pragma once

#include "profile/profile.h"

enum plumbing_mark {
	PLUMBING_NO_MARK,
	PLUMBING_MARK_RUNTIME,
	PLUMBING_MARK_GC,
	PLUMBING_MARK_JIT,
	PLUMBING_MARKS
};

/* Zeroed, it hides nothing. */
struct plumbing {
	const struct profile *profile;
	VEC(uint8_t) roles;	   /* by location; empty if nothing is hidden */
	VEC(uint8_t) thread_marks; /* by set of labels: the mark of a stack with no managed frame */
};

/* Where one stack's reading stands. */
struct plumbing_pass {
	const struct plumbing *plumbing; /* NULL if nothing is hidden */
	const uint32_t *stack;
	size_t waker_depth; /* of the frames past the waker's mark */
	bool has_plumbing;
	size_t start_up; /* the frames left of the thread's start-up; the last may be a mark */
	enum plumbing_mark due; /* takes the place of the next hidden frame */
	bool is_under_mark;	/* since the last managed frame */
};

/* False if there is surely nothing to hide. It is quick. */
bool plumbing_may_hide(const struct profile *profile);

/* 0, or -ENOMEM, after which it hides nothing. Locations must not be added while it is in use. */
int plumbing_init(struct plumbing *plumbing, const struct profile *profile);
void plumbing_free(struct plumbing *plumbing);

struct plumbing_pass plumbing_begin(const struct plumbing *plumbing,
				    const struct profile_sample *sample);

/* Whether the location is shown. If it is not, `mark` may take its place. */
bool plumbing_next(struct plumbing_pass *pass, uint32_t location, enum plumbing_mark *mark);

/* "[runtime]", "[GC]" or "[JIT compiler]". */
const char *plumbing_mark_name(enum plumbing_mark mark);
bool plumbing_is_mark(const char *name);

/* Whether a file's base name is that of the C library, its loader or the vDSO. */
bool plumbing_is_libc(const char *file_name);
