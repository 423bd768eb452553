/*
 * Hosts a walk of a side stack (walk/side_walk.h) outside a live process, without stopping it. This
 * serves a thread that was already waiting when BPF saw it. A runtime puts a `side_live` first in a
 * struct of its own, beside its walker.
 */
#pragma once

#include "runtime/runtime.h"

struct side_live {
	const struct process *process;
	uint64_t items[SAMPLE_SIDE_STACK_BYTES_MAX / sizeof(uint64_t)];
};

typedef struct side_live *side_handle;
#define SIDE_STEP static inline

#include "walk/side_walk.h"

SIDE_INLINE bool side_read(side_handle live, void *data, __u64 size, __u64 addr)
{
	return !process_read_memory(live->process, addr, data, size);
}

SIDE_INLINE void *side_room(side_handle live, const struct side_part *part, __u64 size UNUSED)
{
	return (char *)live->items + part->used_bytes;
}

SIDE_INLINE void side_commit(side_handle live UNUSED, __u32 size UNUSED)
{
}

/* The side stack that a walk has written, as BPF would give it. It holds until the next walk. */
static inline struct cursor side_live_result(struct side_live *live, const struct side_part *part,
					     uint64_t identity, int end)
{
	const struct side_stack_header header = { identity, (__u32)part->used_bytes, (__u32)end };

	memcpy(live->items, &header, sizeof(header));
	return cursor_over(live->items, part->used_bytes);
}
