/*
 * How much memory kprof may use before its cgroup's limit gets it killed.
 *
 * Under such a limit malloc() does not fail: the kernel ends the process, or a neighbour in the
 * same cgroup, without a word. So each large buffer and cache takes its bound from memory_share().
 * The shares are: 1/8 for the profile, which takes more while it is named and written; 1/4 for the
 * names of generated code; 1/16 each for the queue, the rings, the table of waits and a cache; 1/2
 * for the unpacked DWARF of the file that is being named, and 1/8 for large files that are kept.
 */
#pragma once

#include "base/macros.h"

/* What a recording needs however small its buffers are: BPF programs and maps, kernel symbols. */
#define MEMORY_BASE_BYTES (20 * MIB)

/*
 * The memory that this process's cgroup, and each one above it, has left, counting file pages that
 * the kernel can drop as free. It knows cgroup v1 and v2. UINT64_MAX if there is no limit.
 * `root_fd` is the directory that holds proc/ and the cgroup mounts.
 */
uint64_t memory_room_read(int root_fd);

/* That figure as it was at the first call. Any thread may call these two. */
uint64_t memory_room(void);

/* `wanted_bytes`, or if that is less, one in `parts` of the room beyond MEMORY_BASE_BYTES. */
uint64_t memory_share(uint64_t wanted_bytes, unsigned int parts);
