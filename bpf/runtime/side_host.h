/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hosts a walk of a side stack (walk/side_walk.h) in BPF, on the current task. */
#pragma once

#include "runtime/side_stack.h"

typedef __u32 side_handle; /* the slot of scratch space */
#define SIDE_STEP __noinline

#include "walk/side_walk.h"

SIDE_INLINE bool side_read(side_handle slot, void *data, __u64 size, __u64 addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	return !bpf_probe_read_user(data, size, (const void *)addr);
}

SIDE_INLINE void *side_room(side_handle slot, const struct side_part *part, __u64 size)
{
	return side_stack_room(slot, size);
}

SIDE_INLINE void side_commit(side_handle slot, __u32 size)
{
	side_stack_commit(slot, size);
}

/* Defines `name`(slot), which gives that slot's own `type`, or NULL. */
#define SIDE_WALKERS(name, type_)                                                                  \
	struct {                                                                                   \
		__uint(type, BPF_MAP_TYPE_ARRAY);                                                  \
		__type(key, __u32);                                                                \
		__type(value, type_);                                                              \
	} side_walkers SEC(".maps");                                                               \
                                                                                                   \
	SIDE_INLINE __typeof__(side_walkers.value) name(side_handle slot)                          \
	{                                                                                          \
		return bpf_map_lookup_elem(&side_walkers, &slot);                                  \
	}                                                                                          \
	struct swallow_semicolon
