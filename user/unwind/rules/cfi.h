/*
 * Unwind rules from DWARF's call frame information (CFI), as in .eh_frame and .debug_frame.
 *
 * A function's entry (FDE) is a small program that says, address by address, where the caller's
 * registers lie. This runs it up to one address and reduces the result to a rule. libdw can do that
 * too, but keeps every FDE that it has seen, and needs section headers or an .eh_frame_hdr.
 */
#pragma once

#include "object/fde_table.h"
#include "unwind/rules/rule.h"

#define CFI_REMEMBERED_MAX 8
#define CFI_PROGRAM_BYTES_MAX MIB

enum cfi_place {
	CFI_SAME,
	CFI_UNDEFINED,
	CFI_AT_CFA,
	CFI_AT_FP,
	CFI_IN_REG, /* the one in `offset` */
	CFI_ELSEWHERE,
};

struct cfi_column {
	enum cfi_place place;
	int32_t offset;
};

struct cfi_row {
	uint8_t cfa_reg;
	int64_t cfa_offset;
	struct cursor cfa_expression; /* used if it has data */
	struct cfi_column columns[ARCH_REG_COUNT];
};

/* Zeroed is ready. It goes on from where it was if the next address lies further on in one FDE. */
struct cfi_run {
	struct fde fde;
	struct cursor rest;
	uint64_t row_start, row_end;
	struct cfi_row row, initial, remembered[CFI_REMEMBERED_MAX];
	size_t remembered_count;
};

/* `fde` covers the address. Gives RULE_DAMAGED for what a rule cannot express. */
struct rule_span cfi_rule_at(struct cfi_run *run, const struct fde *fde, uint64_t elf_vaddr);
