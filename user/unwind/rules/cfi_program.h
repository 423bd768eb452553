/*
 * Translates a row of an unwind table into a program for walk/unwind_program.h.
 *
 * DWARF's operations have operands of varying size, and many differ only in detail. Each becomes a
 * few of the machine's, which are alike in size and so few that BPF's verifier is soon done.
 */
#pragma once

#include "unwind/rules/cfi_row.h"

/*
 * False if the CFA, the return address or the stack pointer has an expression that is damaged, or
 * that call frame information may not hold. Any other register with such a one is lost.
 * `*used_address` is set if the program holds only at `elf_vaddr`.
 */
bool cfi_program_make(struct cfi_program *program, const struct cfi_row *row,
		      struct cfi_function function, uint64_t elf_vaddr, bool *used_address);
