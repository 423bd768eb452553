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
#define FIBER_BYTES_MAX (256 << 10)

/* How much is sent from each end of a stack that is too large to send whole. */
#define STACK_END_BYTES (64 << 10)

/* These hold all the fields that walk/unwind_go.h reads. */
#define GO_G_BYTES (GO_G_SAVED_LINK + 16)
#define GO_M_BYTES (GO_M_CURRENT_G + 16)

#define GO_OWN_SYSTEM_STACK_BYTES 16384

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

/* Adds the stack between the copy and `top`. */
__noinline int far_memory_add_rest(__u32 slot, __u64 top)
{
	/* Some of the ring is in use, and the rest of the sample needs room too. */
	const __u64 half = settings.ring_bytes / 2;
	const __u64 limit =
		(half < SAMPLE_FAR_BYTES_MAX ? half : SAMPLE_FAR_BYTES_MAX) - 2 * STACK_END_BYTES;
	struct scratch *scratch = scratch_at(slot);
	const struct walk_slots *slots;
	__u64 start, hole_start = top, hole_end = top;

	if (!scratch || top <= copy_end(scratch))
		return 0;
	start = copy_end(scratch);
	slots = stack_slots_of(&scratch->sample);
	if (slots && slots->hole_start > scratch->sample.stack_addr && slots->hole_end < top) {
		hole_start = slots->hole_start > start ? slots->hole_start : start;
		hole_end = slots->hole_end;
	}
	if (top - hole_end + hole_start - start > limit) {
		hole_start = start + STACK_END_BYTES;
		hole_end = top - STACK_END_BYTES;
	}
	far_memory_add(slot, start, hole_start);
	return far_memory_add(slot, hole_end, top);
}

/* Adds a goroutine or a g0. Returns the top of its stack if the thread is on it; else adds that. */
__noinline __u64 far_memory_add_g(__u32 slot, __u64 g, int is_g0)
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
		return high;
	/* A call of the vdso, and a signal, leave a stack without saving its pointer. */
	if (high - low <= OTHER_STACK_BYTES && !is_g0)
		return far_memory_add(slot, low, high);
	sp = scratch->sample.regs.r[ARCH_REG_FP];
	if (sp - low >= high - low)
		sp = go_word(&walker->memory, g, GO_G_SAVED_SP);
	sp -= STACK_PIECE_BYTES;
	return far_memory_add(slot, sp - low < high - low ? sp : low, high);
}

/*
 * Returns 0 unless `g` is one of the thread's in Go's runtime. Then it returns the top of the stack
 * in use if the runtime has allocated that, and else `top`.
 */
__noinline __u64 far_memory_add_go(__u32 slot, __u64 g, __u64 top)
{
	struct scratch *scratch = scratch_at(slot);
	struct walker *walker = walker_at(slot);
	struct go_thread thread = { 0 };
	__u64 low, sp, system_top;

	if (!scratch || !walker || !go_thread_of(&walker->memory, g, 0, &thread))
		return 0;
	low = go_word(&walker->memory, thread.g0, GO_G_STACK_LOW);
	sp = thread.system_sp ?: scratch->sample.regs.r[ARCH_REG_SP];
	if (sp <= low || sp > go_word(&walker->memory, thread.g0, GO_G_STACK_HIGH))
		return 0;
	far_memory_add(slot, g, g + GO_G_BYTES);
	far_memory_add(slot, thread.m, thread.m + GO_M_BYTES);
	system_top = far_memory_add_g(slot, thread.g0, true);
	/* The C library's stacks are larger, and go on above what the runtime knows of them. */
	if (system_top && system_top - low <= GO_OWN_SYSTEM_STACK_BYTES)
		top = system_top;
	return far_memory_add_g(slot, thread.goroutine, false) ?: top;
}

/* As far_memory_add_go(), for whichever g the thread has. */
__noinline __u64 far_memory_of_go(__u32 slot, __u64 top)
{
	struct scratch *scratch = scratch_at(slot);
	struct walker *walker = walker_at(slot);

	if (!settings.walk || !scratch || !walker || scratch->sample.flags & SAMPLE_32_BIT)
		return 0;
	walker->memory.mapping.end = walker->memory.mapping.start;
	walker->memory.window_addr = NO_WINDOW;
	walker->memory.high_bytes = 4;
	return far_memory_add_go(slot, scratch->sample.regs.r[ARCH_GO_G_REG], top)
		       ?: far_memory_add_go(slot,
					    go_word(&walker->memory, scratch->sample.thread_pointer,
						    GO_G_IN_TLS),
					    top);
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

/* Adds the stack that the program is known to keep a pointer to, as OCaml does while it calls C. */
__noinline int far_memory_of_link(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	const struct walk_slots *slots =
		scratch ? stack_slots_owned_by(walk_slots_program(&scratch->sample)) : NULL;
	const __u64 depth = slots ? slots->link_depth : 0;
	struct user_mapping mapping = { 0 };
	__u64 link = 0;

	if (!scratch || depth < sizeof(link) || depth > scratch->state.copy_bytes ||
	    !user_read(&mapping, &link, sizeof(link), copy_end(scratch) - depth))
		return 0;
	return far_memory_add(slot, link, link + 2 * OTHER_STACK_BYTES);
}

/* Adds what the copy lacks of the stack in use and, from a fiber, of the thread's own. */
__noinline int far_memory_of_stacks(__u32 slot, __u64 mapping_end)
{
	struct task_struct *task = current_task();
	const __u64 main_top = MM_FIELD(task, start_stack) + 16;
	struct scratch *scratch = scratch_at(slot);
	__u64 sp, top;

	if (!scratch)
		return 0;
	sp = scratch->sample.regs.r[ARCH_REG_SP];
	top = scratch->sample.thread_pointer;
	if (main_top - sp <= MAIN_STACK_REACH_BYTES)
		return far_memory_add_rest(slot, main_top);
	/* C libraries put a thread's control block right above its stack. */
	if (top > sp && top < mapping_end)
		return far_memory_add_rest(slot, top);
	if (FIELD(task, pid) == FIELD(task, tgid))
		top = main_top;
	far_memory_add(slot, top - OTHER_STACK_BYTES, top);
	/* A fiber's stack ends with its mapping, unless that is a heap. */
	return mapping_end - sp <= FIBER_BYTES_MAX ? far_memory_add_rest(slot, mapping_end) : 0;
}

/*
 * Precedes the copy, which would end at `top`. If the thread is one of Go's, it adds what the
 * runtime holds, and returns the top of the stack in use, which may be lower. Else 0.
 */
static __always_inline __u64 far_memory_choose_for_go(const struct scratch *scratch, __u32 slot,
						      __u64 top)
{
	struct code_mark *mark = code_mark_of(current_task());
	const bool is_large = top - scratch->sample.regs.r[ARCH_REG_SP] > SAMPLE_STACK_BYTES_MAX;

	if (!settings.walk || !mark || !(mark->young_samples | mark->runs_go | is_large))
		return 0;
	mark->young_samples -= mark->young_samples != 0;
	top = far_memory_of_go(slot, top);
	mark->runs_go |= top != 0;
	return top;
}

/* Follows the copy. `mapping_end` is that of the stack pointer's mapping, or 0. */
static __always_inline void far_memory_choose(const struct scratch *scratch, __u32 slot,
					      __u64 mapping_end, __u64 go_top)
{
	const struct code_mark *mark = code_mark_of(current_task());
	const struct sample_record *sample = &scratch->sample;

	/* More memory helps only a walk that stopped for want of a rule. */
	if (!settings.walk || sample->walk_end > UNWIND_NO_RULE ||
	    sample->flags & SAMPLE_OUT_OF_TIME)
		return;
	if (sample->walk_version)
		far_memory_of_cuts(slot);
	if (go_top)
		far_memory_add_rest(slot, go_top);
	else if (sample->flags & (SAMPLE_COPY_CUT | SAMPLE_ON_FIBER))
		far_memory_of_stacks(slot, mapping_end);
	else if (sample->walk_version || (mark && mark->young_samples))
		far_memory_of_link(slot);
}
