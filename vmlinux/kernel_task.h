/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fields that the programs read of a task. libbpf finds their offsets in the running kernel. */
#pragma once

#include "kernel_types.h"

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

#define TASK_RUNNING 0

#define VM_PFNMAP 0x400
#define VM_IO 0x4000

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pid_namespace;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	unsigned int val;
} kuid_t;

struct cred {
	kuid_t euid;
};

struct kernfs_node {
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct list_head {
	struct list_head *next;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links; /* one for each hierarchy */
};

struct rb_node {
	struct rb_node *rb_right, *rb_left;
};

struct rb_root {
	struct rb_node *rb_node;
};

struct vm_area_struct {
	struct rb_node vm_rb;
	unsigned long vm_start, vm_end, vm_flags;
	struct mm_struct *vm_mm;
};

struct maple_tree {
	void *ma_root;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task {
	unsigned long vaddr, xol_vaddr;
	struct uprobe *active_uprobe;
	struct return_instance *return_instances;
};

struct mm_struct {
	struct uprobes_state uprobes_state;
	unsigned long start_code, start_stack, total_vm, data_vm, exec_vm;
	struct maple_tree mm_mt;
	struct rb_root mm_rb; /* in its place before Linux 6.1 */
	int map_count;
	struct file *exe_file;
};

struct sched_info {
	unsigned long long run_delay;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

#ifdef __TARGET_ARCH_x86
struct thread_struct {
	unsigned long fsbase;
};
#else
struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
#endif

struct task_struct {
	unsigned int __state, flags;
	void *stack;
	unsigned int kasan_depth;
	int on_cpu, exit_state;
	unsigned int in_execve : 1;
	int pid, tgid;
	char comm[16];
	__u64 start_time, self_exec_id, parent_exec_id;
	unsigned long nivcsw;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	const struct cred *real_cred;
	struct css_set *cgroups;
	struct uprobe_task *utask;
	struct sched_entity se;
	struct sched_info sched_info;
	struct thread_struct thread;
};

struct task_struct___state {
	long state;
};

struct module {
	char name[56];
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
