/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The programs for probes on user functions. They count and time as those of probes.h do. The
 * probe's cookie is the value in the uprobe's own (uprobe.h).
 */
#pragma once

#include "source/probes.h"
#include "uprobe.h"

/* The time that the thread has waited for a CPU; 0 if the kernel does not count it. */
static __always_inline __u64 own_queued_ns(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return bpf_core_field_exists(task->sched_info.run_delay) ? task->sched_info.run_delay : 0;
}

/*
 * A walk here can be preempted, not least by the reader that it wakes. It would then be charged for
 * other tasks' time, and rare hits would be thinned. So that charge is taken back.
 */
static __always_inline void user_sample_send(void *ctx, struct scratch *scratch, __u32 slot)
{
	struct budget *budget = only_value(&budgets);
	const __u64 paid_ns = budget ? budget->paid_ns : 0, queued_ns = own_queued_ns();

	hook_sample_send(ctx, &parts_at_uprobe, scratch, slot);
	if (budget && own_queued_ns() != queued_ns)
		budget->paid_ns = paid_ns;
}

static __always_inline void user_call_enter(struct saved_regs *ctx, const struct uprobe_hit *hit)
{
	struct scratch *scratch;
	__u32 slot;

	if (settings.slower_than_ns) {
		call_begin(hit->cookie.value, entry_caller_sp(ctx), ctx->ip);
		return;
	}
	slot = probe_sample_begin(ctx, hit->cookie.value, 1);
	scratch = scratch_at(slot);
	if (scratch)
		user_sample_send(ctx, scratch, slot);
}

static __always_inline void sample_note_returned_function(struct scratch *scratch, __u64 addr)
{
	__u64 *room;

	scratch_begin_part(scratch);
	room = scratch_room(scratch, sizeof(*room));
	if (room)
		*room = addr;
	scratch_commit(scratch, sizeof(*room));
	scratch_end_part(scratch, PART_RETURNED_FROM);
	scratch->sample.flags |= SAMPLE_AT_RETURN;
}

/*
 * After a trampoline, the registers are already the caller's. At a return instruction, which may be
 * another function's, they are as they were at the entry, and so the sample is put there.
 */
static __always_inline void user_call_return(struct saved_regs *ctx, const struct uprobe_hit *hit)
{
	const bool has_returned = hit->cookie.trap == UPROBE_TRAP_TRAMPOLINE;
	__u64 entry_addr = 0;
	const __u64 took_ns = call_end(hit->cookie.value,
				       has_returned ? ctx->sp : entry_caller_sp(ctx), &entry_addr);
	const __u32 slot = probe_sample_begin(ctx, hit->cookie.value, took_ns);
	struct scratch *scratch = scratch_at(slot);

	if (!scratch)
		return;
	if (has_returned)
		sample_note_returned_function(scratch, entry_addr);
	else
		scratch->sample.regs.r[ARCH_REG_IP] = entry_addr;
	user_sample_send(ctx, scratch, slot);
}

#define USER_PROBE_PROGRAM(name, handle)                                                           \
	SEC("uprobe")                                                                              \
	int name(struct saved_regs *ctx)                                                           \
	{                                                                                          \
		struct task_struct *task = bpf_get_current_task_btf();                             \
		struct uprobe_hit hit;                                                             \
                                                                                                   \
		if (!uprobe_begin(ctx, task, &hit))                                                \
			return 0;                                                                  \
		if (uprobes_are_open() && task_is_target(task))                                    \
			handle(ctx, &hit);                                                         \
		uprobe_end(task, &hit);                                                            \
		return 0;                                                                          \
	}                                                                                          \
	struct swallow_semicolon

USER_PROBE_PROGRAM(kprof_user, user_call_enter);
USER_PROBE_PROGRAM(kprof_user_end, user_call_return);
