// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Perl's BPF part: runs the walk of walk/perl/walk.h on the current task. */
#include "loop.h"
#include "runtime/side_host.h"

#include "walk/perl/walk.h"

RUNTIME_LAYOUTS(struct perl_process);
SIDE_WALKERS(perl_walker_of, struct perl_walker);

SIDE_INLINE long perl_string_length(side_handle slot, struct perl_walker *walker, __u64 addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): a user address */
	return bpf_probe_read_user_str(walker->path, sizeof(walker->path), (const void *)addr) - 1;
}

struct perl_loop {
	__u32 slot;
	int end;
};

static long perl_frame_next(__u32 index, struct perl_loop *loop)
{
	loop->end = scratch_is_late(loop->slot, index) ? SIDE_STACK_OUT_OF_ROOM
						       : perl_frame_step(loop->slot);
	return loop->end ? 1 : 0;
}
DEFINE_LOOP(perl_frame_next, struct perl_loop, PERL_FRAME_STEPS(settings.max_depth),
	    LOOP_BATCH_LARGE);

static __always_inline enum side_stack_end perl_walk(__u32 slot, const struct sample_record *sample,
						     const struct perl_process *process)
{
	struct perl_walker *walker = perl_walker_of(slot);
	struct perl_loop loop = { .slot = slot };

	if (!walker)
		return SIDE_STACK_BROKEN;
	loop.end = perl_begin(slot, walker, process, sample, settings.max_depth);
	if (loop.end == SIDE_STACK_GOES_ON)
		LOOP(perl_frame_next, slot, PERL_FRAME_STEPS(settings.max_depth), &loop);
	return loop.end ?: SIDE_STACK_AT_MAX_DEPTH;
}

SIDE_STACK_PROGRAMS(perl_walk);
