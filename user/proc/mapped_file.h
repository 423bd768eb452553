/*
 * Opens the very file that a process mapped. Its path may lie in a container, or lead to another
 * file by now, and names from the wrong file are worse than none. So this tries /proc/PID/map_files
 * first and the path after, and accepts a file only if its inode is the mapping's.
 */
#pragma once

#include "object/root.h"
#include "proc/maps.h"
#include "proc/system.h"

/*
 * Returns a descriptor, or -errno. `tid` is a thread of the process, `root` its root or NULL, and
 * `path` the entry's name without " (deleted)".
 */
int mapped_file_open(const struct system *system, uint32_t tid, const struct root *root,
		     const char *path, const struct map_entry *entry);
