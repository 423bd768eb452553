/*
 * The step by a RULE_PROGRAM: a frame whose description is too rich for the fields of a rule.
 *
 * Userspace translates such a row of DWARF's table, with all its expressions, into operations of a
 * small stack machine (unwind/rules/cfi_program.h). The program works out the canonical frame
 * address and then each of the caller's registers. BPF and userspace run this same code:
 *
 *	unwind_settle(state, memory);
 *	unwind_program_start(&machine, state);
 *	while (machine.next_op < rule->op_count)
 *		unwind_program_run(&machine, state, memory, ops[machine.next_op]);
 *	end = unwind_program_end(&machine, state, rule);
 *
 * A program can loop, so the caller stops after UNWIND_PROGRAM_STEPS_MAX operations.
 */
#pragma once

#include "walk/unwind_op.h"
#include "walk/unwind_step.h"

#define UNWIND_PROGRAM_STEPS_MAX 4096
#define UNWIND_PROGRAM_DEPTH 64 /* a power of two */

struct unwind_machine {
	__u64 stack[UNWIND_PROGRAM_DEPTH];
	__u64 depth;
	__u64 cfa;
	__u32 next_op;
	__u8 failure;	/* enum unwind_end, of the value that is being worked out */
	__u8 end;	/* the same, of the step as a whole */
	bool has_moved; /* some register of the caller differs from this frame's */
};

/* `state` has been settled. The caller's registers are gathered in its `scratch`. */
UNWIND_INLINE void unwind_program_start(struct unwind_machine *machine, struct unwind_state *state)
{
	state->scratch = state->regs;
	machine->depth = machine->next_op = 0;
	machine->cfa = UNWIND_LOST;
	machine->failure = machine->end = UNWIND_GOES_ON;
	machine->has_moved = false;
}

UNWIND_INLINE __u64 *unwind_program_slot(struct unwind_machine *machine, __u64 below_top)
{
	__u64 index = machine->depth - 1 - below_top;

	UNWIND_OPAQUE(index);
	return &machine->stack[index % UNWIND_PROGRAM_DEPTH];
}

UNWIND_INLINE __u64 unwind_program_fail(struct unwind_machine *machine, enum unwind_end end)
{
	if (machine->failure == UNWIND_GOES_ON)
		machine->failure = end;
	return 0;
}

/* `a` is no zero for a division. BPF has no signed division before Linux 6.6. */
UNWIND_INLINE __u64 unwind_program_combine(__u32 code, __u64 b, __u64 a)
{
	const __u64 a_sign = (__u64)((__s64)a >> 63), b_sign = (__u64)((__s64)b >> 63);

	switch (code) {
	case UNWIND_OP_ADD:
		return b + a;
	case UNWIND_OP_MULTIPLY:
		return b * a;
	case UNWIND_OP_DIVIDE:
		return (((b ^ b_sign) - b_sign) / ((a ^ a_sign) - a_sign) ^ a_sign ^ b_sign) -
		       (a_sign ^ b_sign);
	case UNWIND_OP_MODULO:
		return b % a;
	case UNWIND_OP_AND:
		return b & a;
	case UNWIND_OP_OR:
		return b | a;
	case UNWIND_OP_XOR:
		return b ^ a;
	case UNWIND_OP_SHIFT_LEFT:
		return a < 64 ? b << a : 0;
	case UNWIND_OP_SHIFT_RIGHT:
		return a < 64 ? b >> a : 0;
	case UNWIND_OP_SHIFT_SIGNED:
		return a < 64 ? (__u64)((__s64)b >> a) : b_sign;
	case UNWIND_OP_LESS:
		return (__s64)b < (__s64)a;
	default:
		return b == a;
	}
}

/* The CFA, or a register among `regs`. */
UNWIND_INLINE __u64 *unwind_program_reg(struct unwind_machine *machine, struct user_regs *regs,
					__u64 reg)
{
	UNWIND_OPAQUE(reg);
	if (reg >= ARCH_REG_COUNT)
		return &machine->cfa;
	UNWIND_OPAQUE(reg);
	return &regs->r[reg];
}

/* A register that cannot be worked out is lost. The step fails only if it needs that one. */
UNWIND_INLINE void unwind_program_set(struct unwind_machine *machine, struct unwind_state *state,
				      __u64 reg, __u64 value)
{
	__u64 *target = unwind_program_reg(machine, &state->scratch, reg);

	if (machine->failure != UNWIND_GOES_ON) {
		value = UNWIND_LOST;
		if ((reg >= ARCH_REG_IP || reg == ARCH_REG_SP) && machine->end == UNWIND_GOES_ON)
			machine->end = machine->failure;
	} else if (reg != UNWIND_REG_CFA && value != *target) {
		machine->has_moved = true;
	}
	*target = value;
	machine->depth = 0;
	machine->failure = UNWIND_GOES_ON;
}

/* The value that an operation gives. `a` is the last one that it took. */
UNWIND_INLINE __u64 unwind_program_give(struct unwind_machine *machine, struct unwind_state *state,
					struct unwind_memory *memory, struct unwind_op op, __u64 a)
{
	const __u64 operand = (__u64)op.operand;
	__u64 value = 0;

	switch (op.code) {
	case UNWIND_OP_LOAD:
		if (machine->failure != UNWIND_GOES_ON ||
		    !unwind_read_word(memory, a + operand, &value))
			return unwind_program_fail(machine, UNWIND_UNREADABLE);
		return value;
	case UNWIND_OP_SHIFT_IN:
		return a << 32 | (__u32)operand;
	case UNWIND_OP_CONSTANT:
		return operand;
	case UNWIND_OP_REG:
		value = *unwind_program_reg(machine, &state->regs, op.reg);
		if (ARCH_LINK_REG != RULE_NO_REG && op.reg == ARCH_REG_SP && state->is_sp_loose)
			value = UNWIND_LOST;
		return value == UNWIND_LOST ? unwind_program_fail(machine, UNWIND_BAD_RULE)
					    : value + operand;
	case UNWIND_OP_ADDRESS:
		return unwind_address(state);
	case UNWIND_OP_PICK:
		return *unwind_program_slot(machine, operand);
	default:
		value = *unwind_program_slot(machine, 0);
		machine->depth--;
		if (!a && (op.code == UNWIND_OP_DIVIDE || op.code == UNWIND_OP_MODULO))
			return unwind_program_fail(machine, UNWIND_BAD_RULE);
		return unwind_program_combine(op.code, value, a);
	}
}

/* How many values an operation needs on the stack. */
UNWIND_INLINE __u64 unwind_program_needs(struct unwind_op op)
{
	if (op.code == UNWIND_OP_POKE || op.code == UNWIND_OP_PICK)
		return (__u64)op.operand + 1 + (op.code == UNWIND_OP_POKE);
	return (op.code < UNWIND_OP_LOAD) + (op.code < UNWIND_OP_CONSTANT);
}

/* Runs one operation. After a failure no jump is taken, so the next UNWIND_OP_SET is reached. */
UNWIND_INLINE void unwind_program_run(struct unwind_machine *machine, struct unwind_state *state,
				      struct unwind_memory *memory, struct unwind_op op)
{
	__u64 a = *unwind_program_slot(machine, 0);

	if (machine->depth < unwind_program_needs(op) || machine->depth >= UNWIND_PROGRAM_DEPTH)
		unwind_program_fail(machine, UNWIND_BAD_RULE);
	machine->next_op++;
	machine->depth -= op.code < UNWIND_OP_CONSTANT;
	if (op.code == UNWIND_OP_SET) {
		unwind_program_set(machine, state, op.reg, state->word_bytes == 4 ? (__u32)a : a);
	} else if (op.code == UNWIND_OP_POKE) {
		*unwind_program_slot(machine, (__u64)op.operand) = a;
	} else if (op.code == UNWIND_OP_JUMP_IF) {
		if (a && machine->failure == UNWIND_GOES_ON)
			machine->next_op += (__u32)op.operand;
	} else {
		a = unwind_program_give(machine, state, memory, op, a);
		machine->depth++;
		*unwind_program_slot(machine, 0) = a;
	}
}

/*
 * Moves `state` to the caller, or leaves it where it was. The stack pointer may stay the same: a
 * language such as Haskell keeps its frames on a stack that another register points to.
 */
UNWIND_INLINE enum unwind_end unwind_program_end(const struct unwind_machine *machine,
						 struct unwind_state *state,
						 const struct unwind_rule *rule)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP], next_sp = state->scratch.r[ARCH_REG_SP];

	if (machine->end != UNWIND_GOES_ON)
		return machine->end;
	if (machine->next_op != (__u32)rule->op_count)
		return UNWIND_BAD_RULE;
	if (!machine->has_moved ||
	    (next_sp != sp && !unwind_may_move(state, next_sp, RULE_SWITCHES_STACK)))
		return UNWIND_BAD_FRAME;
	unwind_move(state, state->scratch.r[ARCH_REG_IP], next_sp, rule->flags);
	state->scratch.r[ARCH_REG_IP] = state->regs.r[ARCH_REG_IP];
	state->regs = state->scratch;
	state->has_all_regs = true;
	return UNWIND_GOES_ON;
}
