// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* CPython's BPF part: runs the walk of walk/python/walk.h on the current task. */
#include "loop.h"
#include "registers.h"
#include "runtime/side_host.h"
#include "task.h"

#include "walk/python/walk.h"

RUNTIME_LAYOUTS(struct python_process);
SIDE_WALKERS(python_walker_of, struct python_walker);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PYTHON_HINTS);
	__type(key, __u32);
	__type(value, __u64);
} python_hints SEC(".maps");

SIDE_INLINE __u64 *python_hint(side_handle slot, __u32 index)
{
	return bpf_map_lookup_elem(&python_hints, &index);
}

SIDE_INLINE __u32 python_own_tid(side_handle slot)
{
	struct task_struct *task = current_task();

	return task_nested_tid(task) ?: (__u32)FIELD(task, pid);
}

/* The sample's own registers are no longer the leaf's, if BPF has walked its native stack. */
static __always_inline void python_check_system_call(__u32 slot,
						     const struct python_process *process)
{
	const struct saved_regs *saved = task_saved_regs(current_task());

#ifdef ARCH_X86_64
	python_add_gil_wait(slot, process, FIELD(saved, di), FIELD(saved, si));
#else
	python_add_gil_wait(slot, process, FIELD(saved, x[0]), FIELD(saved, x[1]));
#endif
}

struct python_loop {
	__u32 slot;
	int end;
};

static long python_search_next(__u32 index, struct python_loop *loop)
{
	loop->end = scratch_is_late(loop->slot, index) ? SIDE_STACK_BROKEN
						       : python_search_step(loop->slot);
	return loop->end ? 1 : 0;
}
DEFINE_LOOP(python_search_next, struct python_loop, PYTHON_THREADS_MAX, LOOP_BATCH_LARGE);

static long python_frame_next(__u32 index, struct python_loop *loop)
{
	loop->end = scratch_is_late(loop->slot, index) ? SIDE_STACK_OUT_OF_ROOM
						       : python_frame_step(loop->slot);
	return loop->end ? 1 : 0;
}
DEFINE_LOOP(python_frame_next, struct python_loop, PYTHON_FRAME_STEPS(settings.max_depth),
	    LOOP_BATCH_LARGE);

static __always_inline enum side_stack_end
python_walk(__u32 slot, const struct sample_record *sample, const struct python_process *process)
{
	struct python_walker *walker = python_walker_of(slot);
	struct python_loop loop = { .slot = slot };

	if (!walker)
		return SIDE_STACK_BROKEN;
	python_aim(walker, process, sample, settings.max_depth);
	loop.end = python_begin(slot, process->root_addr);
	if (loop.end == SIDE_STACK_GOES_ON)
		LOOP(python_search_next, slot, PYTHON_THREADS_MAX, &loop);
	if (loop.end != SIDE_STACK_WHOLE)
		return loop.end ?: SIDE_STACK_BROKEN;
	if (sample->flags & SAMPLE_IN_KERNEL)
		python_check_system_call(slot, process);
	LOOP(python_frame_next, slot, PYTHON_FRAME_STEPS(settings.max_depth), &loop);
	python_end(slot, walker, loop.end);
	return loop.end ?: SIDE_STACK_AT_MAX_DEPTH;
}

SIDE_STACK_PROGRAMS(python_walk);
