/*
 * The entries of a .symtab or .dynsym, and of relocation sections, for 32 and 64 bits. They are
 * read through cursors straight from the mapped file, so a large table costs no memory, and a file
 * without section headers can still be read. symtab.h sorts them by address.
 */
#pragma once

#include "object/elf_file.h"

struct symbol_section {
	struct cursor entries, names;
	uint32_t count;
	bool is_64;
};

/* The first of a type. A file without section headers has its SHT_DYNSYM found by PT_DYNAMIC. */
bool symbol_section_find(const struct elf_file *file, uint32_t type,
			 struct symbol_section *section);

/* Zeros for an entry that is not there. */
GElf_Sym symbol_section_get(const struct symbol_section *section, uint32_t index);

/* "" if it is malformed. It may end in "@VERSION". */
const char *symbol_section_name(const struct symbol_section *section, const GElf_Sym *symbol);

/* The value of a DT_* entry of PT_DYNAMIC, or 0. */
uint64_t dynamic_value(const struct elf_file *file, uint64_t tag);

struct relocation {
	uint64_t offset, addend;
	uint32_t symbol, type;
};

/* Takes the next entry from the bytes of an SHT_REL or SHT_RELA section; false at their end. */
bool relocation_next(struct cursor *entries, size_t word, bool has_addend,
		     struct relocation *relocation);

/* A section's bytes as they lie in the file. Failed if it has none. */
static inline struct cursor section_contents(const struct elf_file *file, const GElf_Shdr *header)
{
	struct cursor rest = cursor_at(file->bytes, header->sh_offset);

	rest.failed |= header->sh_type == SHT_NOBITS;
	return cursor_take(&rest, header->sh_size);
}
