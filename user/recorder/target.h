/*
 * The processes, threads or cgroup that the user named. Opening a target checks that they exist,
 * before any BPF is loaded. During the run it tells whether they have all ended, which ends the run
 * even if descendants go on, and how much CPU time they have used, which predicts the samples.
 */
#pragma once

#include "base/container/buf.h"
#include "capture/capture.h"
#include "proc/cgroup.h"
#include "proc/system.h"

struct target {
	const struct capture_target *named;
	const struct system *system; /* borrowed, as `named` is */
	struct cgroup cgroup;	     /* its `fd` is negative unless one was named */
	u32_vec processes;	     /* those named, and those of the threads named */
	VEC(int) pid_fds;	     /* readable once a named process has ended */
};

/* The error names what does not exist. Close it even then. */
int target_open(struct target *target, const struct capture_target *named,
		const struct system *system, struct error *err);
void target_close(struct target *target);

bool target_has_ended(const struct target *target);

/* A running total, by the scheduler. -ENOTSUP where it cannot be known. */
int target_read_cpu(const struct target *target, struct capture *capture, uint64_t *cpu_ns);

/* Such as "PID 12, 13". */
void target_describe(const struct target *target, struct buf *text);
