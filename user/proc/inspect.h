/*
 * Reads a running process's mappings from /proc, and opens their files. This is for a process whose
 * mmap events were not all seen: one that is older than the run, or after events were lost.
 */
#pragma once

#include "proc/object_store.h"
#include "proc/procfs.h"

/*
 * Gives an empty process its root, its program and its mappings. -ESRCH if it has ended, or
 * another -errno.
 */
int process_inspect(struct object_store *store, struct process *process);

/* On the monotonic clock. It is too early by any time that the machine was suspended since. */
uint64_t process_start_time_ns(const struct proc_stat *stat);
