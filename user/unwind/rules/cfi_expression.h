/*
 * Reduces a DWARF expression in the call frame information to the form that a rule can hold.
 *
 * Nearly all that compilers and assembly writers use are sums of registers and constants, with at
 * most one load. Those are evaluated once, symbolically. Any other needs a program (cfi_program.h).
 */
#pragma once

#include "base/io/cursor.h"

/* `reg + 8 * index_reg + offset`; or if `is_stored`, the word at that address plus `addend`. */
struct cfi_value {
	uint8_t reg, index_reg; /* RULE_NO_REG for none */
	bool is_stored;
	uint64_t offset, addend;
};

/* If the next operation pushes a constant, this reads it. */
bool cfi_expression_constant(struct cursor *expression, uint64_t *number);

/*
 * False if it has no such form. An expression for PLT entries asks for the low bits of the
 * instruction pointer: `elf_vaddr` stands in, and `*used_address` is set.
 */
bool cfi_expression_reduce(struct cursor expression, uint8_t word_bytes, uint64_t elf_vaddr,
			   struct cfi_value *value, bool *used_address);
