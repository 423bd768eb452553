/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Wakers: the stack that ends a wait.
 *
 * sched_waking runs in the waker, before the woken thread can run. (sched_wakeup may run on that
 * thread's CPU instead.) The wait's time record tells which sample is its waker, and with what
 * chance that was taken; recorder/count/waits.h does the rest.
 *
 * - A wait that was walked (waits.h) gets a waker. That choice was made before the waker was known,
 *   so it favours none. If the waker's CPU is over its budget, these are thinned as well.
 * - By now the wait's length is known. So a long wait gets a waker for certain, walked or not, and
 *   a rare stall among many brief waits is not left to chance.
 * - A waker may come between a thread's decision to sleep and its leaving the CPU, when there is no
 *   wait yet. That matters only after a timeout, whose time goes to the next waker: Python's GIL
 *   is asked for at a timeout and given up at once. So such an early waker is taken then.
 */
#pragma once

#include "source/waits.h"
#include "source/waker_frames.h"

#define WAKER_LONG_NS 1000000
#define WAKER_DOUBLINGS 8 /* of that length, while a CPU uses up one window's walks */
#define WAKER_TIMED_OUT_SLOTS 4096

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_rate);
} long_wait_rates SEC(".maps");

/* By its TID's low bits, a thread whose latest wait was long and ended by an interrupt. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WAKER_TIMED_OUT_SLOTS);
	__type(key, __u32);
	__type(value, __u32);
} timed_out_tids SEC(".maps");

static __always_inline __u32 *waker_timed_out_slot(__u32 tid)
{
	const __u32 index = tid % WAKER_TIMED_OUT_SLOTS;

	return bpf_map_lookup_elem(&timed_out_tids, &index);
}

/* It says so once for each timeout, which bounds the number of early wakers. */
static __always_inline bool waker_follows_timeout(__u32 tid)
{
	__u32 *timed_out = waker_timed_out_slot(tid);

	if (!timed_out || *timed_out != tid)
		return false;
	*timed_out = 0;
	return true;
}

static __always_inline void waker_note_interrupt(__u32 tid, const struct wait_state *state,
						 __u64 now_ns)
{
	__u32 *timed_out = waker_timed_out_slot(tid);

	if (timed_out && state->since_ns && (__s64)(now_ns - state->since_ns) >= WAKER_LONG_NS)
		*timed_out = tid;
}

/*
 * What counts as long rises with the number of such waits. The answer must not depend on whether
 * this wait won its draw for a walk, or those that did would no longer stand for the rest.
 */
static __always_inline bool waker_is_certain(const struct wait_state *state, __u64 now_ns)
{
	const __u64 window = now_ns >> WAIT_WINDOW_SHIFT;
	const __s64 waited_ns = (__s64)(now_ns - state->since_ns);
	struct wait_rate *cpu = waited_ns >= WAKER_LONG_NS ? only_value(&long_wait_rates) : NULL;

	if (!cpu || !thinning_has_reserve(now_ns))
		return false;
	if (state->stack_ns && state->one_in == 1)
		return waited_ns >= WAIT_LONG_NS;
	if (cpu->window != window)
		*cpu = (struct wait_rate){ .window = window };
	if (waited_ns >> (cpu->count * WAKER_DOUBLINGS / settings.waits_per_window) % 64 <
	    WAKER_LONG_NS)
		return false;
	cpu->count++;
	return true;
}

/* The kernel's threads are no user's, and whoever may sample at all may profile them. */
static __always_inline bool waker_is_outside(struct task_struct *task, struct task_struct *woken)
{
	return FIELD(task, tgid) != woken->tgid && FIELD(task, pid) &&
	       !(FIELD(task, flags) & PF_KTHREAD) && !task_is_target(task);
}

static __always_inline void waker_take(void *ctx, struct task_struct *woken, __u32 tid,
				       struct wait_state *state, bool is_early)
{
	struct task_struct *task = current_task();
	const __u64 now_ns = bpf_ktime_get_ns();
	const bool is_certain = !is_early && waker_is_certain(state, now_ns);
	struct waker_frames frames = { 0 };
	struct scratch *scratch;
	__u32 slot;
	long size;
	int kind, thinning;

	if (is_early ? !thinning_has_reserve(now_ns) : !is_certain && !state->wants_waker)
		return;
	thinning = is_certain || is_early ? 0 : thinning_admit(SOURCE_WAKERS, now_ns, 0, 0);
	if (thinning == BUDGET_SKIP) {
		state->waker_thinning = WAKER_SKIPPED;
		return;
	}
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return;
	state->waker_thinning = is_certain ? WAKER_CERTAIN : thinning;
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
	if (scratch_send_with_far_memory(scratch, slot) && kind != WAKER_NOT_KNOWN)
		state->waker_ns = now_ns;
	if (kind == WAKER_INTERRUPT)
		waker_note_interrupt(tid, state, now_ns);
}

/* The kernel holds the woken thread's pi_lock, so a wait has one waker at a time. */
SEC("tp_btf/sched_waking")
int kprof_waking(struct task_struct **ctx)
{
	const __u64 meter = wait_meter_start(false);
	const __u32 tid = task_tid(ctx[0]);
	struct wait_state *state = wait_state_of(tid);

	if (state && shared.timing_waits) {
		/* An interrupt may wake the thread that it lands on, which then never blocks. */
		const bool is_early = waker_follows_timeout(tid) && task_on_cpu(ctx[0]) &&
				      ctx[0]->pid != FIELD(current_task(), pid);

		if (is_early || (state->since_ns && !state->woken_ns))
			waker_take(ctx, ctx[0], tid, state, is_early);
	}
	wait_meter_stop(meter);
	return 0;
}
