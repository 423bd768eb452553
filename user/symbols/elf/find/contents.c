#include "symbols/elf/find/contents.h"

#include <zlib.h>

#include "symbols/dwarf/image.h"
#include "symbols/elf/symbol_section.h"

#define CRC_BYTES_MAX (4 * GIB)
#define CRC_STEP_BYTES (4 * MIB)

enum names_level contents_names_level(const struct elf_file *file)
{
	struct symbol_section symbols;

	if (dwarf_is_present(file))
		return NAMES_DWARF;
	return file && symbol_section_find(file, SHT_SYMTAB, &symbols) ? NAMES_SYMBOLS
								       : NAMES_STRIPPED;
}

bool contents_has_code(const struct elf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			return header.sh_type != SHT_NOBITS;
	return elf_file_segment(file, PT_LOAD);
}

const char *contents_debug_link(const struct elf_file *file, uint32_t *crc)
{
	struct cursor link = elf_file_section_bytes(file, ".gnu_debuglink");
	const char *name = cursor_str(&link);

	cursor_seek(&link, ALIGN_UP(link.pos, 4));
	*crc = cursor_u32(&link);
	return link.failed || !*name || strchr(name, '/') ? NULL : name;
}

bool contents_crc_is(const struct elf_file *file, uint32_t crc)
{
	struct cursor rest = file->bytes;
	uLong sum = 0;

	if (rest.size > CRC_BYTES_MAX)
		return false;
	for (size_t step; (step = MIN(cursor_left(&rest), CRC_STEP_BYTES));) {
		sum = crc32_z(sum, cursor_bytes(&rest, step), step);
		elf_file_release_pages(file);
	}
	return sum == crc;
}

const char *contents_shared_link(const struct elf_file *file, struct build_id *id)
{
	struct cursor link = elf_file_section_bytes(file, ".gnu_debugaltlink");
	const char *path = cursor_str(&link);
	size_t size = cursor_left(&link);

	if (!size || size > BUILD_ID_MAX_BYTES)
		return elf_file_supplement(file, false, id);
	*id = (struct build_id){ .size = (uint8_t)size };
	cursor_read(&link, id->bytes, size);
	return path;
}
