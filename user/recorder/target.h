/* What the user named: whether it exists, whether it still does, and the CPU time it has used. */
#pragma once

#include "base/container/buf.h"
#include "capture/capture.h"

struct target {
	const struct capture_target *named;
	int proc_fd; /* borrowed */
	int cgroup_fd;
	uint64_t cgroup_id;
	u32_vec processes; /* those named, and those of the threads named */
	VEC(int) pid_fds;  /* readable once a named process has ended */
};

/* The error names what does not exist. Close it even then. */
int target_open(struct target *target, const struct capture_target *named, int proc_fd,
		struct error *err);
void target_close(struct target *target);

bool target_has_ended(const struct target *target);

/* A running total, by the scheduler. -ENOTSUP where it cannot be known. */
int target_read_cpu(const struct target *target, struct capture *capture, uint64_t *cpu_ns);

/* Such as "PID 12, 13". */
void target_describe(const struct target *target, struct buf *text);
