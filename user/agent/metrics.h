/* The agent's figures, in Prometheus's text format. Their names never change. */
#pragma once

#include "agent/pusher.h"
#include "base/container/buf.h"

/* What the agent's loop counts. */
struct agent_tally {
	struct health health; /* of all the intervals, stored or not */
	uint64_t stored, unstored, unstored_samples;
	uint64_t last_interval_ns; /* when it ended, by monotonic_ns() */
	bool last_failed;
};

void metrics_write(struct buf *out, const struct agent_tally *tally, struct directory *directory,
		   struct pusher *const *pushers, size_t pusher_count);
