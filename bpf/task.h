/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A task's identity, read from its task_struct. PIDs and TIDs are those of kprof's own PID
 * namespace, so that userspace can look them up in its /proc.
 */
#pragma once

#include "fields.h"

#define PID_LEVEL_MAX 32

/* kprof's own PID namespace, where it is not the first. */
__u64 own_namespace = 0;
__u32 own_level = 0;

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

static __always_inline void learn_own_namespace(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *innermost;

	own_level = BPF_CORE_READ(pid, level);
	innermost = upid_at(pid, own_level);
	own_namespace = (__u64)BPF_CORE_READ(innermost, ns);
}

/* 0 for a task outside kprof's namespace and those below it. */
static __always_inline __u32 task_tid(struct task_struct *task)
{
	struct upid *upid;
	struct pid *pid;

	if (!settings.nested)
		return FIELD(task, pid);
	pid = BPF_CORE_READ(task, thread_pid);
	if (BPF_CORE_READ(pid, level) < own_level)
		return 0;
	upid = upid_at(pid, own_level);
	return (__u64)BPF_CORE_READ(upid, ns) == own_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	return settings.nested ? task_tid(FIELD(task, group_leader)) : FIELD(task, tgid);
}

/* The TID that the thread sees itself; 0 if it is in the first PID namespace. */
static __always_inline __u32 task_nested_tid(struct task_struct *task)
{
	__u32 level = FIELD_OR_ZERO(FIELD(task, thread_pid), level);
	struct upid *innermost;

	if (!level || level > PID_LEVEL_MAX)
		return 0;
	innermost = upid_at(BPF_CORE_READ(task, thread_pid), level);
	return BPF_CORE_READ(innermost, nr);
}

/* The PID that the process sees itself. */
static __always_inline __u32 task_inner_pid(struct task_struct *task)
{
	return task_nested_tid(FIELD(task, group_leader)) ?: (__u32)FIELD(task, tgid);
}

static __always_inline bool task_in_execve(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

/* The field's width differs between kernels, which this way of reading allows for. */
static __always_inline bool task_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool task_is_runnable(struct task_struct *task)
{
	const struct task_struct___state *before_5_14 = (const void *)task;

	if (OLD_KERNEL && bpf_core_field_exists(before_5_14->state))
		return FIELD(before_5_14, state) == TASK_RUNNING;
	return FIELD(task, __state) == TASK_RUNNING;
}
