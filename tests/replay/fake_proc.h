/*
 * The /proc of a replay: a temporary folder that follows the tape as it is played. A process has a
 * folder from when it is first heard of until its last known thread has ended.
 */
#pragma once

#include "base/container/hashmap.h"
#include "replay/tape.h"

struct fake_proc {
	char dir[32];		/* holds proc/ */
	int fd;			/* of proc/ */
	const char *root;	/* of the mapped files; "" for this machine's */
	struct hashmap threads; /* the struct tape_thread of each that has a folder */
	uint64_t cpu_ns;	/* spent in changing the folder */
};

void fake_proc_open(struct fake_proc *proc, const char *root);
void fake_proc_close(struct fake_proc *proc);

void fake_proc_add_thread(struct fake_proc *proc, struct tape_thread thread);

/* Returns whether that was the process's last. */
bool fake_proc_remove_thread(struct fake_proc *proc, struct tape_thread thread);

void fake_proc_write(struct fake_proc *proc, const struct tape_proc_file *file);

/* The device and inode of the file that stands for a mapping's, or zeros if there is none. */
void fake_proc_identify(const struct fake_proc *proc, const char *name, uint64_t *device,
			uint64_t *inode);
