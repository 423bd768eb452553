// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "runtime/side_stack.h"
#include "runtime/step.h"

#include "toy.h"

RUNTIME_LAYOUTS(struct toy_layout);

static __always_inline enum side_stack_end
read_frames(__u32 slot, const struct sample_record *sample, const struct toy_layout *layout)
{
	__u64 addr;

	if (!user_read_unchecked(&addr, sizeof(addr), layout->top_addr))
		return SIDE_STACK_BROKEN;
	if (!addr)
		return SIDE_STACK_NO_FRAMES;
	for (int i = 0; i < TOY_FRAMES_MAX; i++) {
		struct toy_frame *frame = side_stack_room(slot, sizeof(*frame));

		if (!frame)
			return SIDE_STACK_OUT_OF_ROOM;
		if (!user_read_unchecked(frame, sizeof(*frame), addr))
			return SIDE_STACK_BROKEN;
		side_stack_commit(slot, sizeof(*frame));
		addr = frame->previous;
		if (!addr)
			return SIDE_STACK_WHOLE;
	}
	return SIDE_STACK_OUT_OF_ROOM;
}

static __always_inline enum unwind_end step(__u32 slot, const struct toy_layout *layout,
					    struct unwind_state *state,
					    struct unwind_memory *memory, struct frame_note *note)
{
	note->words[TOY_NOTE_IN_BPF] = true;
	return toy_step(state, memory, note);
}

SIDE_STACK_PROGRAMS(read_frames);
STEP_PROGRAMS(step);
