// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The main BPF object. Each source's programs are in its file under source/. The programs here
 * serve all sources: they follow the target's forks, count its CPU time, and tell of modules.
 * Userspace loads only those that a run needs.
 */
#include "cpu_time.h"
#include "source/clock.h"
#include "source/event.h"
#include "source/heap.h"
#include "source/probes.h"
#include "source/resident.h"
#include "source/user_probes.h"
#include "source/waits.h"
#include "source/wakers.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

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
	struct task_struct *task = current_task();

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

SEC("iter/task")
int kprof_census(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (task && !(task->flags & PF_EXITING) && task_is_target(task))
		shared.live_cpu_ns += task->se.sum_exec_runtime;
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
	learn_own_namespace(current_task());
	return 0;
}
