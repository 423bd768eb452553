/*
 * One unit's line table: the source file and line of each address.
 *
 * libdw is not used for it. It refuses the padding that incremental compilers such as Zig's leave
 * in a table, and it merges all sequences, so the rows of a function that the linker discarded or
 * folded land among those of real code. Here such a sequence is left out whole.
 */
#pragma once

#include "symbols/elf/layout.h"

/* Each byte of a table can be a row. */
#define DWARF_LINE_TABLE_BYTES_MAX (16 * MIB)

struct dwarf_source_file {
	const char *dir; /* NULL for the one where the compiler ran */
	const char *name;
};

/* Zeroed is empty. Its strings lie in the file that it was read from. */
struct dwarf_lines {
	VEC(struct line_row) rows; /* sorted */
	VEC(struct dwarf_source_file) files;
};

/* Reads the table at an offset of the file's .debug_line. 0, -EINVAL or -ENOMEM. */
int dwarf_lines_read(const struct elf_file *file, uint64_t table_off, const struct layout *layout,
		     struct dwarf_lines *lines);
void dwarf_lines_free(struct dwarf_lines *lines);

/* False if no row covers the address. */
bool dwarf_lines_find(const struct dwarf_lines *lines, uint64_t elf_vaddr, uint64_t *file_number,
		      uint32_t *line);

/* A file by the number that rows and inlined calls give it, or NULL. */
const struct dwarf_source_file *dwarf_lines_file(const struct dwarf_lines *lines, uint64_t number);

size_t dwarf_lines_bytes(const struct dwarf_lines *lines);
