/*
 * The state of a walk: the registers of the frame that it stands at.
 *
 * A register's value is either known or lost, and a step that needs a lost one fails. Those that a
 * function need not preserve last only while tables describe each frame: unwind_move() alone loses
 * them. A step that does not know where its frame keeps the others calls unwind_lose_saved().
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

/*
 * Stands for a value that is lost. It is no address, and lets the registers alone carry a walk from
 * BPF to userspace. A register that has this value by chance only cuts a stack.
 */
#define UNWIND_LOST 0xffffffff8badf00dULL

struct unwind_state {
	struct user_regs regs;
	/* Where a saved register lies, if not in `regs`. It is read only when it is needed. */
	__u64 saved_at[ARCH_SAVED_COUNT];
	__u64 code_mask;	  /* clears a signature from a return address */
	__u64 go_system_sp;	  /* of the next call from C to Go; 0 for the innermost */
	struct user_regs scratch; /* for the caller's registers; BPF's stack is too small */
	__u8 word_bytes;	  /* 4 in a 32-bit process */
	__u8 stack_switches;	  /* so far */
	/* A leaf, or a frame that a signal stopped: it is in no call. */
	bool is_interrupted;
	/* Also the registers that a function need not preserve are true, unless marked as lost. */
	bool has_all_regs;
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
	state->is_interrupted = state->has_all_regs = true;
	state->is_guessed = state->is_sp_loose = false;
}

/* An address within the frame's current instruction, by which its rule and its name are found. */
UNWIND_INLINE __u64 unwind_address(const struct unwind_state *state)
{
	return state->regs.r[ARCH_REG_IP] - !state->is_interrupted;
}

/* Gives UNWIND_BAD_RULE if the register is lost, or UNWIND_UNREADABLE. */
UNWIND_INLINE enum unwind_end unwind_fetch_reg(const struct unwind_state *state,
					       struct unwind_memory *memory, __u64 reg,
					       __u64 *value)
{
	__u64 index = arch_saved_index((__u32)reg);

	UNWIND_OPAQUE(index);
	UNWIND_OPAQUE(reg);
	if (reg >= ARCH_REG_COUNT)
		return UNWIND_BAD_RULE;
	if (index < ARCH_SAVED_COUNT) {
		if (state->saved_at[index])
			return unwind_read_word(memory, state->saved_at[index], value)
				       ? UNWIND_GOES_ON
				       : UNWIND_UNREADABLE;
	} else if (reg == ARCH_LINK_REG ? !state->is_interrupted
					: reg != ARCH_REG_SP && !state->has_all_regs) {
		return UNWIND_BAD_RULE;
	}
	*value = state->regs.r[reg];
	return *value == UNWIND_LOST ? UNWIND_BAD_RULE : UNWIND_GOES_ON;
}

/* For a register that holds an address: 0 if it cannot be had. */
UNWIND_INLINE __u64 unwind_reg(const struct unwind_state *state, struct unwind_memory *memory,
			       __u64 reg)
{
	__u64 value = 0;

	return unwind_fetch_reg(state, memory, reg, &value) == UNWIND_GOES_ON ? value : 0;
}

/* Loses every register that a function must preserve, the frame pointer too. */
UNWIND_INLINE void unwind_lose_saved(struct unwind_state *state)
{
#pragma GCC unroll 11
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++) {
		state->regs.r[arch_saved_reg(i)] = UNWIND_LOST;
		state->saved_at[i] = 0;
	}
}

/* Reads the saved registers and marks the lost, so that a walk can go on from `regs` alone. */
UNWIND_INLINE void unwind_settle(struct unwind_state *state, struct unwind_memory *memory)
{
#pragma GCC unroll 11
	for (__u32 i = 0; i < ARCH_SAVED_COUNT; i++) {
		__u64 *value = &state->regs.r[arch_saved_reg(i)];

		if (state->saved_at[i] && !unwind_read_word(memory, state->saved_at[i], value))
			*value = UNWIND_LOST;
		state->saved_at[i] = 0;
	}
	if (!state->has_all_regs) {
#pragma GCC unroll 33
		for (__u32 reg = 0; reg < ARCH_REG_IP; reg++)
			if (arch_saved_index(reg) >= ARCH_SAVED_COUNT && reg != ARCH_REG_SP &&
			    reg != ARCH_LINK_REG)
				state->regs.r[reg] = UNWIND_LOST;
	}
#ifdef ARCH_REG_LR
	if (!state->is_interrupted)
		state->regs.r[ARCH_REG_LR] = UNWIND_LOST;
#endif
}
