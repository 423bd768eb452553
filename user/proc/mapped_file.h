/*
 * Opens the very file that a process mapped. Its path may lie in a container, or lead to another
 * file by now, and names from the wrong file are worse than none. So this tries /proc/PID/map_files
 * first and the path after, and accepts a file only if its inode is the mapping's. Where snapshots
 * repeat inode numbers (snapshot.h), it also needs evidence that nothing has changed places since.
 */
#pragma once

#include "proc/maps.h"
#include "proc/process.h"
#include "proc/system.h"

/* What has happened since a mapping was reported. */
struct mapping_witness {
	/* Whether its process has mapped something else there, or called exec. May be NULL. */
	bool (*is_superseded)(void *ctx, uint32_t pid, const struct map_entry *entry);
	void *ctx;
};

struct mapped_file {
	const struct system *system;
	const struct process *process;
	const struct map_entry *entry;
	const char *path;	 /* the entry's name without " (deleted)" */
	const struct root *root; /* the process's, unless that is kprof's own */
	struct mapping_witness witness;
	uint64_t mounts_changed_ns; /* kprof's mounts have been the same since then */
};

/* Returns a descriptor, or -errno. */
int mapped_file_open(const struct mapped_file *file);
