/*
 * Cgroups, in both directions. A user names a target by its path, and the kernel needs its ID:
 * cgroup_open(). A sample carries the ID of its cgroup, and its label needs the path: cgroup_names.
 *
 * An ID is unique only within its hierarchy (base/cgroup_mounts.h), so a run looks at v2 and at
 * most one hierarchy of v1, whose IDs have CGROUP_ID_V1 set. A task's cgroup is the one of v1, or
 * that of v2 if the task is at the root in v1.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

struct cgroup {
	int fd;
	uint64_t id;
	uint32_t hierarchy;
	bool has_perf_event; /* perf events can be bound to it */
	/* As in /proc/PID/cgroup. Empty if its mount starts above kprof's cgroup namespace. */
	char path[PATH_MAX];
};

/*
 * Opens a cgroup given as a directory, or as a path below the first mount that has it. The caller
 * closes `fd`.
 */
int cgroup_open(const char *path, struct cgroup *cgroup, struct error *err);

/* The CPU time that it and all below it have used. In v1, only cpuacct's hierarchy tells. */
int cgroup_read_cpu_ns(int cgroup_fd, uint64_t *cpu_ns);

struct cgroup_host {
	uint32_t v1_hierarchy; /* the one that gives the best labels; 0 if none tells of services */
	bool v2_has_perf_event;
};

int cgroup_host_read(struct cgroup_host *host);

/* Remembers the paths of this many cgroups, those asked for most recently. */
#define CGROUP_NAMES_MAX 4096

struct cgroup_names;

/* `proc_fd` is borrowed. `v1_hierarchy` is 0 for a run on v2 alone. NULL if out of memory. */
struct cgroup_names *cgroup_names_new(int proc_fd, uint32_t v1_hierarchy);
void cgroup_names_free(struct cgroup_names *names);

/*
 * The path of the cgroup, in which process `pid` was seen; NULL if both are gone, or `id` is 0. It
 * holds until the next call.
 */
const char *cgroup_names_get(struct cgroup_names *names, uint64_t id, uint32_t pid);

struct cgroup_membership {
	uint64_t id;
	bool is_in_target;
};

/* Where a thread is now, by /proc. `target` may be NULL. Fails for a thread that is ending. */
int cgroup_names_locate(const struct cgroup_names *names, uint32_t tid, const struct cgroup *target,
			struct cgroup_membership *membership);
