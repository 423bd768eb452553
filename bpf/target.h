/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The target: which tasks are sampled. Perf events and tracepoints fire for every task on the host,
 * so each source first asks task_is_target(). A target is all tasks, a cgroup, or sets of PIDs and
 * TIDs. Userspace fills the sets at the start, and target_follow_fork() keeps them up to date.
 */
#pragma once

#include "cgroup.h"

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
#if OLD_KERNEL
	ATOMIC_ADD(word, member ? bit : -bit);
	/* Userspace has set the bit since the test above, so the addition has carried. */
	if (member && !(*(volatile __u64 *)word & bit))
		ATOMIC_ADD(word, -bit);
#else
	if (member)
		__sync_fetch_and_or(word, bit);
	else
		__sync_fetch_and_and(word, ~bit);
#endif
}

/* Until its first exec is over, a command is a copy of kprof. Its later threads have the flag. */
static __always_inline bool task_is_held(struct task_struct *task)
{
	return LEADER_FIELD(task, flags) & PF_FORKNOEXEC ||
	       (FIELD(task, self_exec_id) == FIELD(task, parent_exec_id) + 1 &&
		task_in_execve(task));
}

/* By the name of its first thread, which the kernel cuts at 15 bytes, or else by its file's. */
__noinline int task_runs_named_program(__u64 task_addr)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): only for reads through a helper */
	const struct task_struct *task = (const struct task_struct *)task_addr;
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	const struct dentry *file;
	__u64 name[NAME_WORDS] = { 0 }, differs = 0;

	if (!settings.name_bytes)
		return false;
	bpf_core_read_str(name, SAMPLE_NAME_BYTES, &leader->comm);
	if (name[0] == settings.name[0] && name[1] == settings.name[1] << 8 >> 8)
		return true;
	file = BPF_CORE_READ(task, mm, exe_file, f_path.dentry);
	if (BPF_CORE_READ(file, d_name.len) != settings.name_bytes)
		return false;
	name[0] = name[1] = 0;
	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, d_name.name));
	for (int i = 0; i < NAME_WORDS; i++)
		differs |= name[i] ^ settings.name[i];
	return !differs;
}

static __always_inline bool task_is_target(struct task_struct *task)
{
	if (!FIELD(task, pid))
		return settings.idle;
	if (settings.all)
		return !settings.name_bytes || task_runs_named_program(address_of(task));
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
