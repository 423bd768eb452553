/* Opens the very file that a process mapped, wherever it lies and whatever has taken its name. */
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
