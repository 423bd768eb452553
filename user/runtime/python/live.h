/*
 * Runs the walk of walk/python/walk.h from outside a live process, without stopping it. This serves
 * a thread that was already waiting when BPF saw it, and strings that were not in memory then.
 */
#pragma once

#include "runtime/python/probe.h"

typedef struct python_live *python_handle;
#define PYTHON_STEP static inline

#include "walk/python/walk.h"

/* Zeroed is ready. */
struct python_live {
	const struct process *process;
	struct python_walker walker;
	uint64_t part[SAMPLE_SIDE_STACK_BYTES_MAX / sizeof(uint64_t)];
	__u64 hints[PYTHON_HINTS];
};

/* A side stack like the one that BPF makes. It holds until the next call, as does the text below.
 */
struct cursor python_live_walk(struct python_live *live, const struct runtime_sample *sample,
			       uint32_t max_depth);

/* A struct python_text and its bytes, for the object at `addr`. Failed if it is no such object. */
struct cursor python_live_text(struct python_live *live, const struct runtime_sample *sample,
			       uint64_t addr, enum python_tag tag);

PYTHON_INLINE struct python_walker *python_walker_of(python_handle live)
{
	return &live->walker;
}

PYTHON_INLINE bool python_read(python_handle live, void *data, __u64 size, __u64 addr)
{
	return !process_read_memory(live->process, addr, data, size);
}

PYTHON_INLINE void *python_room(python_handle live, __u64 size UNUSED)
{
	return (char *)live->part + live->walker.used_bytes;
}

PYTHON_INLINE void python_commit(python_handle live UNUSED, __u32 size UNUSED)
{
}

PYTHON_INLINE __u64 *python_hint(python_handle live, __u32 index)
{
	return &live->hints[index];
}

PYTHON_INLINE __u32 python_own_tid(python_handle live UNUSED)
{
	return 0;
}
