// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The entry points. Userspace loads only those that a run needs. */
#include "sample.h"
#include "source/cpu_time.h"
#include "source/waits.h"
#include "walk/user_stack.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} events_seen SEC(".maps");

/* A CPU's counter also counts other processes' events; this one counts only the target's. */
static __always_inline bool event_is_due(void)
{
	__u64 *seen = only_value(&events_seen);

	/* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): userspace sets it before the load */
	return seen && ++*seen % settings.period == 0;
}

SEC("perf_event")
int kprof_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const enum source_id source = settings.by_clock ? SOURCE_CLOCK : SOURCE_EVENT;
	struct scratch *scratch;
	__u64 now_ns;
	int thinning;
	__u32 slot;

	if (!task_is_target(task) || (settings.count_in_bpf && !event_is_due()))
		return 0;
	now_ns = bpf_ktime_get_ns();
	thinning = thinning_admit(source, now_ns, settings.by_clock ? settings.period : 0,
				  settings.mean_ns_max);
	if (thinning == BUDGET_SKIP)
		return 0;
	thinning += settings.thinning_min;
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return 0;
	sample_begin(scratch, task, source, now_ns);
	scratch->sample.thinning = thinning;
	scratch->sample.weight = settings.period ?: ctx->sample_period;
	if ((__s64)ctx->regs.ip < 0) {
		sample_drop_half_saved_regs(&scratch->sample, task, ctx->regs.sp);
		sample_note_kernel_stack(scratch, bpf_get_stack(ctx, sample_kernel_room(scratch),
								KERNEL_STACK_BYTES, 0));
	}
	user_stack_add(ctx, &parts_at_event, scratch, slot);
	scratch_send(slot);
	return 0;
}

struct fork_args {
	struct task_struct *parent, *child;
};

SEC("tp_btf/sched_process_fork")
int kprof_fork(struct fork_args *ctx)
{
	target_follow_fork(ctx->parent, ctx->child);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int kprof_exit(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (task_is_target(task))
		cpu_time_note_exit(task);
	return 0;
}

SEC("raw_tp/sched_process_free")
int kprof_free(struct task_struct **ctx)
{
	cpu_time_note_free(ctx[0]);
	return 0;
}

struct exec_args {
	struct task_struct *task;
	__u64 old_tid; /* in the first PID namespace */
};

/* The old program's call sites are gone. A thread that execs also takes the first one's TID. */
SEC("raw_tp/sched_process_exec")
int kprof_exec(struct exec_args *ctx)
{
	wait_forget(bpf_get_current_task_btf()->pid);
	wait_forget((__u32)ctx->old_tid);
	return 0;
}

SEC("iter/task")
int kprof_census(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task && !(task->flags & PF_EXITING) && task_is_target(task))
		shared.live_cpu_ns += task->se.sum_exec_runtime;
	return 0;
}

struct switch_args {
	__u64 preempted;
	struct task_struct *prev, *next;
};

SEC("tp_btf/sched_switch")
int kprof_switch(struct switch_args *ctx)
{
	const __u64 meter = wait_meter_start(true);

	wait_end(ctx->next);
	if (ctx->prev->exit_state)
		wait_forget(ctx->prev->pid);
	else if (shared.timing_waits && wait_is_timed(ctx->prev))
		wait_begin(ctx, ctx->prev, (__u8)ctx->preempted);
	wait_meter_stop(meter);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int kprof_wakeup(struct task_struct **ctx)
{
	const __u64 meter = wait_meter_start(false);

	wait_note_wakeup(ctx[0]);
	wait_meter_stop(meter);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int kprof_wake_new(struct task_struct **ctx)
{
	if (shared.timing_waits && wait_is_timed(ctx[0]))
		wait_begin_first(ctx, ctx[0]);
	return 0;
}

SEC("iter/task")
int kprof_scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task)
		wait_scan(ctx, task);
	return 0;
}

/* The perf side band does not tell of modules. */
static __always_inline int tell_of_module(struct module *module, bool is_freed)
{
	struct module_record record = { .header = record_header_now(RECORD_MODULE, SOURCE_NONE),
					.is_freed = is_freed };

	bpf_core_read_str(record.name, sizeof(record.name), &module->name);
	ring_send(&record.header, sizeof(record), true);
	return 0;
}

SEC("raw_tp/module_load")
int kprof_mod_load(struct module **ctx)
{
	return tell_of_module(ctx[0], false);
}

SEC("raw_tp/module_free")
int kprof_mod_free(struct module **ctx)
{
	return tell_of_module(ctx[0], true);
}

/* kprof runs this once itself. */
SEC("raw_tp")
int kprof_locate(void *ctx)
{
	learn_own_namespace(bpf_get_current_task_btf());
	return 0;
}
