#include "runtime/landmarks.h"

#include <string.h>

/* A name's first bytes as one word, with zeros after its end. It tells most names apart. */
static uint64_t head_of(const char *name, size_t size)
{
	uint64_t head = 0;

	memcpy(&head, name, strnlen(name, MIN(size, sizeof(head))));
	return head;
}

/* The index of the name that the cursor stands at, or `count`. */
static size_t match_name(struct cursor strings, const char *const *names, const uint64_t *heads,
			 size_t count)
{
	/* Measuring a name could take as long as the table, so each is compared in place. */
	const size_t left = cursor_left(&strings);
	const char *name = cursor_bytes(&strings, left);
	const uint64_t head = name ? head_of(name, left) : 0;

	for (size_t i = 0; name && i < count; i++) {
		if (head == heads[i] && strlen(names[i]) < left &&
		    !memcmp(name, names[i], strlen(names[i]) + 1))
			return i;
	}
	return count;
}

static Elf64_Sym read_symbol(const struct elf_file *file, struct cursor *symbols)
{
	Elf64_Sym symbol;
	Elf32_Sym narrow;

	if (elf_file_word_bytes(file) == 8) {
		cursor_read(symbols, &symbol, sizeof(symbol));
		return symbol;
	}
	cursor_read(symbols, &narrow, sizeof(narrow));
	return (Elf64_Sym){ narrow.st_name,  narrow.st_info,  narrow.st_other,
			    narrow.st_shndx, narrow.st_value, narrow.st_size };
}

static bool search_table(const struct elf_file *file, const char *table, const char *string_table,
			 const char *const *names, size_t count, Elf64_Sym *found)
{
	const struct cursor strings = elf_file_section_bytes(file, string_table);
	struct cursor symbols = elf_file_section_bytes(file, table);
	struct cursor search = strings;
	uint64_t heads[LANDMARKS_MAX];

	memset(found, 0, count * sizeof(*found));
	if (count > LANDMARKS_MAX || !cursor_find(&search, names[0], strlen(names[0])))
		return false;
	for (size_t i = 0; i < count; i++)
		heads[i] = head_of(names[i], SIZE_MAX);
	while (cursor_left(&symbols)) {
		const Elf64_Sym symbol = read_symbol(file, &symbols);
		size_t index;

		if (symbols.failed)
			break;
		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		index = match_name(cursor_at(strings, symbol.st_name), names, heads, count);
		if (index < count)
			found[index] = symbol;
	}
	return found[0].st_value;
}

bool landmarks_find_any_class(const struct elf_file *file, const char *const *names, size_t count,
			      bool or_full_table, Elf64_Sym *found)
{
	return search_table(file, ".dynsym", ".dynstr", names, count, found) ||
	       (or_full_table && search_table(file, ".symtab", ".strtab", names, count, found));
}

bool landmarks_find(const struct elf_file *file, const char *const *names, size_t count,
		    bool or_full_table, Elf64_Sym *found)
{
	return elf_file_word_bytes(file) == 8 &&
	       landmarks_find_any_class(file, names, count, or_full_table, found);
}

struct exported_variable landmarks_variable(const struct elf_file *file, const Elf64_Sym *symbol)
{
	const struct cursor symbols = elf_file_section_bytes(file, ".dynsym");
	struct cursor relocations = elf_file_section_bytes(file, ".rela.dyn");
	const uint32_t got_type =
		file->header.e_machine == EM_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;

	while (cursor_left(&relocations) >= sizeof(Elf64_Rela)) {
		Elf64_Rela relocation;
		struct cursor entry;
		Elf64_Sym target;

		cursor_read(&relocations, &relocation, sizeof(relocation));
		if (ELF64_R_TYPE(relocation.r_info) != got_type)
			continue;
		entry = cursor_at(symbols, ELF64_R_SYM(relocation.r_info) * sizeof(target));
		cursor_read(&entry, &target, sizeof(target));
		if (target.st_value == symbol->st_value)
			return (struct exported_variable){ relocation.r_offset, true };
	}
	return (struct exported_variable){ symbol->st_value, false };
}
