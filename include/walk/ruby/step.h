/*
 * The step over a native frame of YJIT's or ZJIT's code on x86-64, in BPF and in userspace alike.
 *
 * YJIT pushes three registers where the interpreter calls it, and one such frame then serves any
 * number of methods, which call each other by jumps. Around some calls it pushes a few more values,
 * none of which is an address in the interpreter. It has a frame pointer only with --yjit-perf.
 * ZJIT's methods call each other natively, and always have one.
 *
 * The claim is on all generated code, so the step leaves to the ordinary rules whatever Ruby's own
 * file has not called.
 */
#pragma once

#include "walk/code_claim.h"
#include "walk/unwind_step.h"
#include "wire/ruby_tables.h"

#define RUBY_JIT_SAVED_BYTES 24
#define RUBY_JIT_PUSHED_BYTES_MAX 192
#define RUBY_JIT_FRAME_BYTES_MAX 4096
#define RUBY_JIT_REACH (128ULL << 20) /* the usual size of its region of code */

UNWIND_INLINE bool ruby_range_holds(const struct ruby_range *range, __u64 addr)
{
	return addr - range->start < range->end - range->start;
}

/* Whether the address is in the interpreter's function at `part`, or in that one's cold part. */
UNWIND_INLINE bool ruby_function_holds(const struct ruby_process *ruby, __u32 part, __u64 addr)
{
	return ruby_range_holds(&ruby->interpreter[part], addr) ||
	       ruby_range_holds(&ruby->interpreter[part + 1], addr);
}

/* Returns through the word at `slot`. A frame pointer that is set points just below it. */
UNWIND_INLINE enum unwind_end ruby_leave_jit(struct unwind_state *state, __u64 fp, __u64 slot,
					     __u64 ip)
{
	unwind_lose_saved(state);
	if (fp == slot - 8)
		state->saved_at[ARCH_SAVED_FP] = fp;
	else
		state->regs.r[ARCH_REG_FP] = fp;
	unwind_move(state, ip, slot + 8, 0);
	return UNWIND_GOES_ON;
}

/* Where the frame pointer returns to, if that is more of the same generated code; else 0. */
UNWIND_INLINE __u64 ruby_zjit_caller(const struct ruby_process *ruby,
				     const struct unwind_state *state, struct unwind_memory *memory,
				     __u64 fp)
{
	__u64 outer_fp, ip;

	if (ruby->layout.version < 40 ||
	    fp - state->regs.r[ARCH_REG_SP] > RUBY_JIT_FRAME_BYTES_MAX ||
	    !unwind_read_word(memory, fp, &outer_fp) ||
	    outer_fp - fp - 16 > RUBY_JIT_FRAME_BYTES_MAX || !unwind_read_word(memory, fp + 8, &ip))
		return 0;
	return ip - state->regs.r[ARCH_REG_IP] + RUBY_JIT_REACH < 2 * RUBY_JIT_REACH &&
			       !ruby_range_holds(&ruby->code, ip)
		       ? ip
		       : 0;
}

UNWIND_INLINE enum unwind_end ruby_step(const struct ruby_process *ruby, struct unwind_state *state,
					struct unwind_memory *memory)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP];
	const __u64 fp = unwind_reg(state, memory, ARCH_REG_FP);
	__u64 ip = ruby_zjit_caller(ruby, state, memory, fp), slot = sp + RUBY_JIT_SAVED_BYTES;

	if (ip)
		return ruby_leave_jit(state, fp, fp + 8, ip);
	/* Calls are made with the stack aligned, so only every other word can be a return address.
	 */
	if (slot % 16 && unwind_read_word(memory, slot, &ip) && ruby_range_holds(&ruby->code, ip))
		return ruby_leave_jit(state, fp, slot, ip);
	for (__u64 i = 0; i < RUBY_JIT_PUSHED_BYTES_MAX; i += 16) {
		slot = (sp | 8) + i;
		if (!unwind_read_word(memory, slot, &ip))
			break;
		if (!ruby_range_holds(&ruby->code, ip))
			continue;
		/* Fewer than three are pushed only in the prologue and the epilogue. */
		if (slot - sp < RUBY_JIT_SAVED_BYTES) {
			if (state->is_interrupted)
				return ruby_leave_jit(state, fp, slot, ip);
			continue;
		}
		if (!ruby_function_holds(ruby, RUBY_EXEC, ip) &&
		    !ruby_function_holds(ruby, RUBY_LOOP, ip))
			break;
		return ruby_leave_jit(state, fp, slot, ip);
	}
	return UNWIND_NO_RULE;
}
