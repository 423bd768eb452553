/* All that names an ELF file's addresses: our readers, and our use of libelf, libdw and liblzma. */
#include "elf_mutator.h"
#include "symbols/elf/find/contents.h"
#include "symbols/elf/layout.h"
#include "symbols/elf/symbols.h"
#include "symbols/kernel/image.h"

#define LOOKUPS_PER_RANGE 8
#define RANGES_MAX 4

static void look_around(struct elf_symbols *symbols, struct code_range range)
{
	for (uint64_t i = 0; i < LOOKUPS_PER_RANGE; i++) {
		uint64_t elf_vaddr =
			range.start + (range.end - range.start) * i / LOOKUPS_PER_RANGE;
		struct symbol symbol;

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
	struct elf_parts parts = { .binary = fuzz_elf(data, size) };
	uint64_t elf_vaddr, bytes;
	struct build_id id;
	uint32_t crc;

	if (!parts.binary)
		return 0;
	contents_has_code(parts.binary);
	contents_names_level(parts.binary);
	contents_debug_link(parts.binary, &crc);
	if (contents_shared_link(parts.binary, &id))
		parts.shared = fuzz_elf(data, size);
	layout_read(parts.binary, &layout);
	if (elf_symbols_new(&parts, &symbols))
		return 0;
	elf_symbols_limit_dwarf(symbols, 0);
	for (size_t i = 0; i < MIN(layout.code.len, RANGES_MAX); i++)
		look_around(symbols, layout.code.items[i]);
	elf_symbols_rest(symbols);
	elf_symbols_find(symbols, "hot", &elf_vaddr, &bytes);
	if (elf_symbols_parts(symbols)->binary->header.e_type == ET_REL)
		kernel_image_identify(fuzz_file("a.ko", cursor_over(data, size)),
				      &(struct kernel_module){ 0 }, NULL);
	return 0;
}
