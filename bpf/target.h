/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The target: which tasks are sampled. Perf events and tracepoints fire for every task on the host,
 * so each source first asks task_is_target(). A target is all tasks, a cgroup, or sets of PIDs and
 * TIDs. Userspace fills the sets at the start, and target_follow_fork() keeps them up to date.
 */
#pragma once

#include "task.h"

#define CGROUP_DEPTH_MAX 32

/* A set has room for every PID, so no number of short processes can fill it. */
struct pid_set_map {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, PID_SET_WORDS);
	__type(key, __u32);
	__type(value, __u64);
};

struct pid_set_map target_pids SEC(".maps");
struct pid_set_map target_tids SEC(".maps");
/* Processes that began in the target cgroup, so that userspace follows them from the start. */
struct pid_set_map cgroup_pids SEC(".maps");

static __always_inline bool pid_set_has(void *set, __u32 pid)
{
	const __u32 index = pid / 64;
	const __u64 *word = bpf_map_lookup_elem(set, &index);

	return word && (*word >> (pid % 64) & 1);
}

static __always_inline void pid_set_put(void *set, __u32 pid, bool member)
{
	const __u32 index = pid / 64;
	const __u64 bit = 1ULL << (pid % 64);
	__u64 *word = bpf_map_lookup_elem(set, &index);

	if (!word || !pid || member == !!(*word & bit))
		return;
	if (member)
		__sync_fetch_and_or(word, bit);
	else
		__sync_fetch_and_and(word, ~bit);
}

static __always_inline bool task_in_target_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = task_cgroup(task);

	for (int depth = 0; depth <= CGROUP_DEPTH_MAX && cgroup; depth++) {
		if (FIELD_OR_ZERO(cgroup->kn, id) == settings.cgroup_id)
			return true;
		cgroup = FIELD_OR_ZERO(cgroup->self.parent, cgroup);
	}
	return false;
}

/* Until its first exec is over, a command is a copy of kprof. Its later threads have the flag. */
static __always_inline bool task_is_held(struct task_struct *task)
{
	return task->group_leader->flags & PF_FORKNOEXEC ||
	       (task->self_exec_id == task->parent_exec_id + 1 && task_in_execve(task));
}

static __always_inline bool task_is_target(struct task_struct *task)
{
	if (!task->pid)
		return settings.idle;
	if (settings.all)
		return true;
	if (settings.by_pid) {
		const __u32 pid = task_pid(task);

		if (pid_set_has(&target_pids, pid))
			return pid != settings.held_pid || !task_is_held(task);
	}
	if (settings.by_tid && pid_set_has(&target_tids, task_tid(task)))
		return true;
	return settings.cgroup_id && task_in_target_cgroup(task);
}

/* Runs before the child does. It also takes a reused number away from the sets. */
static __always_inline void target_follow_fork(struct task_struct *parent,
					       struct task_struct *child)
{
	const __u32 tid = task_tid(child);

	if (settings.by_tid)
		pid_set_put(&target_tids, tid, false);
	if (child->pid != child->tgid)
		return;
	if (settings.by_pid)
		pid_set_put(&target_pids, tid,
			    settings.children && pid_set_has(&target_pids, task_pid(parent)));
	if (settings.cgroup_id)
		pid_set_put(&cgroup_pids, tid, task_in_target_cgroup(child));
}
