/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the sources that run at a tracepoint or a probe have in common: a sample of the current
 * task. A source calls hook_sample_begin(), adds kernel frames if it has any, and calls
 * hook_sample_send(). hook_pick() thins a source's hits beforehand, by a period that the user sets.
 */
#pragma once

#include "sample.h"
#include "walk/user_stack.h"

/* A source's place in its current period, on one CPU. */
struct pick_state {
	__u64 seen;
	__u64 chosen; /* which unit of the period is sampled, from 1; 0 before the first hit */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, SOURCE_COUNT);
	__type(key, __u32);
	__type(value, struct pick_state);
} picks SEC(".maps");

static __always_inline __u64 pick_draw(__u64 period)
{
	return ((__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32()) % period + 1;
}

/*
 * The weight of a hit of `amount` units, or 0 if it is passed over. One unit of each period is
 * drawn at random and stands for all of it. So no pattern of hits can keep step with the period,
 * and each CPU's total is true to within one. A hit of a period or more weighs what it is.
 */
__noinline __u64 hook_pick(__u32 source, __u64 amount, __u64 period)
{
	struct pick_state *pick = bpf_map_lookup_elem(&picks, &source);
	__u64 weight = 0, seen;

	if (!pick || amount >= period)
		return amount;
	if (!pick->chosen)
		pick->chosen = pick_draw(period);
	seen = pick->seen + amount;
	if (pick->seen < pick->chosen && pick->chosen <= seen)
		weight = period;
	if (seen >= period) {
		seen -= period;
		pick->chosen = pick_draw(period);
		weight += pick->chosen <= seen ? period : 0;
	}
	pick->seen = seen;
	return weight;
}

/*
 * The sample's slot, or SCRATCH_NONE if it is thinned or lost. The current task is a target. A hit
 * that is far heavier than the others would make their estimate coarse, so it is seldom thinned.
 */
static __always_inline __u32 hook_sample_begin(void *ctx, __u32 source, __u64 weight, bool is_heavy)
{
	const __u64 now_ns = bpf_ktime_get_ns();
	const int thinning = !settings.has_budget || (is_heavy && thinning_has_reserve(now_ns))
				     ? 0
				     : thinning_admit_in_debt(source, now_ns, 0, 0);
	struct scratch *scratch;
	__u32 slot;

	if (thinning == BUDGET_SKIP) {
		COUNT(skipped_hits, 1);
		return SCRATCH_NONE;
	}
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return SCRATCH_NONE;
	sample_begin(scratch, current_task(), source, now_ns);
	scratch->sample.thinning = thinning;
	scratch->sample.weight = weight;
	return slot;
}

/* `parts` is the array for the calling program's type. */
static __always_inline void hook_sample_send(void *ctx, struct part_array *parts,
					     struct scratch *scratch, __u32 slot)
{
	user_stack_add(ctx, parts, scratch, slot);
	scratch_send_with_far_memory(scratch, slot);
}
