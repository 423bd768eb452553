/*
 * The running agent, which its loop (agent.c) shares with the threads that answer HTTP requests
 * (routes.c). All above `ending_fd` is set before those threads start, and does not change after.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "agent/agent.h"
#include "agent/metrics.h"
#include "serve/api.h"

struct agent {
	const struct agent_options *options;
	struct pusher *pushers[AGENT_TARGETS_MAX];
	size_t pusher_count;
	struct directory *directory;
	struct server *server; /* NULL without --listen */
	struct api api;
	struct recorder *recorder;
	struct subscription *subscription;

	int ending_fd;	   /* an event: requests that wait must give up */
	atomic_uint pulls; /* live profiles that are being taken */
	pthread_mutex_t tally_lock;
	struct agent_tally tally;

	uint64_t trimmed_bytes; /* the loop's own: for own_memory_trim() */
};
