/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Each CPU's budget (walk/budget.h), as the sources use it. A source asks thinning_admit() before
 * it begins a sample, and scratch_send() charges the time that the sample took.
 *
 * Programs that interrupt each other share a CPU's debt without a lock. At worst one charge is
 * lost, or the inner program's time is charged twice.
 */
#pragma once

#include "common.h"
#include "walk/budget.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct budget);
} budgets SEC(".maps");

BUDGET_INLINE __u32 budget_random(void)
{
	return bpf_get_prandom_u32();
}

/* Apart, so that it is verified once, and lies outside an ordinary sample's path. */
__noinline int thinning_admit_in_debt(__u64 source, __u64 now_ns, __u64 interval_ns,
				      __u64 mean_ns_max)
{
	struct budget *budget = only_value(&budgets);

	if (!budget || source >= SOURCE_COUNT)
		return 0;
	return budget_admit(budget, &budget->streams[source],
			    (struct budget_limits){ interval_ns, mean_ns_max }, now_ns);
}

/* BUDGET_SKIP, or the `thinning` of the sample that is to be taken. `source` is a constant. */
static __always_inline int thinning_admit(enum source_id source, __u64 now_ns, __u64 interval_ns,
					  __u64 mean_ns_max)
{
	struct budget *budget = settings.has_budget ? only_value(&budgets) : NULL;

	if (!budget ||
	    budget_admit_at_once(budget, &budget->streams[source],
				 (struct budget_limits){ interval_ns, mean_ns_max }, now_ns))
		return 0;
	return thinning_admit_in_debt(source, now_ns, interval_ns, mean_ns_max);
}

static __always_inline bool thinning_has_reserve(__u64 now_ns)
{
	const struct budget *budget = only_value(&budgets);

	return budget && budget_has_reserve(budget, now_ns);
}

static __always_inline void thinning_charge(__u64 source, __u64 start_ns, __u64 walk_ns)
{
	struct budget *budget = settings.has_budget ? only_value(&budgets) : NULL;

	if (source >= SOURCE_RESIDENT)
		walk_ns = walk_ns * 100 / settings.hook_share_percent;
	barrier_var(source);
	if (budget && source < SOURCE_COUNT)
		budget_charge(budget, &budget->streams[source], start_ns, walk_ns);
}
