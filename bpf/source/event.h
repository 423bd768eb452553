/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An event that perf counts. For a hardware counter on x86-64, this runs in an NMI. */
#pragma once

#include "source/perf_sample.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} events_seen SEC(".maps");

/* perf would count other processes' events too; this counts only the target's. */
static __always_inline bool event_is_due(void)
{
	__u64 *seen = only_value(&events_seen);

	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): userspace sets it before the load */
	return seen && ++*seen % settings.event_period == 0;
}

SEC("perf_event")
int kprof_event(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = current_task();

	if (task_is_target(task) && (!settings.count_in_bpf || event_is_due()))
		perf_sample_take(ctx, task,
				 (struct perf_sampling){ .source = SOURCE_EVENT,
							 .weight = settings.event_period
									   ?: ctx->sample_period,
							 .thinning = settings.event_thinning });
	return 0;
}
