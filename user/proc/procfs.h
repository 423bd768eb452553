/*
 * Small facts about a process or thread, parsed from its files in /proc. Each call takes that
 * directory as `proc_fd`, so a test can pass a made-up one. The process may end at any moment, and
 * a call then fails with -ENOENT or -ESRCH.
 */
#pragma once

#include "base/error.h"

#define PROC_PATH_BYTES 80

/*
 * Opens a /proc whose PIDs are those of kprof's namespace, and returns its descriptor. Where the
 * mounted one is another namespace's, it makes a private mount.
 */
int procfs_open(struct error *err);

/* Writes "TID/name", and returns `path`. */
const char *procfs_path(char path[PROC_PATH_BYTES], uint32_t tid, const char *name);

struct proc_status {
	uint32_t pid;	     /* of the process that the thread belongs to */
	uint32_t inner_pid;  /* the same, in the process's own PID namespace */
	uint32_t parent_pid; /* 0 if the parent is outside kprof's PID namespace */
	uint32_t uid;	     /* the effective one */
	uint64_t peak_rss_bytes;
};

struct proc_stat {
	bool is_zombie;
	bool is_exiting; /* which a zombie is too */
	/* Since boot, to a tick. The kernel adds the offset of the reader's time namespace. */
	uint64_t start_boot_ns;
	uint64_t code_start, code_end; /* of the program, as it was loaded */
	uint64_t stack_start;
};

int procfs_read_status(int proc_fd, uint32_t tid, struct proc_status *status);
int procfs_read_stat(int proc_fd, uint32_t tid, struct proc_stat *stat);

/* 0 if the process is gone. A first thread that has ended counts until the process is reaped. */
unsigned int procfs_count_threads(int proc_fd, uint32_t pid);

bool procfs_has_thread(int proc_fd, uint32_t pid, uint32_t tid);

/* Whether the kernel lets kprof read the thread's mappings and files. False once it has ended. */
bool procfs_may_inspect(int proc_fd, uint32_t tid);

/* A thread that still has the process's memory: the first, unless that has ended. 0 if none. */
uint32_t procfs_find_live_thread(int proc_fd, uint32_t pid);
