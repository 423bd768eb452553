/*
 * Reduces a DWARF expression in the call frame information to the form that a rule can hold.
 *
 * BPF cannot run expressions, and needs none: those that compilers and assembly writers use are
 * sums of registers and constants, with at most one load. So each is evaluated once, symbolically.
 */
#pragma once

#include "base/io/cursor.h"

/* `reg + 8 * index_reg + offset`; or if `is_stored`, the word at that address plus `addend`. */
struct cfi_value {
	uint8_t reg, index_reg; /* RULE_NO_REG for none */
	bool is_stored;
	uint64_t offset, addend;
};

/*
 * False if it has no such form. An expression for PLT entries asks for the low bits of the
 * instruction pointer: `elf_vaddr` stands in, and `*used_address` is set.
 */
bool cfi_expression_reduce(struct cursor expression, uint8_t word_bytes, uint64_t elf_vaddr,
			   struct cfi_value *value, bool *used_address);
