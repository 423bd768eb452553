/*
 * The index from an address to a code symbol, over all symbol tables of one build. Add each table,
 * sort once, then look up. An entry only points into its table, and names stay in the files, so it
 * costs 16 bytes a symbol. Zeroed is empty.
 */
#pragma once

#include "base/container/buf.h"
#include "symbols/elf/layout.h"
#include "symbols/elf/symbol_section.h"

#define SYMTAB_SECTIONS_MAX 4
#define SYMTAB_ALIASES_MAX 256 /* compared for one address */

struct symtab_entry {
	uint64_t start; /* ELF address */
	uint32_t size;
	uint32_t section : 2, index : 30; /* which of `sections`, and which of its symbols */
};

struct symtab {
	struct symbol_section sections[SYMTAB_SECTIONS_MAX];
	uint32_t section_count;
	VEC(struct symtab_entry) entries;
};

/*
 * Adds the file's SHT_SYMTAB or SHT_DYNSYM, with `bias` added to each address. The file must
 * outlive the table. 0, -ENOENT or -ENOMEM.
 */
int symtab_add(struct symtab *table, const struct elf_file *file, uint32_t type, uint64_t bias);

/* Call it after the last addition. 0 or -ENOMEM. */
int symtab_sort(struct symtab *table);
void symtab_free(struct symtab *table);

/* The innermost symbol whose size covers the address, by its most public alias; or NULL. */
const struct symtab_entry *symtab_covering(const struct symtab *table, uint64_t elf_vaddr);

/* The nearest symbol at or before the address if that has no size, and where the next starts. */
const struct symtab_entry *symtab_label(const struct symtab *table, uint64_t elf_vaddr,
					uint64_t *next_vaddr);

/* Appends the name, without its version. */
void symtab_name(const struct symtab *table, const struct symtab_entry *entry, struct buf *out);

/* One of the names that some code has. */
struct symtab_alias {
	const char *name;
	size_t len; /* without its version */
	bool is_label, is_local, is_old_version, is_weak;
};

/* Lists the functions that have just the bounds of `entry`, most public first, and counts them. */
size_t symtab_aliases(const struct symtab *table, const struct symtab_entry *entry,
		      struct symtab_alias aliases[SYMTAB_ALIASES_MAX]);
