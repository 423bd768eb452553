/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Adds the current task's user stack to a sample that has its registers.
 *
 * There are three pieces, and any may be absent: the frames that BPF walks itself (stack_walk.h),
 * the side stacks of the process's runtimes (runtime/dispatch.h), and a copy of the stack from
 * where the walk stopped (stack_copy.h), with any far memory (far_memory.h). Most samples have only
 * the copy.
 */
#pragma once

#include "runtime/dispatch.h"
#include "walk/stack_copy.h"
#include "walk/stack_walk.h"

#define KERNEL_WALK_BYTES (SAMPLE_KERNEL_FRAMES_MAX * sizeof(__u64))

/* The kernel's own walk of frame pointers reads memory in a way that is safe everywhere. */
static __always_inline void user_stack_by_kernel(void *ctx, struct scratch *scratch)
{
	long size = 0;
	void *room;

	scratch->sample.flags |= SAMPLE_KERNEL_WALKED;
	scratch_begin_part(scratch);
	room = scratch_room(scratch, KERNEL_WALK_BYTES);
	if (room)
		size = bpf_get_stack(ctx, room, KERNEL_WALK_BYTES, BPF_F_USER_STACK);
	if (size > 0)
		scratch_commit(scratch, size);
	scratch_end_part(scratch, PART_WALKED_FRAMES);
}

static __always_inline void user_stack_add(void *ctx, struct part_array *parts,
					   struct scratch *scratch, __u32 slot)
{
	bool is_walked;

	if (scratch->sample.flags & SAMPLE_NO_USER_STACK || !scratch->sample.pid)
		return;
	if (settings.no_user_reads) {
		user_stack_by_kernel(ctx, scratch);
		return;
	}
	sample_undo_uprobes(current_task(), slot);
	is_walked = settings.walk && stack_walk(ctx, parts, slot);
	if (settings.read_interpreters)
		side_stacks_add(ctx, parts, scratch);
	if (is_walked)
		return;
	stack_copy(slot);
	if (settings.walk)
		stack_walk_ask_for_rules(slot);
}
