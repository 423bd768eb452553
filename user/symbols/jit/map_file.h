/*
 * Opens a process's /tmp/perf-PID.map, within its own root.
 *
 * Any user may have put anything at that path, and an earlier process with that PID may have left
 * its map. So the file is taken only if it is a regular one, belongs to the process's user or root,
 * and was written while the process lived.
 */
#pragma once

#include "base/cause.h"
#include "base/clock.h"

struct map_owner {
	const struct clock *clock;
	int root_fd; /* the process's root directory */
	uint32_t inner_pid, uid;
	uint64_t start_time_ns, ended_ns; /* monotonic; the second is 0 while it lives */
};

/* Opens it if it is that process's own, or says why not: CAUSE_JIT_NO_MAP if there is none. */
enum cause map_file_open(const struct map_owner *owner, int *fd);
