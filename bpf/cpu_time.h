/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The CPU time of the target's ended tasks. As a task exits, the scheduler's account of it lacks up
 * to a tick and the teardown, which is much of a brief one. The rest is added when it is freed.
 */
#pragma once

#include "target.h"

/* From a task's address to the time that was counted. If it is full, the rest is left out. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, __u64);
} exited_tasks SEC(".maps");

static __always_inline void cpu_time_note_exit(struct task_struct *task)
{
	const __u64 key = (__u64)task, cpu_ns = FIELD(task, se.sum_exec_runtime);

	ATOMIC_ADD(&shared.exited_cpu_ns, cpu_ns);
	bpf_map_update_elem(&exited_tasks, &key, &cpu_ns, BPF_ANY);
}

static __always_inline void cpu_time_note_free(struct task_struct *task)
{
	const __u64 key = (__u64)task;
	const __u64 *counted_ns = bpf_map_lookup_elem(&exited_tasks, &key);
	__u64 cpu_ns;

	if (!counted_ns)
		return;
	cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	if (cpu_ns > *counted_ns)
		ATOMIC_ADD(&shared.exited_cpu_ns, cpu_ns - *counted_ns);
	bpf_map_delete_elem(&exited_tasks, &key);
}
