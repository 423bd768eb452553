/*
 * Unwind rules from .sframe, the small table that the GNU assembler writes beside or instead of
 * .eh_frame. Versions 1 to 3 are read, in place.
 *
 * It lists functions, and for each the rows that give its CFA, return address and frame pointer.
 * It says nothing of the other registers, so a step by it loses them, and DWARF is asked first.
 */
#pragma once

#include "object/elf_file.h"
#include "unwind/rules/cfi_row.h"

/* Functions that the linker has not sorted are searched one by one, up to this many. */
#define SFRAME_UNSORTED_MAX 65536

/* A zeroed one covers no address. */
struct sframe_table {
	struct cursor functions, rows;
	uint64_t elf_vaddr, functions_vaddr; /* of the section, and of its list of functions */
	/* Of .plt.got, for which GNU ld 2.45 and 2.46 write a frame that is 8 bytes too large. */
	uint64_t misdescribed_vaddr;
	uint32_t function_count;
	uint8_t version, flags;
	int8_t fp_offset, return_offset; /* from the CFA, if the same in all frames; else 0 */
};

/* Leaves the table empty if the file has none that can be read. `file` must outlive it. */
void sframe_table_open(const struct elf_file *file, struct sframe_table *table);

/* False if no function covers the address. `program` is as for cfi_row_rule(). */
bool sframe_rule_at(const struct sframe_table *table, uint64_t elf_vaddr, struct rule_span *span,
		    struct cfi_program *program);
