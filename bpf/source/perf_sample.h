/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the sources that a perf event drives have in common: a sample of the interrupted task. */
#pragma once

#include "sample.h"
#include "walk/leaf_mapping.h"
#include "walk/user_stack.h"

/* What sets one such source's samples apart. */
struct perf_sampling {
	enum source_id source;
	__u64 weight;	   /* of one sample that is not thinned */
	__u64 interval_ns; /* as in struct budget_limits */
	__u32 thinning;	   /* that the perf event's period has done already */
};

/* `task` is the current one, and a target. */
static __always_inline void perf_sample_take(struct bpf_perf_event_data *ctx,
					     struct task_struct *task,
					     struct perf_sampling sampling)
{
	const __u64 now_ns = bpf_ktime_get_ns();
	int thinning =
		thinning_admit(sampling.source, now_ns, sampling.interval_ns, settings.mean_ns_max);
	struct scratch *scratch;
	__u32 slot;

	if (thinning == BUDGET_SKIP)
		return;
	thinning += (int)sampling.thinning;
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return;
	sample_begin(scratch, task, sampling.source, now_ns);
	scratch->sample.thinning = thinning;
	scratch->sample.weight = sampling.weight;
	if ((__s64)ctx->regs.ip < 0) {
		sample_drop_half_saved_regs(&scratch->sample, task, ctx->regs.sp);
		sample_note_kernel_stack(scratch, bpf_get_stack(ctx, sample_kernel_room(scratch),
								KERNEL_STACK_BYTES, 0));
	}
	if (!(scratch->sample.flags & SAMPLE_NO_USER_STACK))
		sample_note_leaf_mapping(&scratch->sample, task);
	user_stack_add(ctx, &parts_at_event, scratch, slot);
	scratch_send_with_far_memory(scratch, slot);
}
