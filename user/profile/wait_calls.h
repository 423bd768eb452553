/*
 * A view's time off the CPU, summed by what was waited for and by whom.
 *
 * The leaf of a waiting stack tells little: every lock ends in the same few functions of the
 * kernel. So a wait is named by the outermost call that is still a part of the waiting. Upwards
 * from the kernel, those are the C library's functions and then any that have a word such as "wait"
 * or "lock" in their name. That only chooses which of a true stack's frames are shown.
 */
#pragma once

#include "profile/functions.h"

#define WAIT_CALLERS_MAX 4

/* The stacks with the same process, call, caller and kernel function. */
struct wait_call {
	const struct view_frame *process, *call, *kernel; /* the first and last may be NULL */
	/* Innermost first, as far as those stacks agree, and then NULL. ".." is unnamed frames. */
	const struct view_frame *callers[WAIT_CALLERS_MAX + 1];
	int64_t value;
};

struct wait_calls {
	VEC(struct wait_call) list; /* longest first */
	int64_t total, runnable;
	bool has_several_processes;
};

/* The view starts at the root. 0 or -ENOMEM. Call wait_calls_free() either way. */
int wait_calls_init(struct wait_calls *waits, const struct functions *functions);
void wait_calls_free(struct wait_calls *waits);

/* Takes each wait out of its kernel function's self, and gives it to the call that names it. */
int wait_calls_move_self(struct functions *functions);
