/*
 * Unwind rules from DWARF's call frame information (CFI), as in .eh_frame and .debug_frame.
 *
 * A function's entry (FDE) is a small program that says, address by address, where the caller's
 * registers lie. This runs it up to one address and reduces the result to a rule. libdw can do that
 * too, but keeps every FDE that it has seen, and needs section headers or an .eh_frame_hdr.
 */
#pragma once

#include "object/fde_table.h"
#include "unwind/rules/cfi_row.h"

#define CFI_REMEMBERED_MAX 16
#define CFI_PROGRAM_BYTES_MAX MIB

/* Zeroed is ready. It goes on from where it was if the next address lies further on in one FDE. */
struct cfi_run {
	struct fde fde;
	struct cursor rest;
	uint64_t row_start, row_end;
	struct cfi_row row, initial, remembered[CFI_REMEMBERED_MAX];
	size_t remembered_count;
	struct cfi_program program; /* of the last rule, if that was a RULE_PROGRAM */
};

/* `fde` covers the address. Gives RULE_DAMAGED for instructions that make no sense. */
struct rule_span cfi_rule_at(struct cfi_run *run, const struct fde *fde, uint64_t elf_vaddr);
