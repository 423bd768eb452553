/*
 * Return addresses that a uretprobe has replaced.
 *
 * To see a function return, the kernel swaps its return address for that of a trampoline, and keeps
 * the true one in a list of the thread's. BPF sends that list with the sample, as a struct
 * return_probes. A walk that arrives at the trampoline puts the true address back.
 */
#pragma once

#include "walk/unwind_step.h"
#include "wire/walk_tables.h"

/* On x86-64 the trampoline may push three registers, within this much code, for a system call. */
#define RETURN_TRAMPOLINE_CODE_BYTES 14
#define RETURN_TRAMPOLINE_PUSHED_BYTES (ARCH_LINK_REG == RULE_NO_REG ? 24 : 0)

/* Then it pops two of them, and returns to the address that has taken the place of the third. */
#define RETURN_TRAMPOLINE_FIRST_POP 13
#define RETURN_TRAMPOLINE_SECOND_POP 15
#define RETURN_TRAMPOLINE_RETURN 16

/* On arm64 it can lie at the top of 52 bits, some of which a walk clears as a signature's. */
UNWIND_INLINE bool return_probes_trap(__u64 trampoline_addr, const struct unwind_state *state)
{
	const __u64 mask = ARCH_LINK_REG == RULE_NO_REG ? ~0ULL : state->code_mask;
	const __u64 offset = (state->regs.r[ARCH_REG_IP] - trampoline_addr) & mask;

	return offset < RETURN_TRAMPOLINE_CODE_BYTES && (!offset || state->is_interrupted);
}

/* For a walk that stands in the trampoline. Returns whether this was the call that it came from. */
UNWIND_INLINE bool return_probe_undo(const struct return_probe *call, struct unwind_state *state)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP];
	const __u64 slack = state->is_interrupted ? RETURN_TRAMPOLINE_PUSHED_BYTES : 0;
	const bool may_be_low = ARCH_LINK_REG != RULE_NO_REG && state->is_sp_loose;

	if (call->caller_sp < sp || (call->caller_sp - sp > slack && !may_be_low))
		return false;
	state->regs.r[ARCH_REG_IP] = call->return_addr & state->code_mask;
	if (!may_be_low)
		state->regs.r[ARCH_REG_SP] = call->caller_sp;
	return true;
}

/* For a thread that is on its way out of the trampoline: the kernel has forgotten its call. */
UNWIND_INLINE void return_probe_leave(__u64 trampoline_addr, struct unwind_state *state,
				      struct unwind_memory *memory)
{
	const __u64 offset = state->regs.r[ARCH_REG_IP] - trampoline_addr;
	const __u64 slot = state->regs.r[ARCH_REG_SP] +
			   (offset <= RETURN_TRAMPOLINE_FIRST_POP ? 8 : 0) +
			   (offset <= RETURN_TRAMPOLINE_SECOND_POP ? 8 : 0);
	__u64 ip = 0;

	if (RETURN_TRAMPOLINE_PUSHED_BYTES && state->is_interrupted &&
	    offset >= RETURN_TRAMPOLINE_FIRST_POP && offset <= RETURN_TRAMPOLINE_RETURN &&
	    unwind_read_word(memory, slot, &ip))
		unwind_move(state, ip, slot + 8, RULE_GUESSED);
}
