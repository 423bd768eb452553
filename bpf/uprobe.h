/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What every program that a uprobe runs must do, and how it reads the call:
 *
 *	struct uprobe_hit hit;
 *
 *	if (!uprobe_begin(ctx, task, &hit))
 *		return 0;
 *	if (uprobes_are_open() && task_is_target(task))
 *		... hit.cookie.value, uprobe_argument(), user_stack_add(ctx, &parts_at_uprobe, ...)
 *	uprobe_end(task, &hit);
 *
 * The pair charges the hit to its thread, which is how capture/uprobe keeps to --max-overhead. Such
 * a program can be preempted, so its source adds spare slots of scratch space.
 */
#pragma once

#include "kernel_io.h"
#include "target.h"
#include "wire/uprobes.h"

/* What a program is charged at most if it was preempted, since its own time is then not known. */
#define UPROBE_PREEMPTED_NS_MAX 50000

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct uprobe_meters);
} uprobe_meters SEC(".maps");

/* By the kernel's TID. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, UPROBE_THREADS_MAX);
	__type(key, __u32);
	__type(value, __u64);
} uprobe_costs SEC(".maps");

struct uprobe_hit {
	__u64 time_ns;
	__u64 preemptions; /* of the thread so far */
	union uprobe_cookie cookie;
};

/* A return belongs to an entry only if both saw the same window. */
static __always_inline __u32 uprobes_window(void)
{
	return *(volatile __u32 *)&shared.uprobes.window;
}

static __always_inline bool uprobes_are_open(void)
{
	return uprobes_window();
}

/* False for a hit that is another process's: the kernel runs a return's program once for each. */
static __always_inline bool uprobe_begin(struct saved_regs *ctx, struct task_struct *task,
					 struct uprobe_hit *hit)
{
	hit->cookie.word = bpf_get_attach_cookie(ctx);
	if (hit->cookie.pid != task_pid(task))
		return false;
	hit->preemptions = task->nivcsw;
	hit->time_ns = bpf_ktime_get_ns();
	return true;
}

/* With no `start_ns` it does the same work, and charges nothing. */
__noinline int uprobe_charge(__u32 tid, __u64 cookie_word, __u64 start_ns, int was_preempted)
{
	const union uprobe_cookie cookie = { .word = cookie_word };
	struct uprobe_meters *meters = only_value(&uprobe_meters);
	__u64 *thread_ns = bpf_map_lookup_elem(&uprobe_costs, &tid);
	__u64 cost_ns = bpf_ktime_get_ns() - start_ns;

	if (was_preempted && cost_ns > UPROBE_PREEMPTED_NS_MAX)
		cost_ns = UPROBE_PREEMPTED_NS_MAX;
	cost_ns += shared.uprobes.trap_ns[cookie.trap];
	if (!start_ns)
		return 0;
	if (meters) {
		meters->hits += cookie.trap != UPROBE_TRAP_TRAMPOLINE;
		meters->cost_ns[cookie.meter] += cost_ns;
	}
	if (thread_ns)
		*thread_ns += cost_ns;
	else
		bpf_map_update_elem(&uprobe_costs, &tid, &cost_ns, BPF_ANY);
	return 0;
}

static __always_inline void uprobe_end(struct task_struct *task, const struct uprobe_hit *hit)
{
	uprobe_charge(task->pid, hit->cookie.word, hit->time_ns, task->nivcsw != hit->preemptions);
}

#define UPROBE_ARGUMENTS_MAX 4

#ifdef ARCH_X86_64
#define UPROBE_ARGUMENTS(regs)                                                                     \
	{                                                                                          \
		(regs)->di, (regs)->si, (regs)->dx, (regs)->cx                                     \
	}
#define UPROBE_RESULT(regs) ((regs)->ax)
#define RETURN_ADDRESS_BYTES 8
#else
#define UPROBE_ARGUMENTS(regs)                                                                     \
	{                                                                                          \
		(regs)->x[0], (regs)->x[1], (regs)->x[2], (regs)->x[3]                             \
	}
#define UPROBE_RESULT(regs) ((regs)->x[0])
#define RETURN_ADDRESS_BYTES 0
#endif

/* At an entry of 64-bit code. `number` counts from 1; 0 gives 0. */
static __always_inline __u64 uprobe_argument(const struct saved_regs *ctx, __u32 number)
{
	const volatile __u64 arguments[UPROBE_ARGUMENTS_MAX + 1] = UPROBE_ARGUMENTS(ctx);
	__u64 index = number - 1;

	barrier_var(index);
	return index < UPROBE_ARGUMENTS_MAX ? arguments[index] : 0;
}

/* The stack pointer as it was at the call's entry, by which a return is matched with its entry. */
static __always_inline __u64 uprobe_entry_sp(const struct saved_regs *ctx,
					     const struct uprobe_hit *hit)
{
	return ctx->sp - (hit->cookie.trap == UPROBE_TRAP_TRAMPOLINE ? RETURN_ADDRESS_BYTES : 0);
}

/* kprof probes itself with this, to learn what a hit costs beyond what uprobe_charge() times. */
SEC("uprobe")
int kprof_trap(struct saved_regs *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct uprobe_hit hit;

	if (uprobe_begin(ctx, task, &hit))
		uprobe_charge(task->pid, hit.cookie.word, 0, false);
	return 0;
}

SEC("iter/task")
int kprof_probed(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	const struct task_struct___io *io = (const void *)task;
	struct uprobe_thread thread = { 0 };
	const __u64 *cost_ns;
	__u32 tid;

	if (!task || !task->mm || task->flags & (PF_EXITING | PF_KTHREAD) || !task_is_target(task))
		return 0;
	tid = task->pid;
	cost_ns = bpf_map_lookup_elem(&uprobe_costs, &tid);
	thread.pid = task_pid(task);
	thread.tid = task_tid(task);
	thread.cpu_ns = task->se.sum_exec_runtime;
	if (bpf_core_field_exists(task->sched_info.run_delay))
		thread.queued_ns = task->sched_info.run_delay;
	if (bpf_core_field_exists(io->ioac.rchar)) {
		thread.io_bytes = io->ioac.rchar + io->ioac.wchar;
		thread.io_calls = io->ioac.syscr + io->ioac.syscw;
	}
	thread.cost_ns = cost_ns ? *cost_ns : 0;
	thread.has_lost_leader = task->group_leader->flags & PF_EXITING;
	bpf_seq_write(ctx->meta->seq, &thread, sizeof(thread));
	return 0;
}
