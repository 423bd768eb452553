/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Copies the part of the current task's stack that is in use, and never reads past its mapping. */
#pragma once

#include "registers.h"
#include "scratch.h"
#include "walk/stack_slots.h"

/* The kernel places no other mapping this close below the first thread's stack. */
#define MAIN_STACK_REACH_BYTES (64 << 20)
#define STACK_PIECES_MAX (SAMPLE_STACK_BYTES_MAX / STACK_PIECE_BYTES + 1)
#define KNOWN_STACKS 16

/*
 * bpf_find_vma() costs an interrupt, and fails while the address space is being changed. So its
 * answers are kept, for as long as the address space keeps its size.
 */
struct known_stack {
	__u64 start, end;
	__u64 process_start_ns, exec_count, shape;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, KNOWN_STACKS);
	__type(key, __u32);
	__type(value, struct known_stack);
} known_stacks SEC(".maps");

struct vma_range {
	__u64 start, end;
};

static long note_vma(struct task_struct *task, struct vm_area_struct *vma, struct vma_range *range)
{
	range->start = vma->vm_start;
	range->end = vma->vm_end;
	return 0;
}

/* The end of the mapping that holds `sp`, or 0. */
static __always_inline __u64 stack_mapping_end(struct task_struct *task, __u64 sp)
{
	const __u64 shape = task->mm->total_vm << 20 ^ task->mm->map_count;
	const __u64 start_ns = task->group_leader->start_time;
	const __u32 slot = (__u32)task->pid % KNOWN_STACKS;
	struct known_stack *known = bpf_map_lookup_elem(&known_stacks, &slot);
	struct vma_range range = { 0 };
	bool holds;

	if (!known || !settings.has_find_vma)
		return 0;
	holds = known->process_start_ns == start_ns && known->exec_count == task->self_exec_id &&
		known->start <= sp && sp < known->end;
	if (holds && known->shape == shape)
		return known->end;
	if (bpf_find_vma(task, sp, note_vma, &range, 0))
		return holds ? known->end : 0;
	*known =
		(struct known_stack){ range.start, range.end, start_ns, task->self_exec_id, shape };
	return range.end;
}

/* An address above every frame of the stack that holds `sp`, and within its mapping; or 0. */
__noinline __u64 stack_top(__u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	/* The first thread starts with argc and argv[0] on its stack. */
	const __u64 main_top = task->mm->start_stack + 16;
	/* C libraries put a thread's control block right above its stack. */
	const __u64 thread_top = task_thread_pointer(task);

	if (main_top - sp <= MAIN_STACK_REACH_BYTES)
		return main_top;
	if (thread_top - sp <= SAMPLE_STACK_BYTES_MAX)
		return thread_top;
	return stack_mapping_end(task, sp);
}

/* Appends the `index`th piece of a copy that ends at `end`. Returns whether there is more. */
__noinline int stack_copy_piece(__u32 slot, __u32 index, __u64 end)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 from, size;
	void *room;

	if (!scratch)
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
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	if (bpf_probe_read_user(room, size, (const void *)from))
		scratch->sample.absent_pieces |= 1U << index;
	scratch_commit(scratch, size);
	return from + size < end;
}

/* Appends the stack from the sample's registers on. */
__noinline int stack_copy(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 sp, start, top, end;
	bool has_slots = false;

	if (!scratch)
		return 0;
	sp = scratch->sample.regs.r[ARCH_REG_SP];
	start = (sp - RED_ZONE_BYTES) & ~7ULL;
	top = stack_top(sp) & ~7ULL;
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
	scratch->sample.stack_addr = start;
	scratch_begin_part(scratch);
	for (__u32 index = 0; index < STACK_PIECES_MAX; index++) {
		if (!stack_copy_piece(slot, index, end))
			break;
	}
	scratch->state.copy_bytes = scratch_end_part(scratch, PART_STACK);
	if (has_slots)
		stack_slots_copy(slot, top);
	return 0;
}
