/*
 * Finds the descendants that a process already has, such as a server's workers.
 *
 * The kernel can follow forks from the moment that a process is a target, but knows nothing of
 * earlier ones. So the caller first has forks followed, and then this adds each process that
 * descends from a member of the set. A process may fork just before it is added, so /proc is read
 * again until it shows nothing new.
 *
 * A target can be an ancestor of kprof, as a shell or a container's first process is. kprof is then
 * left out, and so are its own children and the programs that its output is piped into.
 */
#pragma once

#include "base/macros.h"

struct pid_members {
	bool (*has)(void *ctx, uint32_t pid);
	/* The process, and whatever it forks from now on, becomes a member. */
	void (*add)(void *ctx, uint32_t pid);
	void *ctx;
};

/* `own_pid` is kprof's. 0, or -errno if /proc cannot be listed. */
int descendants_add(int proc_fd, uint32_t own_pid, const struct pid_members *members);
