// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* PHP's BPF part: runs the walk and the step of walk/php on the current task. */
#include "loop.h"
#include "registers.h"
#include "runtime/side_host.h"
#include "runtime/step.h"

#include "walk/php/step.h"
#include "walk/php/walk.h"

RUNTIME_LAYOUTS(struct php_process);
SIDE_WALKERS(php_walker_of, struct php_walker);

struct php_loop {
	__u32 slot;
	int end;
};

static long php_frame_next(__u32 index, struct php_loop *loop)
{
	loop->end = scratch_is_late(loop->slot, index) ? SIDE_STACK_OUT_OF_ROOM
						       : php_frame_step(loop->slot);
	return loop->end ? 1 : 0;
}
DEFINE_LOOP(php_frame_next, struct php_loop, PHP_FRAME_STEPS(settings.max_depth), LOOP_BATCH_LARGE);

/* The sample's own registers are no longer the leaf's, if BPF has walked its native stack. */
static __always_inline __u64 php_leaf_op(void)
{
#ifdef ARCH_X86_64
	return FIELD(task_saved_regs(current_task()), r15);
#else
	return 0;
#endif
}

static __always_inline enum side_stack_end php_walk(__u32 slot, const struct sample_record *sample,
						    const struct php_process *process)
{
	struct php_walker *walker = php_walker_of(slot);
	struct php_loop loop = { .slot = slot };

	if (!walker)
		return SIDE_STACK_BROKEN;
	loop.end = php_begin(slot, walker, process, sample->thread_pointer, php_leaf_op(),
			     settings.max_depth);
	if (loop.end == SIDE_STACK_GOES_ON)
		LOOP(php_frame_next, slot, PHP_FRAME_STEPS(settings.max_depth), &loop);
	return loop.end ?: SIDE_STACK_AT_MAX_DEPTH;
}

static __always_inline enum unwind_end step(__u32 slot, const struct php_process *process,
					    struct unwind_state *state,
					    struct unwind_memory *memory, struct frame_note *note)
{
	return php_step(&process->evaluator, state, memory);
}

SIDE_STACK_PROGRAMS(php_walk);
STEP_PROGRAMS(step);
