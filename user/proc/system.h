/*
 * The machine that a recording looks at: its clock, its /proc, its files and its processes' memory.
 *
 * Whatever comes after capture learns of the machine through one of these and asks the kernel for
 * nothing of it directly. So a test can pass in a made-up machine, and run a recording with no
 * kernel, no root and no timing. A system never changes, and all threads share it.
 */
#pragma once

#include "base/clock.h"
#include "proc/memory.h"

struct system {
	const struct clock *clock;
	const struct memory_reader *memory;
	int proc_fd;	  /* the directory /proc */
	const char *root; /* the directory whose proc/ and sys/ describe the kernel */

	/* Returns a descriptor that becomes readable when the process has ended, or -errno. */
	int (*watch_process)(const struct system *system, uint32_t pid);
};

/* The running machine. `proc_fd` comes from procfs_open(), and is borrowed. */
struct system system_live(int proc_fd);
