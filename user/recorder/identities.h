/*
 * Who a sampled task is, for a capture whose samples have only its IDs.
 *
 * Names and start times are followed through the side band, since a task may be gone when its
 * sample is read. What the side band does not tell comes from /proc: a process's user and inner
 * PID, and all about a task from before the run. The drain thread owns this.
 */
#pragma once

#include "base/container/cache.h"
#include "capture/capture.h"

struct identities {
	int proc_fd;		/* borrowed */
	struct cache names;	/* by TID */
	struct cache processes; /* by PID */
};

void identities_init(struct identities *identities, int proc_fd);
void identities_free(struct identities *identities);

/* Takes events in time order with the samples. */
void identities_follow(struct identities *identities, const struct side_event *event);

/* Fills in the names, the user, the inner PID, the start time and the count of execs. */
void identities_complete(struct identities *identities, struct sample_record *sample);
