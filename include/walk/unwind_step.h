/*
 * One step from a frame to its caller, by an unwind rule.
 *
 * BPF and userspace run this same code, so a stack comes out the same wherever it is walked, and
 * one side can go on where the other stopped. Call unwind_step() with the rule for
 * unwind_address(). Nothing that is read is trusted: each step must move up the stack, or count as
 * one of a few switches to another.
 */
#pragma once

#include "walk/unwind_go.h"

/* A caller's frame lies above its callee's, unless it is on another stack: at least this far. */
#define UNWIND_OTHER_STACK_BYTES 65536
#define UNWIND_STACK_SWITCHES_MAX 64

/* Whether the caller's stack pointer can be `cfa`. This is what ends a cycle in a corrupt stack. */
UNWIND_INLINE bool unwind_may_move(const struct unwind_state *state, __u64 cfa, __u8 flags)
{
	__u64 sp = state->regs.r[ARCH_REG_SP];

	if (cfa > sp || (cfa == sp && state->is_interrupted))
		return true;
	return (flags & RULE_SWITCHES_STACK || sp - cfa >= UNWIND_OTHER_STACK_BYTES) &&
	       state->stack_switches < UNWIND_STACK_SWITCHES_MAX;
}

UNWIND_INLINE void unwind_move(struct unwind_state *state, __u64 ip, __u64 cfa, __u8 flags)
{
	state->stack_switches += cfa < state->regs.r[ARCH_REG_SP];
	state->regs.r[ARCH_REG_IP] = ip & state->code_mask;
	state->regs.r[ARCH_REG_SP] = cfa;
	state->is_interrupted = flags & RULE_INJECTED;
	state->is_guessed = flags & RULE_GUESSED;
	state->is_sp_loose = state->has_all_regs = false;
}

UNWIND_INLINE enum unwind_end unwind_signal(struct unwind_state *state,
					    const struct unwind_rule *rule,
					    struct unwind_memory *memory)
{
	const bool is_narrow = state->word_bytes == 4;
	const __u64 offset = is_narrow ? (__u64)rule->saved_offset : ARCH_SIGNAL_REGS_OFFSET;

	if (state->stack_switches >= UNWIND_STACK_SWITCHES_MAX)
		return UNWIND_BAD_FRAME;
	if (!unwind_read_regs(memory, state->regs.r[ARCH_REG_SP] + offset, &state->scratch))
		return UNWIND_UNREADABLE;
	if (is_narrow) {
#pragma GCC unroll 33
		for (__u32 reg = 0; reg < ARCH_REG_COUNT; reg++)
			state->regs.r[reg] = arch_narrow_signal_reg(&state->scratch, reg);
	} else {
#pragma GCC unroll 33
		for (__u32 reg = 0; reg < ARCH_REG_COUNT; reg++)
			state->regs.r[reg] = arch_signal_reg(&state->scratch, reg);
	}
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++)
		state->saved_at[i] = 0;
	state->stack_switches++;
	state->is_interrupted = state->has_all_regs = true;
	state->is_guessed = state->is_sp_loose = false;
	return UNWIND_GOES_ON;
}

/*
 * A frame record is the caller's frame pointer, and after it the return address. Whoever calls this
 * must know that the function has set its frame pointer.
 */
UNWIND_INLINE enum unwind_end unwind_frame_pointer(struct unwind_state *state, __u8 flags,
						   struct unwind_memory *memory)
{
	const __u64 word = state->word_bytes, record = unwind_reg(state, memory, ARCH_REG_FP);
	__u64 ip = 0;

	if (!record || record & (word - 1) || !unwind_may_move(state, record + 2 * word, flags))
		return UNWIND_BAD_FRAME;
	if (!unwind_read_word(memory, record + word, &ip))
		return UNWIND_UNREADABLE;
	unwind_lose_saved(state);
	state->saved_at[ARCH_SAVED_FP] = record;
	unwind_move(state, ip, record + 2 * word, flags);
	state->is_sp_loose = true;
	return UNWIND_GOES_ON;
}

/*
 * On arm64, musl's entry code clears the frame pointer and the link register, and only jumps from
 * then on. So the first function to make a call has two zeros for a record, at its frame's bottom.
 */
UNWIND_INLINE bool unwind_has_first_record(const struct unwind_state *state,
					   struct unwind_memory *memory)
{
	__u64 sp = state->regs.r[ARCH_REG_SP], fp, ip;

	return ARCH_LINK_REG != RULE_NO_REG && unwind_reg(state, memory, ARCH_REG_FP) == sp &&
	       unwind_read_word(memory, sp, &fp) && !fp && unwind_read_word(memory, sp + 8, &ip) &&
	       !ip;
}

UNWIND_INLINE __u64 unwind_saved_distance(const struct unwind_state *state,
					  const struct unwind_rule *rule, __u32 index)
{
	return (__u64)rule->saved_offset + (__u64)(rule->saved[index] - 1) * state->word_bytes;
}

UNWIND_INLINE enum unwind_end unwind_find_cfa(const struct unwind_state *state,
					      const struct unwind_rule *rule,
					      struct unwind_memory *memory, __u64 *cfa)
{
	__u64 base = 0, index = 0, offset = (__u64)rule->cfa_offset;
	enum unwind_end end = UNWIND_GOES_ON;
	__u8 fp_slot = rule->saved[ARCH_SAVED_FP];

	if (rule->kind != RULE_FRAME) {
		base = go_sp_before_switch(state, rule, memory);
		if (!base)
			return UNWIND_UNREADABLE;
	} else if (ARCH_LINK_REG != RULE_NO_REG && state->is_sp_loose &&
		   fp_slot != RULE_SAVED_SAME && fp_slot != RULE_SAVED_LOST) {
		/* The frame pointer points to where this frame has saved its caller's. */
		base = unwind_reg(state, memory, ARCH_REG_FP);
		offset = -unwind_saved_distance(state, rule, ARCH_SAVED_FP);
	} else if (rule->cfa_reg == ARCH_REG_SP) {
		base = state->regs.r[ARCH_REG_SP];
	} else {
		end = unwind_fetch_reg(state, memory, rule->cfa_reg, &base);
	}
	if (end != UNWIND_GOES_ON)
		return end;
	if (!base)
		return UNWIND_BAD_RULE;
	*cfa = base + offset;
	if (!(rule->flags & RULE_CFA_IS_STORED))
		return UNWIND_GOES_ON;
	if (rule->index_reg != RULE_NO_REG) {
		end = unwind_fetch_reg(state, memory, rule->index_reg, &index);
		if (end != UNWIND_GOES_ON)
			return end;
		*cfa += 8 * index;
	}
	if (!unwind_read_word(memory, *cfa, cfa))
		return UNWIND_UNREADABLE;
	*cfa += (__u64)rule->addend;
	return UNWIND_GOES_ON;
}

/* `base` is 0 if it is lost. Returns whether the rule accounts for every such register. */
UNWIND_INLINE bool unwind_note_saved(struct unwind_state *state, const struct unwind_rule *rule,
				     __u64 base)
{
	bool is_complete = true;

#pragma GCC unroll 11
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++) {
		if (rule->saved[i] == RULE_SAVED_SAME)
			continue;
		if (rule->saved[i] == RULE_SAVED_LOST || !base) {
			state->regs.r[arch_saved_reg(i)] = UNWIND_LOST;
			state->saved_at[i] = 0;
			is_complete = false;
		} else {
			state->saved_at[i] = base + unwind_saved_distance(state, rule, i);
		}
	}
	return is_complete;
}

/*
 * Whether a frame in a call is found by a register that its callee was free to change. Only its
 * author's word says that the callee did not, so the result is checked as a guess is.
 */
UNWIND_INLINE bool unwind_trusts_callee(const struct unwind_state *state,
					const struct unwind_rule *rule)
{
	return !state->is_interrupted && (rule->index_reg != RULE_NO_REG ||
					  (rule->cfa_reg != ARCH_REG_SP &&
					   arch_saved_index(rule->cfa_reg) >= ARCH_SAVED_COUNT));
}

UNWIND_INLINE enum unwind_end unwind_frame(struct unwind_state *state,
					   const struct unwind_rule *rule,
					   struct unwind_memory *memory)
{
	const bool had_all_regs =
		state->has_all_regs &&
		(rule->flags & (RULE_GUESSED | RULE_KEEPS_SCRATCH)) != RULE_GUESSED;
	__u64 cfa = 0, ip = 0, pushed_bytes = 0;
	bool is_complete;
	enum unwind_end end = unwind_find_cfa(state, rule, memory, &cfa);

	if (end != UNWIND_GOES_ON)
		return end;
	if (!unwind_may_move(state, cfa, rule->flags))
		return UNWIND_BAD_FRAME;
	if (rule->return_reg != RULE_NO_REG) {
		ip = unwind_reg(state, memory, rule->return_reg);
		if (!ip)
			return UNWIND_BAD_RULE;
	} else if (!unwind_read_word(memory, cfa + (__u64)rule->return_offset, &ip)) {
		return UNWIND_UNREADABLE;
	}
#ifdef ARCH_REG_LR
	/* To fake a call, Go's signal handler first pushes the link register. */
	if (rule->flags & RULE_INJECTED) {
		__u64 link = 0;

		if (!unwind_read_word(memory, cfa, &link))
			return UNWIND_UNREADABLE;
		state->regs.r[ARCH_REG_LR] = link;
		pushed_bytes = 16;
	}
#endif
	if (rule->kind == RULE_GO_CALLED_BY_C)
		state->go_system_sp =
			go_word(memory, cfa, ARCH_GO_OUTER_SP_OFFSET - (__s64)rule->cfa_offset);
	is_complete = unwind_note_saved(
		state, rule,
		rule->flags & RULE_SAVED_FROM_FP ? unwind_reg(state, memory, ARCH_REG_FP) : cfa);
	unwind_move(state, ip, cfa + pushed_bytes,
		    rule->flags | (unwind_trusts_callee(state, rule) ? RULE_GUESSED : 0));
	state->has_all_regs = had_all_regs && is_complete;
	return UNWIND_GOES_ON;
}

/* From runtime.morestack to the function that found its goroutine's stack too small. */
UNWIND_INLINE enum unwind_end unwind_go_growth(struct unwind_state *state,
					       struct unwind_memory *memory)
{
	struct go_caller caller = { 0 };

	/* The scheduler's rules lose the register, since it takes up other goroutines. */
	if (!state->saved_at[arch_saved_index(ARCH_GO_G_REG)] &&
	    state->regs.r[ARCH_GO_G_REG] == UNWIND_LOST)
		return UNWIND_AT_TOP;
	if (!go_caller_of_morestack(state, memory, &caller))
		return UNWIND_UNREADABLE;
	if (!unwind_may_move(state, caller.sp, RULE_SWITCHES_STACK))
		return UNWIND_BAD_FRAME;
	unwind_lose_saved(state);
	state->regs.r[ARCH_GO_G_REG] = caller.goroutine;
	unwind_move(state, caller.ip, caller.sp, 0);
#ifdef ARCH_REG_LR
	/* It has no frame yet, and so needs its link register. */
	state->regs.r[ARCH_REG_LR] = caller.link;
	state->is_interrupted = true;
#endif
	return UNWIND_GOES_ON;
}

/* Moves `state` to the caller. On any result but UNWIND_GOES_ON it stays where it was. */
UNWIND_INLINE enum unwind_end unwind_step(struct unwind_state *state,
					  const struct unwind_rule *rule,
					  struct unwind_memory *memory)
{
	switch (rule->kind) {
	case RULE_UNKNOWN:
	case RULE_PROGRAM:
		return UNWIND_NO_RULE;
	case RULE_DAMAGED:
		return UNWIND_BAD_RULE;
	case RULE_TOP:
		return UNWIND_AT_TOP;
	case RULE_SIGNAL:
		return unwind_signal(state, rule, memory);
	case RULE_GO_GROWS_STACK:
		return unwind_go_growth(state, memory);
	case RULE_FRAME_POINTER:
		return unwind_frame_pointer(state, rule->flags, memory);
	default:
		return unwind_frame(state, rule, memory);
	}
}
