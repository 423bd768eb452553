#include "unwind/rules/symbols.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
	const char *path_pattern;
	const char *symbol_start; /* the types of its parameters differ between releases */
} libraries[] = {
	{ "*/_greenlet.*", "_ZN8greenlet12UserGreenlet15inner_bootstrapE" },
};

uint64_t function_symbol_start(const struct elf_file *file, uint64_t elf_vaddr)
{
	static const char *const tables[] = { ".dynsym", ".symtab" };

	for (size_t i = 0; i < ARRAY_SIZE(tables) && elf_file_word_bytes(file) == 8; i++) {
		struct cursor symbols = elf_file_section_bytes(file, tables[i]);
		Elf64_Sym symbol;

		while (cursor_left(&symbols) >= sizeof(symbol)) {
			cursor_read(&symbols, &symbol, sizeof(symbol));
			if (elf_vaddr - symbol.st_value < symbol.st_size &&
			    ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
				return symbol.st_value;
		}
	}
	return 0;
}

/* The largest, since a compiler may split small parts off under the same name. */
static struct root_function search(struct cursor symbols, struct cursor strings, const char *start)
{
	struct root_function found = { 0 };
	Elf64_Sym symbol;

	while (cursor_left(&symbols) >= sizeof(symbol)) {
		struct cursor name;
		const void *bytes;

		cursor_read(&symbols, &symbol, sizeof(symbol));
		name = cursor_at(strings, symbol.st_name);
		bytes = cursor_bytes(&name, strlen(start));
		if (bytes && !memcmp(bytes, start, strlen(start)) &&
		    symbol.st_size > found.end - found.start)
			found = (struct root_function){ symbol.st_value,
							symbol.st_value + symbol.st_size };
	}
	return found;
}

struct root_function root_function_find(const struct elf_file *file, const char *path)
{
	struct root_function found = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(libraries) && !found.end; i++) {
		if (elf_file_word_bytes(file) != 8 || fnmatch(libraries[i].path_pattern, path, 0))
			continue;
		found = search(elf_file_section_bytes(file, ".dynsym"),
			       elf_file_section_bytes(file, ".dynstr"), libraries[i].symbol_start);
		if (!found.end)
			found = search(elf_file_section_bytes(file, ".symtab"),
				       elf_file_section_bytes(file, ".strtab"),
				       libraries[i].symbol_start);
	}
	return found;
}
