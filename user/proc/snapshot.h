/*
 * File systems on which a mapping's device and inode number do not tell one file. btrfs repeats
 * them in every snapshot. overlayfs keeps a file's number when it replaces the file with a changed
 * copy, and may show one number for files of different layers. These checks supply the evidence
 * that mapped_file.h needs there.
 */
#pragma once

#include "proc/maps.h"
#include "proc/process.h"

enum snapshot_kind {
	SNAPSHOT_NONE, /* numbers can be trusted */
	SNAPSHOT_BTRFS,
	SNAPSHOT_OVERLAY,
};

enum snapshot_kind snapshot_kind_of(int fd);

/*
 * Whether `path`, within `root` or kprof's own, leads to the subvolume or overlay that it led to at
 * `since_real_ns` (since 1970), as far as the times of its directories tell. `fd` is the file that
 * it leads to now. Mounts leave no trace in those times.
 */
bool snapshot_path_is_settled(const struct root *root, const char *path, int fd,
			      uint64_t since_real_ns);

enum snapshot_match {
	SNAPSHOT_SAME,
	SNAPSHOT_DIFFERENT,
	SNAPSHOT_UNREADABLE, /* the process's memory is */
};

/* Compares a file's headers, build ID and first code with what the process has mapped. */
enum snapshot_match snapshot_compare(const struct process *process, const struct map_entry *entry,
				     int fd);
