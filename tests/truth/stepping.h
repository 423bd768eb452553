/*
 * Finds a frame's caller with no table and no guess: by running the thread until the frame returns.
 *
 * Each instruction is single-stepped when it is first met, which tells where the next one starts.
 * From then on it runs at full speed, up to breakpoints on the frame's calls, returns and indirect
 * jumps, and on instructions that are still new. So a long loop costs one pass. A callee runs at
 * full speed too. Other threads that meet a breakpoint wait, and need tracee_undo_breakpoint().
 */
#pragma once

#include "truth/tracee.h"

/* What has been learnt of one process's code. */
struct stepping {
	struct hashmap instructions; /* by address */
	struct hashmap failures;     /* by the page that an attempt started in */
	uint64_t search;	     /* counts the searches for places to stop at */
};

void stepping_init(struct stepping *stepping);
void stepping_free(struct stepping *stepping);

/*
 * Returns true with the thread just after its innermost frame's return. It gives up at a system
 * call, which could block, and at any signal, such as the SIGSTOP of the caller's timer. Where
 * time keeps running out, as in a main loop, it seldom tries again.
 */
bool stepping_leave_frame(struct stepping *stepping, struct tracee *tracee);

enum step_result {
	STEP_FAILED, /* the thread has ended, or has stopped for another reason */
	STEP_PLAIN,
	STEP_CALLED,
	STEP_RETURNED,
};

/* Runs one instruction. A signal that comes first is thrown away. */
enum step_result stepping_step(struct stepping *stepping, struct tracee *tracee);
