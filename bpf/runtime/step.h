/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For a BPF part (part.h) that steps over frames on the native stack. It defines a function
 *
 *	enum unwind_end step(__u32 slot, const layout *, struct unwind_state *,
 *			     struct unwind_memory *, struct frame_note *)
 *
 * that does what the runtime's step() does in userspace, and ends with STEP_PROGRAMS(step). One
 * call of the part steps until it leaves the runtime's code. UNWIND_NO_RULE leaves a frame to the
 * unwind rules. At any other end, userspace tries that frame again in a copy of the stack.
 */
#pragma once

#include "loop.h"
#include "runtime/part.h"
#include "walk/walker.h"

#define STEPPED_FRAME_BYTES (2 * sizeof(__u64) + sizeof(struct frame_note))

/* Appends the frame that a step has just left, in the encoding of wire/walk_tables.h. */
static __always_inline void step_note_frame(struct walker *walker, struct scratch *scratch,
					    __u64 *words, __u64 addr, __u64 sp)
{
	words[0] = addr | WALKED_STEPPED << WALKED_ADDRESS_BITS | walker_caller_flags(walker);
	words[1] = sp | (walker->state.is_sp_loose ? STEPPED_CALLER_SP_LOOSE : 0);
	walker->last_sp = sp;
	walker->frames_left--;
	scratch_commit(scratch, STEPPED_FRAME_BYTES);
}

/* Takes a step's result. Returns whether the next frame is for the same runtime. */
__noinline int step_goes_on(__u32 slot, int end)
{
	struct walker *walker = walker_at(slot);
	__u64 identity;

	if (!walker)
		return false;
	walker->skips_claim = end == UNWIND_NO_RULE;
	walker->end =
		end == UNWIND_GOES_ON || walker->skips_claim ? UNWIND_GOES_ON : UNWIND_NO_RULE;
	if (end != UNWIND_GOES_ON || !walker->frames_left)
		return false;
	if (scratch_is_late(slot, settings.max_depth - walker->frames_left)) {
		walker->end = UNWIND_NO_RULE;
		return false;
	}
	identity = walker->claim.identity;
	return walker_find_claim(slot) && walker->claim.identity == identity;
}

#define STEP_PROGRAMS(step)                                                                        \
	/* Returns an enum unwind_end. */                                                          \
	__noinline int step_frame(__u32 slot)                                                      \
	{                                                                                          \
		const __typeof__(*layouts.value) *layout = runtime_layout();                       \
		struct scratch *scratch;                                                           \
		struct frame_note *note;                                                           \
		struct walker *walker;                                                             \
		__u64 addr, sp, *words;                                                            \
		int end;                                                                           \
                                                                                                   \
		if (!layout)                                                                       \
			return UNWIND_BAD_RULE;                                                    \
		walker = walker_at(slot);                                                          \
		if (!walker || layout->identity != walker->claim.identity)                         \
			return UNWIND_BAD_RULE;                                                    \
		scratch = scratch_at(slot);                                                        \
		words = scratch ? scratch_room(scratch, STEPPED_FRAME_BYTES) : NULL;               \
		if (!words)                                                                        \
			return UNWIND_BAD_RULE;                                                    \
		addr = unwind_address(&walker->state);                                             \
		sp = walker->state.regs.r[ARCH_REG_SP];                                            \
		note = (struct frame_note *)(words + 2);                                           \
		*note = (struct frame_note){ 0 };                                                  \
		end = step(slot, layout, &walker->state, &walker->memory, note);                   \
		if (end == UNWIND_GOES_ON)                                                         \
			step_note_frame(walker, scratch, words, addr, sp);                         \
		return end;                                                                        \
	}                                                                                          \
                                                                                                   \
	static long step_next(__u32 index, const __u32 *slot)                                      \
	{                                                                                          \
		return step_goes_on(*slot, step_frame(*slot)) ? 0 : 1;                             \
	}                                                                                          \
	DEFINE_LOOP(step_next, __u32, settings.max_depth, LOOP_BATCH_LARGE);                       \
                                                                                                   \
	static __always_inline void step_frames(__u32 slot)                                        \
	{                                                                                          \
		LOOP(step_next, slot, settings.max_depth, &slot);                                  \
	}                                                                                          \
	PART_PROGRAMS(step, step_frames)
