/*
 * The state of a walk: the registers of the frame that it stands at.
 *
 * Most saved registers are never needed, so a step only notes where they lie, and unwind_reg()
 * reads one on demand. The includer supplies memory, by defining struct unwind_memory and the three
 * functions declared below: bpf/walk for BPF, and user/unwind/stack_memory.h for userspace.
 */
#pragma once

#include "walk/unwind_rule.h"

enum unwind_end {
	UNWIND_GOES_ON,
	UNWIND_AT_TOP,
	UNWIND_NO_RULE,
	UNWIND_BAD_RULE, /* damaged, or it needs a register whose value is lost */
	UNWIND_BAD_FRAME,
	UNWIND_UNREADABLE,
	UNWIND_AT_MAX_DEPTH,
};

struct unwind_state {
	/* Zero stands for a value that is lost. */
	struct user_regs regs;
	/* Where a saved register lies, if not in `regs`. It is read only when it is needed. */
	__u64 saved_at[ARCH_SAVED_COUNT];
	__u64 code_mask;	  /* clears a signature from a return address */
	__u64 go_system_sp;	  /* of the next call from C to Go; 0 for the innermost */
	struct user_regs scratch; /* for a signal frame's registers; BPF's stack is too small */
	__u8 word_bytes;	  /* 4 in a 32-bit process */
	__u8 stack_switches;	  /* so far */
	/* A leaf, or a frame that a signal stopped: every register holds its true value. */
	bool is_interrupted;
	bool is_guessed; /* no table vouched for the last step */
	/*
	 * The last step followed a frame pointer. On arm64 the record that it points to can lie
	 * anywhere in its frame, so the stack pointer may be too low.
	 */
	bool is_sp_loose;
};

/* Whoever includes this defines these. A word that is shorter than 8 bytes is zero-extended. */
struct unwind_memory;
UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word);
UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs);
UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory, __u64 addr, __u64 *code);

/* Keeps the compiler from moving a check of bounds to where BPF's verifier cannot follow it. */
#define UNWIND_OPAQUE(value) __asm__ volatile("" : "+r"(value))

UNWIND_INLINE void unwind_start(struct unwind_state *state, const struct user_regs *regs,
				__u8 word_bytes, __u64 code_mask)
{
	state->regs = *regs;
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++)
		state->saved_at[i] = 0;
	state->code_mask = code_mask;
	state->go_system_sp = 0;
	state->word_bytes = word_bytes;
	state->stack_switches = 0;
	state->is_interrupted = true;
	state->is_guessed = state->is_sp_loose = false;
}

/* An address within the frame's current instruction, by which its rule and its name are found. */
UNWIND_INLINE __u64 unwind_address(const struct unwind_state *state)
{
	return state->regs.r[ARCH_REG_IP] - !state->is_interrupted;
}

UNWIND_INLINE __u64 unwind_reg(const struct unwind_state *state, struct unwind_memory *memory,
			       __u64 reg)
{
	__u64 index = arch_saved_index((__u32)reg), value = 0;

	UNWIND_OPAQUE(index);
	UNWIND_OPAQUE(reg);
	if (reg >= ARCH_REG_COUNT)
		return 0;
	if (index >= ARCH_SAVED_COUNT)
		return state->is_interrupted || reg == ARCH_REG_SP ? state->regs.r[reg] : 0;
	if (!state->saved_at[index])
		return state->regs.r[reg];
	return unwind_read_word(memory, state->saved_at[index], &value) ? value : 0;
}

/* Reads the saved registers, so that `regs` alone lets another walk go on from here. */
UNWIND_INLINE void unwind_settle(struct unwind_state *state, struct unwind_memory *memory)
{
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++) {
		state->regs.r[arch_saved_reg(i)] = unwind_reg(state, memory, arch_saved_reg(i));
		state->saved_at[i] = 0;
	}
}
