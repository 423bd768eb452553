/*
 * A sample together with its walked user stack: what user_stacks.h makes, and a tally counts.
 *
 * It normally borrows everything, and is valid only until the next sample. A wait's time arrives
 * later than its stack, so waits.h keeps a copy.
 */
#pragma once

#include "runtime/frames.h"
#include "symbols/jit.h"
#include "unwind/unwinder.h"

enum wake_kind {
	WAKE_NONE, /* it is no blocked thread, or wakers were not asked for */
	WAKE_KNOWN,
	WAKE_UNKNOWN,
	WAKE_NOT_YET,
};

/* How a wait ended. */
struct wake {
	enum wake_kind kind;
	struct walk *waker; /* for WAKE_KNOWN */
	bool is_later;	    /* this wait timed out, and the waker ended a later attempt */
};

struct walk {
	const struct sample_record *sample;
	struct process *process; /* NULL if it has no user stack */
	struct jit_source *jit;	 /* NULL unless a frame needs it */
	struct unwind_result user;
	struct runtime_frames named; /* they replace some of the frames of `user` */
	struct wake wake;	     /* borrowed; only waits.h sets it, for its sink */
};

/* A copy that keeps all that it refers to, but not the stack's bytes. NULL if out of memory. */
struct walk *walk_keep(const struct walk *walk);

/* These two are for such copies, which are counted by reference. Both accept NULL. */
struct walk *walk_ref(struct walk *walk);
void walk_unref(struct walk *walk);
