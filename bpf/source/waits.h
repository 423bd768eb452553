/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Waits: the time that threads spend off the CPU.
 *
 * Every wait is timed at the scheduler's tracepoints. Its stack can be walked only as the thread
 * leaves the CPU, before the wait's length is known, and walking each would cost too much. So:
 *
 * - A thread's waits are sorted into strata by their site: the system call, and the user's
 *   instruction and stack pointers. Each wait of a quiet site is walked, and a random share of a
 *   busy one's.
 * - A walked wait is sent as a sample, and its length follows in a struct wait_time_record. The
 *   time of the others is summed for each stratum, and recorder/count/waits.h spreads it over the
 * walked.
 * - A scan of all tasks, which userspace runs, finds waits that are long or older than the run,
 *   and gives each a sample of its own while it lasts.
 *
 * The programs are at the end of this file.
 */
#pragma once

#include "atomic.h"
#include "sample.h"
#include "walk/user_stack.h"

#define WAIT_WINDOW_SHIFT 27	/* rates are counted in windows of 134 ms */
#define WAIT_LONG_NS 20000000	/* a scan gives such a wait a stack of its own */
#define WAIT_REPORT_NS 10000000 /* unwalked time is sent in portions of this much */
#define WAIT_METER_STRIDE 61	/* a prime, not to keep step with threads that take turns */

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_state);
} waits SEC(".maps");

/*
 * The key in `waits` for a TID of the first PID namespace, when kprof runs in another. A thread
 * that has exited or called exec can be told only by the latter.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} nested_tids SEC(".maps");

struct wait_rate {
	__u64 window;
	__u32 count, last_count;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wait_rate);
} wait_rates SEC(".maps");

static const struct wait_state fresh_wait_state;

static __always_inline struct wait_state *wait_state_of(__u32 tid)
{
	return bpf_map_lookup_elem(&waits, &tid);
}

static __always_inline struct wait_state *wait_state_add(struct task_struct *task, __u32 tid)
{
	const __u32 host_tid = task->pid;
	struct wait_state *state;

	bpf_map_update_elem(&waits, &tid, &fresh_wait_state, BPF_NOEXIST);
	state = wait_state_of(tid);
	if (!state)
		COUNT(untimed_waits, 1);
	else if (settings.nested)
		bpf_map_update_elem(&nested_tids, &host_tid, &tid, BPF_ANY);
	return state;
}

/*
 * Never 0. The stack pointer tells most callers of one system call apart. The instruction pointer
 * does not tell the call: musl, and glibc from 2.41, make all that can be cancelled in one place.
 */
static __always_inline __u32 wait_site_of(struct task_struct *task)
{
	const struct saved_regs *regs = task_saved_regs(task);
	/* A thread that is killed exits with the registers of its last wait. */
	const __u64 exiting = task->flags & PF_EXITING;
#ifdef ARCH_X86_64
	const __u64 call = FIELD(regs, orig_ax);
#else
	const __u64 call = FIELD(regs, x[8]);
#endif
	const __u64 site = FIELD(regs, sp) * 31 + FIELD(regs, ip) + exiting + (call << 48);

	return site * 0x9e3779b97f4a7c15ULL >> 33 | 1;
}

static __always_inline __u32 larger(__u32 a, __u32 b)
{
	return a > b ? a : b;
}

/* Returns whether the record fitted in the ring. */
__noinline int wait_send_time(struct wait_time_record *record)
{
	if (!record)
		return false;
	record->header = record_header_now(RECORD_WAIT_TIME, SOURCE_WAITS);
	return ring_send(&record->header, sizeof(*record), false);
}

/* Sends the time of a stratum's unwalked waits. If the ring is full, it keeps it and returns 1. */
__noinline int wait_report_unwalked(__u32 tid, __u32 index)
{
	struct wait_time_record record = { .tid = tid, .stratum = index };
	struct wait_state *state = wait_state_of(tid);
	struct wait_time *kept;

	if (!state)
		return 0;
	kept = &state->strata[index % WAIT_STRATA].unwalked;
	if (!kept->blocked_ns && !kept->runnable_ns)
		return 0;
	record.site = state->strata[index % WAIT_STRATA].site;
	if (atomic_take(&kept->blocked_ns, &record.time.blocked_ns) &&
	    atomic_take(&kept->runnable_ns, &record.time.runnable_ns) && wait_send_time(&record))
		return 0;
	ATOMIC_ADD(&kept->blocked_ns, record.time.blocked_ns);
	ATOMIC_ADD(&kept->runnable_ns, record.time.runnable_ns);
	return 1;
}

/* Returns how many strata kept their time. */
static __always_inline __u32 wait_report_all_unwalked(__u32 tid)
{
	__u32 kept = 0;

	for (__u32 index = 0; index < WAIT_STRATA; index++)
		kept += wait_report_unwalked(tid, index);
	return kept;
}

/* Puts the wait that begins in its site's stratum. A site of 0 is preemption. */
__noinline int wait_classify(__u32 tid, __u32 site, __u64 now_ns)
{
	const __u64 window = now_ns >> WAIT_WINDOW_SHIFT;
	struct wait_state *state = wait_state_of(tid);
	__u32 idle = 0;

	if (!state)
		return 0;
	if (state->window != window) {
		for (int i = 0; i < WAIT_STRATA; i++) {
			state->strata[i].last_count = state->strata[i].count;
			state->strata[i].count = 0;
		}
		state->window = window;
	}
	state->stratum = 0;
	for (__u32 i = 1; site && i < WAIT_STRATA; i++) {
		const struct wait_stratum *stratum = &state->strata[i];

		if (stratum->site == site) {
			state->stratum = i;
			return 0;
		}
		/* The last idle one is chosen, so those never used go first. */
		if (!stratum->count && !stratum->last_count)
			idle = i;
		if (!stratum->site)
			break;
	}
	/* A stratum is not given to another site while it has time to report. */
	if (idle && !wait_report_unwalked(tid, idle)) {
		state->strata[idle % WAIT_STRATA] = (struct wait_stratum){ .site = site };
		state->stratum = idle;
	}
	return 0;
}

/*
 * Whether to walk the wait that begins now: 0, or N if it was picked with a chance of one in N.
 * The chance depends only on earlier waits, so weighting by it is unbiased.
 */
__noinline __u32 wait_pick(__u32 tid)
{
	struct wait_rate *cpu = only_value(&wait_rates);
	struct wait_state *state = wait_state_of(tid);
	struct wait_stratum *stratum;
	__u32 by_site, by_cpu;

	if (!cpu || !state)
		return 0;
	stratum = &state->strata[state->stratum % WAIT_STRATA];
	stratum->count += stratum->count != 0xffff;
	if (!stratum->has_stack)
		return 1;
	by_site = 1 + larger(stratum->count, stratum->last_count) * 2 / settings.waits_per_window;
	if (by_site > 1 && bpf_get_prandom_u32() % by_site)
		return 0;
	if (cpu->window != state->window)
		*cpu = (struct wait_rate){ .window = state->window, .last_count = cpu->count };
	by_cpu = 1 + larger(++cpu->count, cpu->last_count) / settings.waits_per_window;
	return by_cpu > 1 && bpf_get_prandom_u32() % by_cpu ? 0 : by_site * by_cpu;
}

/* Accounts for a part of the thread's current wait, which the caller alone has claimed. */
__noinline int wait_report(__u32 tid, __u64 from_ns, __u64 to_ns)
{
	struct wait_time_record record = { .tid = tid };
	struct wait_state *state = wait_state_of(tid);
	struct wait_time *kept;
	__u64 woken_ns;

	if (!state || to_ns <= from_ns)
		return 0;
	woken_ns = state->woken_ns;
	record.is_still_blocked = state->since_ns && (!woken_ns || woken_ns > to_ns);
	if (!woken_ns || woken_ns > to_ns)
		woken_ns = to_ns;
	if (woken_ns < from_ns)
		woken_ns = from_ns;
	record.time = (struct wait_time){ woken_ns - from_ns, to_ns - woken_ns };
	record.stack_ns = state->stack_ns;
	record.one_in = state->one_in;
	record.waker_ns = state->waker_ns;
	record.waker_thinning = state->waker_thinning;
	record.stratum = state->stratum;
	record.site = state->strata[state->stratum % WAIT_STRATA].site;
	if ((record.stack_ns || record.waker_ns) && wait_send_time(&record))
		return 0;
	kept = &state->strata[state->stratum % WAIT_STRATA].unwalked;
	ATOMIC_ADD(&kept->blocked_ns, record.time.blocked_ns);
	ATOMIC_ADD(&kept->runnable_ns, record.time.runnable_ns);
	if (kept->blocked_ns + kept->runnable_ns >= WAIT_REPORT_NS)
		wait_report_unwalked(tid, state->stratum);
	return 0;
}

static __always_inline void wait_send_stack(struct wait_state *state, struct scratch *scratch,
					    __u32 slot, __u32 one_in)
{
	const __u64 time_ns = scratch->sample.header.time_ns;
	const __u64 count = sample_count(&scratch->sample);

	if (!scratch_send_with_far_memory(scratch, slot))
		return;
	state->one_in = one_in * count;
	state->stack_ns = time_ns;
	state->strata[state->stratum % WAIT_STRATA].has_stack = true;
}

/* A thread is timed until it has become a zombie, since it may wait for long on its way there. */
static __always_inline bool wait_is_timed(struct task_struct *task)
{
	return task->pid && !task->exit_state && task_is_target(task);
}

/* As thinning_admit(). A stratum needs one stack to give its time to, so the first is favoured. */
static __always_inline int wait_admit(const struct wait_state *state, __u64 now_ns)
{
	if (!state->strata[state->stratum % WAIT_STRATA].has_stack && thinning_has_reserve(now_ns))
		return 0;
	return thinning_admit(SOURCE_WAITS, now_ns, 0, 0);
}

/*
 * These two go around each of the scheduler's programs, and estimate what timing costs apart from
 * walks. Reading the clock is much of that cost, so only one call in WAIT_METER_STRIDE is timed.
 */
static __always_inline __u64 wait_meter_start(bool is_switch)
{
	struct counters *count = only_value(&counters);

	if (!count)
		return 0;
	count->switches += is_switch;
	return ++count->switch_calls % WAIT_METER_STRIDE ? 0 : bpf_ktime_get_ns() - count->bpf_ns;
}

static __always_inline void wait_meter_stop(__u64 start)
{
	struct counters *count = start ? only_value(&counters) : NULL;
	const __s64 spent_ns = count ? bpf_ktime_get_ns() - count->bpf_ns - start : 0;

	if (count && spent_ns > 0)
		count->switch_ns += spent_ns * WAIT_METER_STRIDE;
}

/* `task` is the current one, and is leaving the CPU. */
static __always_inline void wait_begin(void *ctx, struct task_struct *task, bool preempted)
{
	const __u32 tid = task_tid(task);
	struct wait_state *state;
	struct scratch *scratch;
	__u64 now_ns;
	__u32 one_in, slot;
	int thinning;

	state = tid ? wait_state_of(tid) ?: wait_state_add(task, tid) : NULL;
	if (!state)
		return;
	now_ns = bpf_ktime_get_ns();
	state->stack_ns = state->waker_ns = 0;
	state->waker_thinning = 0;
	state->wants_waker = false;
	state->woken_ns = preempted || task_is_runnable(task) ? now_ns : 0;
	wait_classify(tid, state->woken_ns ? 0 : wait_site_of(task), now_ns);
	state->since_ns = now_ns;
	one_in = wait_pick(tid);
	thinning = one_in ? wait_admit(state, now_ns) : BUDGET_SKIP;
	if (thinning == BUDGET_SKIP)
		return;
	slot = scratch_claim(ctx, thinning);
	scratch = scratch_at(slot);
	if (!scratch)
		return;
	state->wants_waker = true; /* now, since the waker may come during the walk */
	sample_begin(scratch, task, SOURCE_WAITS, now_ns);
	scratch->sample.thinning = thinning;
	sample_note_kernel_stack(
		scratch, bpf_get_stack(ctx, sample_kernel_room(scratch), KERNEL_STACK_BYTES, 0));
	user_stack_add(ctx, &parts_at_switch, scratch, slot);
	wait_send_stack(state, scratch, slot, one_in);
	/* The walk is no part of the wait: it would make brief waits stand for too much. */
	state->since_ns = bpf_ktime_get_ns();
}

/* A new thread waits for its first turn on a CPU. It has run no code, so its stack is empty. */
static __always_inline void wait_begin_first(void *ctx, struct task_struct *task)
{
	const __u32 tid = task_tid(task);
	struct wait_state *state = tid ? wait_state_add(task, tid) : NULL;
	const __u64 now_ns = bpf_ktime_get_ns();
	struct scratch *scratch;
	__u32 slot;

	if (!state)
		return;
	state->since_ns = state->woken_ns = state->stack_ns = now_ns;
	state->stratum = 0;
	state->one_in = 1;
	slot = scratch_claim(ctx, 0);
	scratch = scratch_at(slot);
	if (!scratch)
		return;
	sample_identify(scratch, task, SOURCE_WAITS, now_ns);
	scratch->sample.flags = SAMPLE_NO_USER_STACK;
	scratch_send(slot);
}

static __always_inline void wait_note_wakeup(struct task_struct *task)
{
	struct wait_state *state = wait_state_of(task_tid(task));

	if (state && state->since_ns && !state->woken_ns)
		state->woken_ns = bpf_ktime_get_ns();
}

static __always_inline void wait_end(struct task_struct *task)
{
	const __u32 tid = task_tid(task);
	struct wait_state *state = tid ? wait_state_of(tid) : NULL;
	__u64 since_ns = 0;

	if (state && !atomic_take(&state->since_ns, &since_ns)) {
		state->since_ns = 0;
		COUNT(unsent_waits, 1);
	}
	if (since_ns)
		wait_report(tid, since_ns, bpf_ktime_get_ns());
}

/* Reports what is left of a thread's time, and ends its entry. */
__noinline int wait_forget(__u32 host_tid)
{
	const __u32 *nested_tid =
		settings.nested ? bpf_map_lookup_elem(&nested_tids, &host_tid) : &host_tid;
	const __u32 tid = nested_tid ? *nested_tid : 0;
	struct thread_end_record record = { .tid = tid };
	__u32 unsent;

	if (!wait_state_of(tid))
		return 0;
	unsent = wait_report_all_unwalked(tid);
	COUNT(unsent_waits, unsent);
	record.header = record_header_now(RECORD_THREAD_END, SOURCE_WAITS);
	ring_send(&record.header, sizeof(record), false);
	bpf_map_delete_elem(&waits, &tid);
	if (settings.nested)
		bpf_map_delete_elem(&nested_tids, &host_tid);
	return 0;
}

/*
 * Sends what can be seen of a task from outside it. Userspace reads its stack in place.
 *
 * The task may wake and block again at any moment. So the sample is tied to the wait before the
 * task is read, which a later wait undoes, and it is sent only if the wait of `since_ns` has
 * lasted.
 */
static __always_inline void wait_scan_stack(void *ctx, struct task_struct *task,
					    struct wait_state *state, __u64 since_ns)
{
	const __u64 now_ns = bpf_ktime_get_ns(), earlier_ns = state->stack_ns;
	const __u32 slot = scratch_claim(ctx, 0);
	struct scratch *scratch = scratch_at(slot);

	if (!scratch)
		return;
	atomic_replace(&state->stack_ns, earlier_ns, now_ns);
	sample_begin(scratch, task, SOURCE_WAITS, now_ns);
	sample_note_kernel_stack(scratch, bpf_get_task_stack(task, sample_kernel_room(scratch),
							     KERNEL_STACK_BYTES, 0));
	/* The helper leaves the scheduler's own frames out, which may be all that there are. */
	if (!scratch->state.used_bytes)
		scratch->sample.flags &= ~SAMPLE_KERNEL_STACK_CUT;
	scratch->sample.flags |= SAMPLE_STILL_BLOCKED;
	sample_undo_uprobes(task, slot);
	/* The atomic read also keeps the reads above from coming later. */
	if (!atomic_replace(&state->since_ns, since_ns, since_ns)) {
		scratch_release(scratch);
	} else if (scratch_send(slot) && state->stack_ns == now_ns) {
		state->one_in = 1;
		state->wants_waker = true;
		state->strata[state->stratum % WAIT_STRATA].has_stack = true;
		return;
	}
	atomic_replace(&state->stack_ns, now_ns, earlier_ns);
}

/* A task that was waiting before it became a target. */
static __always_inline struct wait_state *wait_adopt(struct task_struct *task, __u32 tid)
{
	struct wait_state *state = wait_state_add(task, tid);
	const __u64 since_ns =
		task->start_time > shared.scan_from_ns ? task->start_time : shared.scan_from_ns;

	if (!state || !atomic_replace(&state->since_ns, 0, since_ns))
		return state;
	/* It got a CPU before it had an entry, so nothing would end this wait. */
	if (task_on_cpu(task)) {
		atomic_replace(&state->since_ns, since_ns, 0);
		return state;
	}
	state->woken_ns = task_is_runnable(task) ? since_ns : 0;
	wait_classify(tid, state->woken_ns ? 0 : wait_site_of(task), since_ns);
	return state;
}

static __always_inline void wait_scan(void *ctx, struct task_struct *task)
{
	const __u64 to_ns = shared.scan_to_ns;
	const __u32 tid = task_tid(task);
	struct wait_state *state = wait_state_of(tid);
	bool waiting = !task_on_cpu(task);
	bool needs_stack = false;
	__u64 since_ns;

	if (ring_is_half_full()) {
		shared.scan_unfinished = true;
		return;
	}
	if (!state) {
		/* Or the compiler tests pointer and flag in one, which the verifier refuses. */
		barrier_var(waiting);
		state = waiting && wait_is_timed(task) ? wait_adopt(task, tid) : NULL;
		needs_stack = true;
	}
	if (!state)
		return;
	since_ns = state->since_ns;
	if (waiting && since_ns && since_ns < to_ns) {
		if (to_ns - since_ns >= WAIT_LONG_NS && !(state->stack_ns && state->one_in == 1))
			needs_stack = true;
		if (needs_stack)
			wait_scan_stack(ctx, task, state, since_ns);
		if (shared.scan_reports_all && atomic_replace(&state->since_ns, since_ns, to_ns))
			wait_report(tid, since_ns, to_ns);
	}
	if (shared.scan_reports_all)
		wait_report_all_unwalked(tid);
}

struct exec_args {
	struct task_struct *task;
	__u64 old_tid; /* in the first PID namespace */
};

/* The old program's call sites are gone. A thread that execs also takes the first one's TID. */
SEC("raw_tp/sched_process_exec")
int kprof_exec(struct exec_args *ctx)
{
	wait_forget(FIELD(current_task(), pid));
	wait_forget((__u32)ctx->old_tid);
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
