/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Probes: the tracepoints, kernel functions and user functions that -e names. A few programs serve
 * them all, and the cookie of each attachment says which probe it is (wire/probes.h).
 *
 * Without a threshold, each hit is a sample. With one, a call's entry only notes the time, and its
 * return is a sample if the call was slow. The callers are then still on the stack, so fast calls
 * cost no walk.
 *
 * The programs for user functions are in user_probes.h. Those here return 1: with 0, the kernel
 * would hide the hit from perf's other users.
 */
#pragma once

#include "source/hook_sample.h"

#define HEAVY_CALL_NS 10000000

/* A call that has not returned. Its stack pointer tells it from a recursive one. */
struct call_key {
	__u64 caller_sp; /* for a system call, the thread's start time, since TIDs are reused */
	__u32 tid;
	__u32 source;
};

struct open_call {
	__u64 start_ns;
	__u64 function_addr;
};

/* Entries that longjmp() or a thread's end leaves behind make way in time. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct open_call);
} calls SEC(".maps");

static __always_inline struct call_key call_key_of(__u64 cookie, __u64 caller_sp)
{
	return (struct call_key){ caller_sp, (__u32)bpf_get_current_pid_tgid(),
				  probe_cookie_source(cookie) };
}

__noinline int call_begin(__u64 cookie, __u64 caller_sp, __u64 function_addr)
{
	const struct call_key key = call_key_of(cookie, caller_sp);
	const struct open_call call = { bpf_ktime_get_ns(), function_addr };

	if (!bpf_map_update_elem(&calls, &key, &call, BPF_NOEXIST))
		return 0;
	/* An earlier call from this place has not been seen to return. */
	COUNT(untimed_calls, 1);
	bpf_map_update_elem(&calls, &key, &call, BPF_ANY);
	return 0;
}

/* The nanoseconds that the call took if it was slow, else 0. */
__noinline __u64 call_end(__u64 cookie, __u64 caller_sp, __u64 *function_addr)
{
	const __u64 now_ns = bpf_ktime_get_ns();
	const struct call_key key = call_key_of(cookie, caller_sp);
	const struct open_call *call = bpf_map_lookup_elem(&calls, &key);
	__u64 took_ns;

	if (!call || !function_addr)
		return 0;
	took_ns = now_ns - call->start_ns;
	*function_addr = call->function_addr;
	bpf_map_delete_elem(&calls, &key);
	return took_ns > settings.slower_than_ns ? took_ns : 0;
}

/* As hook_sample_begin(), for a hit that weighs `amount`; with 0 it is none. */
static __always_inline __u32 probe_sample_begin(void *ctx, __u64 cookie, __u64 amount)
{
	const __u32 source = probe_cookie_source(cookie);
	const __u64 hits = amount ? hook_pick(source, 1, settings.probe_period) : 0;

	if (!hits)
		return SCRATCH_NONE;
	/* A probe on a lock's code would otherwise wait for the lock that this CPU holds. */
	if (probe_cookie_kind(cookie) != PROBE_USER_FUNCTION && ring_is_entered()) {
		COUNT(taken, 1);
		COUNT(no_scratch, 1);
		return SCRATCH_NONE;
	}
	return hook_sample_begin(ctx, source, hits * amount, amount >= HEAVY_CALL_NS);
}

static __always_inline void tracepoint_sample(void *ctx, __u64 cookie, __u64 amount)
{
	const __u32 slot = probe_sample_begin(ctx, cookie, amount);
	struct scratch *scratch = scratch_at(slot);

	if (!scratch)
		return;
	/* A system call's kernel frames would be the same every time, and hide the leaf. */
	if (probe_cookie_kind(cookie) == PROBE_SYSTEM_CALL)
		scratch->sample.flags |= SAMPLE_IN_KERNEL;
	else
		sample_note_kernel_stack(scratch, bpf_get_stack(ctx, sample_kernel_room(scratch),
								KERNEL_STACK_BYTES, 0));
	hook_sample_send(ctx, &parts_at_trace, scratch, slot);
}

SEC("tracepoint")
int kprof_trace(void *ctx)
{
	if (!task_is_target(bpf_get_current_task_btf()))
		return 1;
	if (settings.slower_than_ns)
		call_begin(bpf_get_attach_cookie(ctx), bpf_get_current_task_btf()->start_time, 0);
	else
		tracepoint_sample(ctx, bpf_get_attach_cookie(ctx), 1);
	return 1;
}

SEC("tracepoint")
int kprof_trace_end(void *ctx)
{
	const __u64 cookie = bpf_get_attach_cookie(ctx);
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 unused = 0;

	if (task_is_target(task))
		tracepoint_sample(ctx, cookie, call_end(cookie, task->start_time, &unused));
	return 1;
}

#ifdef ARCH_X86_64
/* These two are for the registers at a function's first instruction. */
static __always_inline __u64 entry_caller_sp(const struct saved_regs *regs)
{
	return regs->sp + ((__u16)regs->cs == USER32_CS ? 4 : 8);
}

static __always_inline __u64 kernel_entry_return_addr(const struct saved_regs *regs)
{
	__u64 addr = 0;

	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	bpf_probe_read_kernel(&addr, sizeof(addr), (const void *)regs->sp);
	return addr;
}
#else
static __always_inline __u64 entry_caller_sp(const struct saved_regs *regs)
{
	return regs->sp;
}

static __always_inline __u64 kernel_entry_return_addr(const struct saved_regs *regs)
{
	return regs->x[ARCH_REG_LR];
}
#endif

/* Puts a frame before those that the kernel finds from `regs`, and returns the size of all. */
static __always_inline long kernel_stack_under(struct saved_regs *regs, __u64 *frames,
					       __u64 leaf_addr)
{
	const long size = bpf_get_stack(regs, frames + 1, KERNEL_STACK_BYTES - sizeof(*frames), 0);

	frames[0] = leaf_addr;
	return size > 0 ? size + (long)sizeof(*frames) : size;
}

/* The function has no frame yet, so a kernel that follows frame pointers skips its caller. */
static __always_inline long kernel_stack_at_entry(struct saved_regs *regs, __u64 *frames)
{
	const __u64 return_addr = kernel_entry_return_addr(regs);
	long size = bpf_get_stack(regs, frames, KERNEL_STACK_BYTES, 0);

	if (size > 0 && frames[1] != return_addr) {
		size = kernel_stack_under(regs, frames, frames[0]);
		frames[1] = return_addr;
	}
	return size;
}

SEC("kprobe")
int kprof_call(struct saved_regs *ctx)
{
	const __u64 cookie = bpf_get_attach_cookie(ctx);
	struct scratch *scratch;
	__u32 slot;

	if (!task_is_target(bpf_get_current_task_btf()))
		return 1;
	if (settings.slower_than_ns) {
		call_begin(cookie, entry_caller_sp(ctx), ctx->ip);
		return 1;
	}
	slot = probe_sample_begin(ctx, cookie, 1);
	scratch = scratch_at(slot);
	if (!scratch)
		return 1;
	sample_note_kernel_stack(scratch, kernel_stack_at_entry(ctx, sample_kernel_room(scratch)));
	hook_sample_send(ctx, &parts_at_probe, scratch, slot);
	return 1;
}

/* The registers are already the caller's. */
SEC("kprobe")
int kprof_call_end(struct saved_regs *ctx)
{
	const __u64 cookie = bpf_get_attach_cookie(ctx);
	struct scratch *scratch;
	__u64 addr = 0;
	__u32 slot;

	if (!task_is_target(bpf_get_current_task_btf()))
		return 1;
	slot = probe_sample_begin(ctx, cookie, call_end(cookie, ctx->sp, &addr));
	scratch = scratch_at(slot);
	if (!scratch)
		return 1;
	sample_note_kernel_stack(scratch,
				 kernel_stack_under(ctx, sample_kernel_room(scratch), addr));
	hook_sample_send(ctx, &parts_at_probe, scratch, slot);
	return 1;
}
