/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies the part of the current task's stack that is in use. */
#pragma once

#include "registers.h"
#include "scratch.h"
#include "walk/far_memory.h"

#define STACK_PIECES_MAX (SAMPLE_STACK_BYTES_MAX / STACK_PIECE_BYTES + 1)

/* An address above every frame of the stack that holds `sp`; failing that, `mapping_end`. */
static __always_inline __u64 stack_top(__u64 sp, __u64 mapping_end)
{
	struct task_struct *task = current_task();
	/* The first thread starts with argc and argv[0] on its stack. */
	const __u64 main_top = MM_FIELD(task, start_stack) + 16;
	/* C libraries put a thread's control block right above its stack. */
	const __u64 thread_top = task_thread_pointer(task);

	if (main_top - sp <= MAIN_STACK_REACH_BYTES)
		return main_top;
	if (thread_top - sp <= SAMPLE_STACK_BYTES_MAX)
		return thread_top;
	return mapping_end;
}

/* C libraries put a thread's control block in the mapping of its stack, except for the first. */
static __always_inline bool stack_is_fiber(__u64 sp, __u64 mapping_end)
{
	struct task_struct *task = current_task();

	if (MM_FIELD(task, start_stack) + 16 - sp <= MAIN_STACK_REACH_BYTES || !mapping_end)
		return false;
	return FIELD(task, pid) == FIELD(task, tgid) ||
	       task_thread_pointer(task) - sp > mapping_end - sp;
}

/* Appends the `index`th piece of a copy that ends at `end`. Returns whether there is more. */
__noinline int stack_copy_piece(__u32 slot, __u32 index, __u64 end, struct user_mapping *mapping)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 from, size;
	void *room;

	if (!scratch || !mapping)
		return false;
	from = scratch->sample.stack_addr + scratch_part_bytes(scratch);
	size = STACK_PIECE_BYTES - from % STACK_PIECE_BYTES;
	if (size > end - from)
		size = end - from;
	room = scratch_room(scratch, STACK_PIECE_BYTES);
	barrier_var(size);
	if (!room || size > STACK_PIECE_BYTES) {
		scratch->sample.flags |= SAMPLE_COPY_CUT;
		return false;
	}
	if (!user_read(mapping, room, size, from))
		scratch->sample.absent_pieces |= 1U << index;
	scratch_commit(scratch, size);
	return from + size < end;
}

/* Appends the stack from the sample's registers on. */
__noinline int stack_copy(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct user_mapping mapping = { 0 };
	__u64 sp, start, top, end, mapping_end, go_top;
	bool has_slots = false;

	if (!scratch)
		return 0;
	sp = scratch->sample.regs.r[ARCH_REG_SP];
	start = (sp - RED_ZONE_BYTES) & ~7ULL;
	mapping_end = user_mapping_of_stack(&mapping, sp) ? mapping.end : 0;
	top = stack_top(sp, mapping_end);
	go_top = far_memory_choose_for_go(scratch, slot, top);
	top = (go_top ?: top) & ~7ULL;
	end = top ? top : (sp | (STACK_PIECE_BYTES - 1)) + 1;
	if (start > sp || end <= start)
		return 0;
	if (end - start > SAMPLE_STACK_BYTES_MAX) {
		has_slots = stack_slots_of(&scratch->sample);
		end = start + SAMPLE_STACK_BYTES_MAX;
		if (has_slots)
			end -= SAMPLE_OUTER_WORDS_MAX * sizeof(struct outer_word);
	}
	if (end != top)
		scratch->sample.flags |= SAMPLE_COPY_CUT;
	if (stack_is_fiber(sp, mapping_end))
		scratch->sample.flags |= SAMPLE_ON_FIBER;
	scratch->sample.stack_addr = start;
	scratch_begin_part(scratch);
	for (__u32 index = 0; index < STACK_PIECES_MAX; index++) {
		if (!stack_copy_piece(slot, index, end, &mapping))
			break;
	}
	scratch->state.copy_bytes = scratch_end_part(scratch, PART_STACK);
	if (has_slots)
		stack_slots_copy(slot, top, &mapping);
	far_memory_choose(scratch, slot, mapping_end, go_top);
	return 0;
}
