/*
 * The ledger: the stacks of the blocks that --leaks has sampled, until the end of the run tells
 * which of them are leaks.
 *
 * The worker counts those stacks in a tally of their own (leaks.h). The recorder cuts and names it
 * like any other, early if it holds too many files open, and keeps the profiles here.
 */
#pragma once

#include "recorder/worker.h"

/* Zeroed is empty. */
struct ledger {
	VEC(struct profile *) profiles; /* in the order of their cuts */
};

/*
 * Adds the blocks that still live to `profile`, as its source `source`, and empties the ledger.
 * `anchor_ns` is as for timeline_anchor(). 0 or -errno.
 */
int ledger_settle(struct ledger *ledger, struct worker *worker, struct profile *profile,
		  uint32_t source, uint64_t anchor_ns);

void ledger_free(struct ledger *ledger);
