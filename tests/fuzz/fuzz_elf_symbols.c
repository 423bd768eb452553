/* All that names an ELF file's addresses: our readers, and our use of libelf, libdw and liblzma. */
#include "fuzz.h"
#include "symbols/elf/contents.h"
#include "symbols/elf/layout.h"
#include "symbols/elf/symbols.h"

#define LOOKUPS_PER_RANGE 24
#define RANGES_MAX 8

static void look_around(struct elf_symbols *symbols, struct code_range range)
{
	for (uint64_t i = 0; i < LOOKUPS_PER_RANGE; i++) {
		uint64_t elf_vaddr =
			range.start + (range.end - range.start) / LOOKUPS_PER_RANGE * i;
		struct elf_symbol symbol;

		if (elf_symbols_lookup(symbols, elf_vaddr, ELF_LINES, &symbol))
			continue;
		FUZZ_CHECK(symbol.frame_count && strlen(symbol.name));
		for (size_t j = 0; j < symbol.frame_count; j++)
			FUZZ_CHECK(strlen(symbol.frames[j].name) +
				   strlen(symbol.frames[j].file ?: ""));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_symbols *symbols with_cleanup(elf_symbols_freep) = NULL;
	struct layout layout with_cleanup(layout_free) = { 0 };
	auto_close int fd = fuzz_fd(data, size);
	struct elf_parts parts = { 0 };
	uint64_t elf_vaddr, bytes;
	struct build_id id;
	uint32_t crc;

	if (elf_file_open(fd, &parts.binary))
		return 0;
	contents_has_code(parts.binary);
	contents_names_level(parts.binary);
	contents_debug_link(parts.binary, &crc);
	if (contents_shared_link(parts.binary, &id))
		elf_file_open(fd, &parts.shared);
	layout_read(parts.binary, &layout);
	if (elf_symbols_new(&parts, &symbols))
		return 0;
	elf_symbols_limit_dwarf(symbols, 0);
	for (size_t i = 0; i < MIN(layout.code.len, RANGES_MAX); i++)
		look_around(symbols, layout.code.items[i]);
	elf_symbols_rest(symbols);
	elf_symbols_find(symbols, "hot", &elf_vaddr, &bytes);
	return 0;
}
