/*
 * A row of an unwind table: where the caller's registers are, at one stretch of a function's code.
 *
 * DWARF (cfi.h) and SFrame (sframe_rules.h) both give rows. cfi_row_rule() reduces one to a rule.
 * Nearly all fit its fields; any other becomes a RULE_PROGRAM (cfi_program.h).
 */
#pragma once

#include "base/io/cursor.h"
#include "unwind/rules/rule.h"
#include "walk/unwind_op.h"

enum cfi_place {
	CFI_UNSPECIFIED, /* the stack pointer is then the CFA, and any other register the same */
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_IS, /* `base + offset` */
	CFI_AT, /* the word at that address */
	CFI_IS_EXPRESSION,
	CFI_AT_EXPRESSION,
};

struct cfi_column {
	uint8_t place; /* enum cfi_place */
	uint8_t base;  /* a register, UNWIND_REG_CFA, or RULE_NO_REG for an unknown one */
	uint32_t expression_bytes; /* CFI_PROGRAM_BYTES_MAX bounds them */
	int64_t offset;
	const void *expression; /* in DWARF's encoding */
};

struct cfi_row {
	struct cfi_column cfa; /* the canonical frame address */
	struct cfi_column columns[ARCH_REG_COUNT];
};

/* What all rows of a function share. */
struct cfi_function {
	uint8_t return_reg; /* the column of the return address */
	uint8_t word_bytes;
	bool is_signal_frame;
};

struct cfi_program {
	size_t count;	 /* above UNWIND_PROGRAM_OPS_MAX if the operations did not fit */
	bool is_guessed; /* it rests on a value that no sample holds */
	struct unwind_op ops[UNWIND_PROGRAM_OPS_MAX];
};

static inline struct cursor cfi_column_expression(const struct cfi_column *column)
{
	return cursor_over(column->expression, column->expression_bytes);
}

/*
 * The rule at `elf_vaddr`, for a row that holds up to `end`. The operations of a RULE_PROGRAM are
 * left in `program`. It gives RULE_DAMAGED for a row that makes no sense.
 */
struct rule_span cfi_row_rule(const struct cfi_row *row, struct cfi_function function,
			      uint64_t elf_vaddr, uint64_t end, struct cfi_program *program);
