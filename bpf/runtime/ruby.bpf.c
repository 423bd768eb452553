// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ruby's BPF part: runs the walk and the step of walk/ruby on the current task. */
#include "loop.h"
#include "runtime/side_host.h"
#include "runtime/step.h"

#include "walk/ruby/step.h"
#include "walk/ruby/walk.h"

RUNTIME_LAYOUTS(struct ruby_process);
SIDE_WALKERS(ruby_walker_of, struct ruby_walker);

struct ruby_loop {
	__u32 slot;
	int end;
};

static long ruby_frame_next(__u32 index, struct ruby_loop *loop)
{
	loop->end = scratch_is_late(loop->slot, index) ? SIDE_STACK_OUT_OF_ROOM
						       : ruby_frame_step(loop->slot);
	return loop->end ? 1 : 0;
}
DEFINE_LOOP(ruby_frame_next, struct ruby_loop, RUBY_FRAME_STEPS(settings.max_depth),
	    LOOP_BATCH_LARGE);

static __always_inline enum side_stack_end ruby_walk(__u32 slot, const struct sample_record *sample,
						     const struct ruby_process *process)
{
	struct ruby_walker *walker = ruby_walker_of(slot);
	struct ruby_loop loop = { .slot = slot };

	if (!walker)
		return SIDE_STACK_BROKEN;
	walker->process = *process;
	loop.end = ruby_begin(slot, sample->thread_pointer, settings.max_depth);
	if (loop.end == SIDE_STACK_GOES_ON)
		LOOP(ruby_frame_next, slot, RUBY_FRAME_STEPS(settings.max_depth), &loop);
	return loop.end ?: SIDE_STACK_AT_MAX_DEPTH;
}

static __always_inline enum unwind_end step(__u32 slot, const struct ruby_process *process,
					    struct unwind_state *state,
					    struct unwind_memory *memory, struct frame_note *note)
{
	return ruby_step(process, state, memory);
}

SIDE_STACK_PROGRAMS(ruby_walk);
STEP_PROGRAMS(step);
