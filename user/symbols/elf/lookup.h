/*
 * The inside of a `struct elf_symbols`, for symbols.c and lookup.c alone. The first manages its
 * life; the second reads the tables, and asks them for a name in the order of docs/symbols.md.
 */
#pragma once

#include "object/fde_table.h"
#include "object/go_table.h"
#include "symbols/dwarf/reader.h"
#include "symbols/elf/plt.h"
#include "symbols/elf/sharing.h"

struct elf_symbols {
	struct namer namer;
	enum elf_detail namer_detail;

	struct elf_parts parts;
	struct layout layout; /* of the debug file, if there is one */
	uint64_t bias;	      /* from the debug file's addresses to the binary's */
	struct go_table go;
	bool is_go;

	/* Each of these is read when it is first needed. */
	struct symtab symtab;
	struct elf_file *mini_debug;
	bool has_read_symtab, is_stripped, linker_can_fold;
	struct sharing sharing;
	plt_stub_vec stubs;
	struct code_range unread_stubs;
	struct fde_table *fdes;
	struct dwarf_reader *dwarf;
	int dwarf_status;
	size_t dwarf_max_bytes;
	const char *spill_dir;

	/* The answer that is being made. */
	struct buf name;
	bool is_shared;
	symbol_frame_vec frames;
};

/* Fills `symtab` unless that was done. 0 or -ENOMEM. */
int lookup_read_symtab(struct elf_symbols *symbols);

/* Fills `frames`, and the symbol's bounds and `dwarf_cause`. 0, -ENOENT or -ENOMEM. */
int lookup_address(struct elf_symbols *symbols, uint64_t elf_vaddr, enum elf_detail detail,
		   struct symbol *symbol);
