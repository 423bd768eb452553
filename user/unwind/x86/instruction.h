/*
 * Splits one instruction of x86-64 into its parts. Capstone does far more, but takes milliseconds
 * to load, and the static build lacks it.
 */
#pragma once

#include "base/io/cursor.h"

/* As instructions number them. */
enum x86_reg {
	X86_RAX = 0,
	X86_RCX = 1,
	X86_RDX = 2,
	X86_RBX = 3,
	X86_RSP = 4,
	X86_RBP = 5,
	X86_R11 = 11,
	X86_RIP = 16,
	X86_NO_REG,
};

#define X86_TWO_BYTE 0x0f00 /* added to an opcode that follows 0x0f */
#define X86_VECTOR 0xffff   /* any with a longer escape, or a VEX or EVEX prefix, but vmovq */

struct x86_instruction {
	uint16_t opcode;
	bool is_wide;	    /* it has REX.W */
	uint8_t opcode_reg; /* in the opcode's low bits */
	uint8_t reg;	    /* ModRM's field: a register, or in its low bits more of the opcode */
	uint8_t rm;	    /* the other operand if it is a register, else X86_NO_REG */
	uint8_t base;	    /* of a memory operand that has no index, else X86_NO_REG */
	int64_t displacement, immediate;
};

/* Moves `code` past it. False if the bytes are no instruction. */
bool x86_instruction_read(struct cursor *code, struct x86_instruction *instruction);
