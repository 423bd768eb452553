/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Chooses the memory outside the copy of the stack that the walk in userspace may need: the rest of
 * a large stack, and the other stacks that the thread's frames may go on in. far_send.h sends it.
 *
 * It makes a stack whole before BPF has its rules. Userspace answers each such sample with those
 * rules, so few samples pay for it. It is read with the copy, so a wrong choice can cut a stack but
 * never change it.
 */
#pragma once

#include "code_marks.h"
#include "walk/far_send.h"
#include "walk/stack_slots.h"
#include "walk/walker.h"

/* The kernel places no other mapping this close below the first thread's stack. */
#define MAIN_STACK_REACH_BYTES (64 << 20)

/* How much is sent of a stack whose pointer is not known. */
#define OTHER_STACK_BYTES 32768

/* These hold all the fields that walk/unwind_go.h reads. */
#define GO_G_BYTES (GO_G_SAVED_LINK + 16)
#define GO_M_BYTES (GO_M_CURRENT_G + 16)

/* From the thread pointer to the goroutine, where a program keeps it while it runs C. */
#define GO_G_IN_TLS (ARCH_LINK_REG == RULE_NO_REG ? -8 : 16)

/* A range that would take the sample past its limit is left out. */
__noinline int far_memory_add(__u32 slot, __u64 start, __u64 end)
{
	struct scratch *scratch = scratch_at(slot);
	__u64 index, room;

	start &= ~7ULL;
	end &= ~7ULL;
	if (!scratch || !start || end <= start || end - start > SAMPLE_FAR_BYTES_MAX)
		return 0;
	index = scratch->state.far_count;
	room = far_range_room(end - start) + (index ? scratch->state.far_room : 0);
	barrier_var(index);
	if (index >= FAR_RANGES_MAX || room > SAMPLE_FAR_BYTES_MAX)
		return 0;
	scratch->state.far[index] = (struct far_piece){ start, end - start };
	scratch->state.far_count = index + 1;
	scratch->state.far_room = room;
	return 0;
}

static __always_inline __u64 copy_end(const struct scratch *scratch)
{
	return scratch->sample.stack_addr + scratch->state.copy_bytes;
}

/* Adds a goroutine or a g0, and what is in use of its stack and is not in the copy. */
__noinline int far_memory_add_g(__u32 slot, __u64 g, int is_g0)
{
	struct scratch *scratch = scratch_at(slot);
	struct walker *walker = walker_at(slot);
	__u64 low, high, sp;

	if (!scratch || !walker)
		return 0;
	low = go_word(&walker->memory, g, GO_G_STACK_LOW);
	high = go_word(&walker->memory, g, GO_G_STACK_HIGH);
	far_memory_add(slot, g, g + GO_G_BYTES);
	if (scratch->sample.regs.r[ARCH_REG_SP] - low < high - low)
		return far_memory_add(slot, copy_end(scratch), high);
	/* A call of the vdso, and a signal, leave a stack without saving its pointer. */
	if (high - low <= OTHER_STACK_BYTES && !is_g0)
		return far_memory_add(slot, low, high);
	sp = scratch->sample.regs.r[ARCH_REG_FP];
	if (sp - low >= high - low)
		sp = go_word(&walker->memory, g, GO_G_SAVED_SP);
	sp -= STACK_PIECE_BYTES;
	return far_memory_add(slot, sp > low ? sp : low, high);
}

/* Returns whether `g` is one of the thread's in Go's runtime. */
__noinline int far_memory_add_go(__u32 slot, __u64 g)
{
	struct walker *walker = walker_at(slot);
	struct go_thread thread = { 0 };
	__u64 low;

	if (!walker || !go_thread_of(&walker->memory, g, 0, &thread))
		return false;
	low = go_word(&walker->memory, thread.g0, GO_G_STACK_LOW);
	if (thread.system_sp <= low ||
	    thread.system_sp > go_word(&walker->memory, thread.g0, GO_G_STACK_HIGH))
		return false;
	far_memory_add(slot, g, g + GO_G_BYTES);
	far_memory_add(slot, thread.m, thread.m + GO_M_BYTES);
	far_memory_add_g(slot, thread.g0, true);
	far_memory_add_g(slot, thread.goroutine, false);
	return true;
}

/* Returns whether the thread is one of Go's. */
__noinline int far_memory_of_go(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	struct walker *walker = walker_at(slot);

	if (!scratch || !walker || scratch->sample.flags & SAMPLE_32_BIT)
		return false;
	walker->memory.mapping.end = walker->memory.mapping.start;
	walker->memory.window_addr = NO_WINDOW;
	walker->memory.high_bytes = 4;
	return far_memory_add_go(slot, scratch->sample.regs.r[ARCH_GO_G_REG]) ||
	       far_memory_add_go(
		       slot, go_word(&walker->memory, scratch->sample.thread_pointer, GO_G_IN_TLS));
}

/* Adds the places in other stacks at which the thread's latest walks were cut. */
__noinline int far_memory_of_cuts(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	const struct walk_slots *slots = scratch ? stack_slots_of(&scratch->sample) : NULL;

	for (int i = 0; slots && i < WALK_OTHER_STACKS_MAX; i++)
		far_memory_add(slot, slots->other_stacks[i],
			       slots->other_stacks[i] + WALK_OTHER_STACK_BYTES);
	return 0;
}

/* The top of the stack that the thread was started on, if it has one. */
static __always_inline __u64 own_stack_top(struct task_struct *task, __u64 thread_pointer)
{
	/* C libraries put a thread's control block right above its stack. */
	return task->pid == task->tgid ? task->mm->start_stack + 16 : thread_pointer;
}

/* Follows the copy. `mapping_end` is that of the stack pointer's mapping, or 0. */
__noinline int far_memory_choose(__u32 slot, __u64 mapping_end)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct code_mark *mark = code_mark_of(task);
	struct scratch *scratch = scratch_at(slot);
	const struct sample_record *sample;
	__u64 sp, top;
	bool is_young;

	if (!settings.walk || !scratch || !mark)
		return 0;
	sample = &scratch->sample;
	is_young = mark->young_samples;
	mark->young_samples -= is_young;
	if (!is_young && !sample->walk_version && !(sample->flags & SAMPLE_COPY_CUT) &&
	    !mark->runs_go)
		return 0;
	/* More memory helps only a walk that stopped for want of a rule. */
	if (sample->walk_end > UNWIND_NO_RULE || sample->flags & SAMPLE_OUT_OF_TIME)
		return 0;
	if ((is_young || mark->runs_go) && far_memory_of_go(slot)) {
		mark->runs_go = true;
		return 0;
	}
	if (sample->walk_version)
		far_memory_of_cuts(slot);
	sp = sample->regs.r[ARCH_REG_SP];
	top = own_stack_top(task, sample->thread_pointer);
	/* A thread that has forked goes on, as the child's first, on its own stack. */
	if (sample->thread_pointer - sp < mapping_end - sp && task->pid == task->tgid &&
	    top - sp > MAIN_STACK_REACH_BYTES)
		top = sample->thread_pointer;
	if (top > sp && top <= mapping_end)
		return far_memory_add(slot, copy_end(scratch), top);
	far_memory_add(slot, top - OTHER_STACK_BYTES, top);
	return far_memory_add(slot, copy_end(scratch), mapping_end);
}
