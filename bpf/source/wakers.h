/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Wakers: the stack that ends a wait.
 *
 * sched_waking runs in the waker, before the woken thread can run. (sched_wakeup may run on that
 * thread's CPU instead.) Only waits that were walked (waits.h) get a waker, and that choice was
 * made before the waker was known, so it favours none. If the waker's CPU is over its budget, the
 * wakers are thinned as well. The wait's time record tells which sample is its waker, and with what
 * chance that was taken; recorder/waits.h does the rest.
 */
#pragma once

#include "source/waits.h"
#include "source/waker_frames.h"

/* As thinning_admit(). A long wait weighs the most, so its waker is favoured. */
static __always_inline int waker_admit(const struct wait_state *state, __u64 now_ns)
{
	if (state->since_ns + WAIT_LONG_NS <= now_ns && thinning_has_reserve(now_ns))
		return 0;
	return thinning_admit(SOURCE_WAKERS, now_ns, 0, 0);
}

/* The kernel's threads are no user's, and whoever may sample at all may profile them. */
static __always_inline bool waker_is_outside(struct task_struct *task, struct task_struct *woken)
{
	return task->tgid != woken->tgid && task->pid && !(task->flags & PF_KTHREAD) &&
	       !task_is_target(task);
}

static __always_inline void waker_take(void *ctx, struct task_struct *woken, __u32 tid,
				       struct wait_state *state)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 now_ns = bpf_ktime_get_ns();
	const int thinning = waker_admit(state, now_ns);
	struct waker_frames frames = { 0 };
	struct scratch *scratch;
	__u32 slot;
	long size;
	int kind;

	if (thinning == BUDGET_SKIP) {
		state->waker_thinning = WAKER_SKIPPED;
		return;
	}
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return;
	size = bpf_get_stack(ctx, waker_frames_room(scratch), KERNEL_STACK_BYTES, 0);
	kind = waker_frames_keep(slot, size > 0 ? (__u64)size / sizeof(__u64) : 0, &frames);
	if (kind == WAKER_THREAD) {
		sample_begin(scratch, task, SOURCE_WAKERS, now_ns);
		scratch->sample.flags |= waker_is_outside(task, woken) ? SAMPLE_OUTSIDE_TARGET : 0;
	} else {
		sample_begin_empty(scratch, SOURCE_WAKERS, now_ns);
		scratch->sample.flags = SAMPLE_NO_USER_STACK | SAMPLE_OF_INTERRUPT;
	}
	scratch->sample.thinning = thinning;
	scratch->sample.woken_tid = tid;
	sample_note_kernel_stack(scratch, (long)frames.bytes);
	user_stack_add(ctx, &parts_at_waking, scratch, slot);
	state->waker_thinning = thinning;
	if (scratch_send_with_far_memory(scratch, slot) && kind != WAKER_NOT_KNOWN)
		state->waker_ns = now_ns;
}

/* The kernel holds the woken thread's pi_lock, so a wait has one waker at a time. */
SEC("tp_btf/sched_waking")
int kprof_waking(struct task_struct **ctx)
{
	const __u64 meter = wait_meter_start(false);
	const __u32 tid = task_tid(ctx[0]);
	struct wait_state *state = wait_state_of(tid);

	if (state && state->wants_waker && state->since_ns && !state->woken_ns &&
	    shared.timing_waits)
		waker_take(ctx, ctx[0], tid, state);
	wait_meter_stop(meter);
	return 0;
}
