/*
 * The operations of a RULE_PROGRAM. unwind/rules/cfi_program.h makes them from DWARF's, and the
 * stack machine of unwind_program.h runs them.
 */
#pragma once

#include "wire/arch.h"

#define UNWIND_PROGRAM_OPS_MAX 512

/* `a` is the top of the stack, and `b` the value under it. */
enum unwind_op_code {
	/* These take two values, and give one. */
	UNWIND_OP_ADD,
	UNWIND_OP_MULTIPLY,
	UNWIND_OP_DIVIDE, /* b / a, signed */
	UNWIND_OP_MODULO, /* b % a, unsigned */
	UNWIND_OP_AND,
	UNWIND_OP_OR,
	UNWIND_OP_XOR,
	UNWIND_OP_SHIFT_LEFT,
	UNWIND_OP_SHIFT_RIGHT,
	UNWIND_OP_SHIFT_SIGNED,
	UNWIND_OP_LESS, /* b < a, signed */
	UNWIND_OP_EQUAL,
	/* These take one, and give one. */
	UNWIND_OP_LOAD,	    /* the word at `a + operand` */
	UNWIND_OP_SHIFT_IN, /* `a` as the high half, and the operand as the low one */
	/* These take one. */
	UNWIND_OP_POKE,	   /* overwrites the value that then lies `operand` below the top */
	UNWIND_OP_JUMP_IF, /* skips `operand` operations if `a` is not zero */
	UNWIND_OP_SET,	   /* the caller's `reg`, or the CFA; then it empties the stack */
	/* These give one. */
	UNWIND_OP_CONSTANT,
	UNWIND_OP_REG,	   /* `reg + operand` */
	UNWIND_OP_ADDRESS, /* unwind_address() */
	UNWIND_OP_PICK,	   /* the value that lies `operand` below the top */
};

/* In the place of a register: the canonical frame address. */
#define UNWIND_REG_CFA ARCH_REG_COUNT

struct unwind_op {
	__u16 code, reg;
	__s32 operand;
};
