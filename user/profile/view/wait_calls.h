/*
 * A view's time off the CPU, summed by what was waited for and by whom.
 *
 * The leaf of a waiting stack tells little: every lock ends in the same few functions of the
 * kernel. So a wait is named by the outermost call that is still a part of the waiting. Upwards
 * from the kernel, those are the C library's functions, a language's built-in function that called
 * them, and any that have a word such as "wait" or "lock" in their name. That only chooses which of
 * a true stack's frames are shown.
 *
 * A waker (wakers.h) is named in the same way, by words such as "unlock" or "notify". The callers
 * of that call are the code that made others wait.
 */
#pragma once

#include "base/text/parse.h"
#include "profile/view/functions.h"

#define WAIT_CALLERS_MAX 4

/*
 * The stacks with the same process, call, means and caller. The means is the kernel's function that
 * the thread slept in. In a list of wakers, all but `call` are the waker's, the means is its
 * waking call, and all of the callers are the same.
 */
struct wait_call {
	const struct view_frame *process, *call, *means; /* the first and last may be NULL */
	/* Innermost first, as far as those stacks agree, and then NULL. ".." is unnamed frames. */
	const struct view_frame *callers[WAIT_CALLERS_MAX + 1];
	int64_t value;
};

struct wait_calls {
	VEC(struct wait_call) list; /* longest first */
	int64_t total, runnable;
	int64_t not_woken; /* in a list of wakers: waits that still lasted, which have no row */
	bool has_several_processes, is_of_wakers;

	/* Private. By function, for a waker's mark: the process that it names. */
	VEC(struct view_frame) wakers;
	struct strtab names;
};

/* The view starts at the root. 0 or -ENOMEM. Call wait_calls_free() either way. */
int wait_calls_init(struct wait_calls *waits, const struct functions *functions);

/* The same for wakers. */
int wait_calls_init_wakers(struct wait_calls *waits, const struct functions *functions);

void wait_calls_free(struct wait_calls *waits);

/*
 * Replaces the contents of `levels`. For each stack of the view, it gets the level of the waker's
 * function that is to blame, or of the mark if no frame follows that; 0 if there is no mark.
 */
int wait_calls_find_blame(const struct functions *functions, u32_vec *levels);

/* Takes each wait out of its kernel function's self, and gives it to the call that names it. */
int wait_calls_move_self(struct functions *functions);
