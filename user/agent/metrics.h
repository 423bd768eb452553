/*
 * The agent's figures, in Prometheus's text format: what it sampled, stored and pushed, and what
 * that cost. Operators write alerts on the metrics' names, so a name never changes.
 */
#pragma once

#include "agent/pusher.h"
#include "base/container/buf.h"

/* What the agent's loop counts. */
struct agent_tally {
	struct health health;	   /* of all the intervals, stored or not */
	uint64_t stored, unstored; /* recordings */
	uint64_t unstored_samples;
	uint64_t last_interval_ns; /* when the last one ended, by monotonic_ns() */
	bool last_failed;	   /* the last interval could not be stored */
};

void metrics_write(struct buf *out, const struct agent_tally *tally, struct directory *directory,
		   struct pusher *const *pushers, size_t pusher_count);
