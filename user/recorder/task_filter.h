/*
 * Which tasks are targets, and in which cgroup each is, where a capture without BPF cannot tell.
 *
 * perf can follow neither a program's name nor a cgroup of a hierarchy that lacks the perf_event
 * controller. The capture then samples the whole host, and asks here about each sample. Programs
 * are followed through the side band. No event tells of a move between cgroups, so a thread's is
 * read from /proc when its sample is, and a thread that is gone by then counts as in its parent's.
 * The drain thread owns this.
 */
#pragma once

#include "base/container/cache.h"
#include "proc/cgroup.h"
#include "recorder/target.h"

struct task_filter {
	int proc_fd;		      /* borrowed */
	const char *name;	      /* of the target's program, or NULL */
	const struct cgroup *cgroup;  /* the target, if perf cannot follow it; else NULL */
	struct cgroup_names *cgroups; /* NULL if no cgroup has to be read */
	bool has_v1;		      /* the run looks at a hierarchy of v1 */
	struct cache programs;	      /* by PID */
	struct cache threads;	      /* by TID */
};

/* Call it once the side band runs: it reads the processes that exist. 0 or -ENOMEM. */
int task_filter_init(struct task_filter *filter, const struct target *target,
		     const struct capture_setup *setup);
void task_filter_free(struct task_filter *filter);

/* Takes events in time order with the samples. */
void task_filter_follow(struct task_filter *filter, const struct side_event *event);

bool task_filter_has(struct task_filter *filter, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Sets a sample's cgroup. False if that could not be read, and so is an ancestor's or 0. */
bool task_filter_set_cgroup(struct task_filter *filter, struct sample_record *sample);
