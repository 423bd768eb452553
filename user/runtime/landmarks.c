#include "runtime/landmarks.h"

#include <string.h>

/* The index of the name that the cursor stands at, or `count`. */
static size_t match_name(struct cursor strings, const char *const *names, size_t count)
{
	/* Measuring a name could take as long as the table, so each is compared in place. */
	const size_t left = cursor_left(&strings);
	const char *name = cursor_bytes(&strings, left);

	for (size_t i = 0; name && i < count; i++) {
		const size_t size = strlen(names[i]) + 1;

		if (size <= left && !memcmp(name, names[i], size))
			return i;
	}
	return count;
}

static bool search_table(struct cursor symbols, struct cursor strings, const char *const *names,
			 size_t count, Elf64_Sym *found)
{
	struct cursor search = strings;
	Elf64_Sym symbol;

	memset(found, 0, count * sizeof(*found));
	if (!cursor_find(&search, names[0], strlen(names[0])))
		return false;
	while (cursor_left(&symbols) >= sizeof(symbol)) {
		size_t index;

		cursor_read(&symbols, &symbol, sizeof(symbol));
		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		index = match_name(cursor_at(strings, symbol.st_name), names, count);
		if (index < count)
			found[index] = symbol;
	}
	return found[0].st_value;
}

bool landmarks_find(const struct elf_file *file, const char *const *names, size_t count,
		    bool or_full_table, Elf64_Sym *found)
{
	if (elf_file_word_bytes(file) != 8)
		return false;
	return search_table(elf_file_section_bytes(file, ".dynsym"),
			    elf_file_section_bytes(file, ".dynstr"), names, count, found) ||
	       (or_full_table &&
		search_table(elf_file_section_bytes(file, ".symtab"),
			     elf_file_section_bytes(file, ".strtab"), names, count, found));
}
