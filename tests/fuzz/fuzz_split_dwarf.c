/* Split DWARF: a program, and the .dwo or .dwp that lies beside it. */
#include "fuzz.h"
#include "symbols/elf/symbols.h"

#define LOOKUPS 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
	struct elf_parts parts with_cleanup(elf_parts_close) = { 0 };
	struct cursor input = cursor_over(data, size);
	const struct cursor program = fuzz_next_part(&input);
	const char *path = fuzz_file("app.dwp", fuzz_next_part(&input));
	auto_free char *program_path = strndup(path, strlen(path) - strlen(".dwp"));
	GElf_Shdr text;

	parts.binary = fuzz_elf(program.data, program.size);
	if (!parts.binary || !elf_file_section(parts.binary, ".text", &text))
		return 0;
	parts.split = split_files_new(&(struct symbol_sources){ 0 }, NULL, program_path, NULL);
	if (elf_symbols_new(&parts, &symbols))
		return 0;
	for (uint64_t i = 0; i < LOOKUPS; i++) {
		struct symbol symbol;

		if (elf_symbols_lookup(symbols, text.sh_addr + text.sh_size * i / LOOKUPS,
				       ELF_LINES, &symbol))
			continue;
		for (size_t j = 0; j < symbol.frame_count; j++)
			FUZZ_CHECK(strlen(symbol.frames[j].name));
	}
	return 0;
}
