/*
 * Follows Go's runtime from one stack to another. A goroutine (g) has a stack of its own; the
 * runtime and C code run on the system stack of its thread (m), which is that of the thread's g0.
 */
#pragma once

#include "walk/unwind_state.h"

/* Offsets in the runtime's structures. */
#define GO_G_STACK_LOW 0
#define GO_G_STACK_HIGH 8
#define GO_G_M 48
#define GO_G_SAVED_SP 56
#define GO_G_SAVED_IP 64
#define GO_G_SAVED_LINK 88 /* one word further before Go 1.25 */
#define GO_M_G0 0
#define GO_M_CURRENT_G 184 /* one word further before Go 1.25 */

/* The most that runtime.asmcgocall puts on the system stack. */
#define GO_C_CALL_FRAME_BYTES 80

struct go_thread {
	__u64 m, g0;
	__u64 goroutine;   /* 0 if it runs none */
	__u64 system_sp;   /* where the system stack goes on at the next switch */
	__u32 extra_bytes; /* by which some fields lie further in this release */
	bool is_on_goroutine;
};

UNWIND_INLINE __u64 go_word(struct unwind_memory *memory, __u64 base, __s64 offset)
{
	__u64 word = 0;

	return base && unwind_read_word(memory, base + (__u64)offset, &word) ? word : 0;
}

/* `g` is any of the thread's: its goroutine, its g0, or the one that handles its signals. */
UNWIND_INLINE bool go_thread_of(struct unwind_memory *memory, __u64 g, __u64 sp,
				struct go_thread *thread)
{
	const __u64 m = go_word(memory, g, GO_G_M), g0 = go_word(memory, m, GO_M_G0);

	if (!m || go_word(memory, g0, GO_G_M) != m)
		return false;
	g = go_word(memory, m, GO_M_CURRENT_G);
	if (go_word(memory, g, GO_G_M) != m) {
		thread->extra_bytes = 8;
		g = go_word(memory, m, GO_M_CURRENT_G + 8);
	}
	thread->m = m;
	thread->g0 = g0;
	thread->goroutine = g;
	thread->system_sp = go_word(memory, g0, GO_G_SAVED_SP);
	thread->is_on_goroutine = sp >= go_word(memory, g, GO_G_STACK_LOW) &&
				  sp < go_word(memory, g, GO_G_STACK_HIGH);
	return true;
}

UNWIND_INLINE bool go_find_thread(const struct unwind_state *state, struct unwind_memory *memory,
				  struct go_thread *thread)
{
	return go_thread_of(memory, unwind_reg(state, memory, ARCH_GO_G_REG),
			    state->regs.r[ARCH_REG_SP], thread);
}

struct go_caller {
	__u64 goroutine, ip, sp;
	__u64 link; /* on arm64 */
};

/* On arm64, a function passes its own return address to runtime.morestack in this register. */
#define GO_MORESTACK_LINK_REG 3

/* runtime.morestack saves its caller in the goroutine, and then moves to the system stack. */
UNWIND_INLINE bool go_caller_of_morestack(const struct unwind_state *state,
					  struct unwind_memory *memory, struct go_caller *caller)
{
	struct go_thread thread = { 0 };

	if (!go_find_thread(state, memory, &thread))
		return false;
	caller->goroutine = thread.goroutine;
	if (thread.is_on_goroutine) {
		caller->sp = state->regs.r[ARCH_REG_SP];
#ifdef ARCH_REG_LR
		caller->ip = unwind_reg(state, memory, ARCH_REG_LR);
		caller->link = unwind_reg(state, memory, GO_MORESTACK_LINK_REG);
#else
		caller->ip = go_word(memory, caller->sp, 0);
		caller->sp += 8;
#endif
		return caller->ip;
	}
	caller->sp = go_word(memory, thread.goroutine, GO_G_SAVED_SP);
	caller->ip = go_word(memory, thread.goroutine, GO_G_SAVED_IP);
#ifdef ARCH_REG_LR
	caller->link = go_word(memory, thread.goroutine, GO_G_SAVED_LINK + thread.extra_bytes);
#endif
	return caller->sp && caller->ip;
}

/* The frame holds a depth and not an address, since a callback can move the goroutine's stack. */
UNWIND_INLINE __u64 go_sp_before_c_call(struct unwind_memory *memory, __u64 slot)
{
	__u64 g = 0, depth = 0, high;

	if (!unwind_read_word(memory, slot, &g) ||
	    !unwind_read_word(memory, slot + ARCH_GO_DEPTH_OFFSET, &depth))
		return 0;
	if (!g) /* it was on the system stack already */
		return depth;
	high = go_word(memory, g, GO_G_STACK_HIGH);
	return high ? high - depth : 0;
}

/* The stack pointer that the function had before it switched stacks; 0 if that cannot be read. */
UNWIND_INLINE __u64 go_sp_before_switch(const struct unwind_state *state,
					const struct unwind_rule *rule,
					struct unwind_memory *memory)
{
	__u64 sp = state->regs.r[ARCH_REG_SP];
	struct go_thread thread = { 0 };
	bool is_known = go_find_thread(state, memory, &thread);

	if (rule->kind == RULE_GO_CALLS_C && !state->is_interrupted && !thread.is_on_goroutine)
		return go_sp_before_c_call(memory, sp + (__u64)rule->addend);
	if (!is_known)
		return 0;
	if (rule->kind == RULE_GO_CALLED_BY_C) {
		if (!thread.is_on_goroutine)
			return sp;
		return state->go_system_sp ? state->go_system_sp : thread.system_sp;
	}
	if (thread.is_on_goroutine)
		return sp;
	/* It has switched only if its frame is the first that was put on the system stack. */
	if (rule->kind == RULE_GO_SYSTEM_STACK && sp != thread.system_sp && state->is_interrupted)
		return sp;
	if (rule->kind == RULE_GO_CALLS_C && thread.system_sp - sp > GO_C_CALL_FRAME_BYTES)
		return 0;
	return go_word(memory, thread.goroutine, GO_G_SAVED_SP);
}
