/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For a BPF part (part.h) that reads a side stack. It defines a function
 *
 *	enum side_stack_end read(__u32 slot, const struct sample_record *, const layout *)
 *
 * that appends its items with side_stack_room() and side_stack_commit(), and ends with
 * SIDE_STACK_PROGRAMS(read). Userspace gets the items in the runtime's name_side_stack(). A long
 * loop must ask scratch_is_late() at each step, and then end as if it were out of room.
 */
#pragma once

#include "runtime/part.h"

/* Room for a constant `size`, or NULL. All side stacks of a sample share one limit. */
static __always_inline void *side_stack_room(__u32 slot, const __u64 size)
{
	struct scratch *scratch = scratch_at(slot);

	if (!scratch || scratch_part_bytes(scratch) + size > SAMPLE_SIDE_STACK_BYTES_MAX)
		return NULL;
	return scratch_room(scratch, size);
}

/* `size` is a multiple of 8, and no more than the room that was asked for. */
static __always_inline void side_stack_commit(__u32 slot, __u32 size)
{
	struct scratch *scratch = scratch_at(slot);

	if (scratch)
		scratch_commit(scratch, size);
}

#define SIDE_STACK_PROGRAMS(read)                                                                  \
	__noinline int side_stack_add(__u32 slot)                                                  \
	{                                                                                          \
		const __typeof__(*layouts.value) *layout = runtime_layout();                       \
		struct side_stack_header *header;                                                  \
		struct scratch *scratch;                                                           \
		__u32 start;                                                                       \
                                                                                                   \
		if (!layout)                                                                       \
			return 0;                                                                  \
		scratch = scratch_at(slot);                                                        \
		if (!scratch)                                                                      \
			return 0;                                                                  \
		header = side_stack_room(slot, sizeof(*header));                                   \
		if (!header)                                                                       \
			return 0;                                                                  \
		start = scratch->state.used_bytes;                                                 \
		scratch_commit(scratch, sizeof(*header));                                          \
		header->identity = layout->identity;                                               \
		header->end = read(slot, &scratch->sample, layout);                                \
		header->size_bytes = scratch->state.used_bytes - start;                            \
		return 0;                                                                          \
	}                                                                                          \
	PART_PROGRAMS(side, side_stack_add)
