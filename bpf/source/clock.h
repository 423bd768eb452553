/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The clock: each CPU's timers run this, whatever task they interrupt. */
#pragma once

#include "source/perf_sample.h"

SEC("perf_event")
int kprof_clock(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = current_task();

	if (task_is_target(task))
		perf_sample_take(ctx, task,
				 (struct perf_sampling){ .source = SOURCE_CLOCK,
							 .weight = settings.clock_period_ns,
							 .interval_ns = settings.clock_period_ns });
	return 0;
}
