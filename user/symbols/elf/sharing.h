/*
 * Code that several functions share. Linkers and compilers fold functions whose instructions are
 * identical into one copy, and a sample in it cannot tell which was called. So such code gets one
 * name that says so, and no lines or inlined calls, since those would be of just one of them.
 *
 * Aliases, such as `write` and `__write`, also have one address, but are one function. DWARF tells
 * the two cases apart (dwarf/definitions.h); without it, the linker and the names do.
 */
#pragma once

#include "symbols/elf/symtab.h"

/* Whether the source defines a symbol's function: 1, 0, -ENOENT if that is unknown, or -ENOMEM. */
typedef int sharing_ask_fn(void *ctx, const char *symbol, uint64_t start);

/* The answer for the last function, since its addresses come in a row. Zeroed is empty. */
struct sharing {
	const struct symtab_entry *entry;
	struct buf name; /* empty unless it is shared */
};

/* Whether the file's linker can fold code: gold, lld and mold can. The file may be NULL. */
bool sharing_linker_can_fold(const struct elf_file *file);

/* Sets `sharing` for the code of `entry`. 0 or -ENOMEM. */
int sharing_find(struct sharing *sharing, const struct symtab *table,
		 const struct symtab_entry *entry, bool linker_can_fold, sharing_ask_fn *ask,
		 void *ctx);
