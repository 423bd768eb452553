#include "symbols/dwarf/dwo.h"

#include <dwarf.h>

#include "symbols/dwarf/image.h"

#define INDEX_COLUMNS_MAX 16

static const struct {
	const char *name;
	uint32_t column; /* its number in an index; 0 if all units share it */
} kinds[DWO_SECTION_COUNT] = {
	[DWO_INFO] = { ".debug_info.dwo", DW_SECT_INFO },
	[DWO_ABBREV] = { ".debug_abbrev.dwo", DW_SECT_ABBREV },
	[DWO_STR_OFFSETS] = { ".debug_str_offsets.dwo", DW_SECT_STR_OFFSETS },
	[DWO_RNGLISTS] = { ".debug_rnglists.dwo", DW_SECT_RNGLISTS },
	[DWO_STR] = { ".debug_str.dwo", 0 },
	[DWO_INDEX] = { ".debug_cu_index", 0 },
};

/* gcc's -fdebug-types-section gives each type a .debug_info.dwo of its own. */
static bool is_lone_type(struct cursor info)
{
	uint64_t size = cursor_u32(&info);

	if (size == UINT32_MAX)
		size = cursor_u64(&info);
	return size == cursor_left(&info) && cursor_u16(&info) == 5 &&
	       cursor_u8(&info) == DW_UT_split_type;
}

static int add_section(struct dwo_file *dwo, Elf_Scn *section, enum dwo_section kind)
{
	const uint64_t limit = dwarf_unpacked_bytes_max(dwo->file) - dwo->unpacked_bytes;
	auto_free void *unpacked = NULL;
	struct cursor bytes;
	const int ret = dwarf_section_read(dwo->file, section, limit, &bytes, &unpacked);

	if (ret)
		return ret;
	dwo->unpacked_bytes += unpacked ? bytes.size : 0;
	if (kind != DWO_INFO || !is_lone_type(bytes)) {
		dwo->sections.of[kind] = bytes;
		dwo->unpacked[kind] = take_ptr(unpacked);
	}
	return 0;
}

int dwo_file_open(struct dwo_file *dwo, struct elf_file *file)
{
	size_t names = 0;
	int ret = 0;

	*dwo = (struct dwo_file){ .file = file };
	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; !ret && (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(file->elf, names, header.sh_name)
					   : NULL;

		for (enum dwo_section kind = 0; name && kind < DWO_SECTION_COUNT; kind++)
			if (!dwo->sections.of[kind].data && !strcmp(name, kinds[kind].name))
				ret = add_section(dwo, section, kind);
	}
	if (!ret && !dwo->sections.of[DWO_INFO].size)
		ret = -ENOEXEC;
	if (ret)
		dwo_file_close(dwo);
	return ret;
}

void dwo_file_close(struct dwo_file *dwo)
{
	for (size_t i = 0; i < DWO_SECTION_COUNT; i++)
		free(dwo->unpacked[i]);
	elf_file_close(dwo->file);
	*dwo = (struct dwo_file){ 0 };
}

static uint64_t item_at(struct cursor items, uint64_t index, size_t item_bytes)
{
	cursor_skip(&items, index * item_bytes);
	return cursor_uint(&items, item_bytes);
}

/* The unit's row, counted from 1, or 0. The hash table is that of DWARF 5, section 7.3.5.3. */
static uint64_t find_row(struct cursor *index, uint64_t slot_count, uint64_t unit_id)
{
	const struct cursor ids = cursor_take(index, slot_count * 8);
	const struct cursor rows = cursor_take(index, slot_count * 4);

	for (uint64_t i = 0; i < slot_count; i++) {
		const uint64_t slot = (unit_id + i * (unit_id >> 32 | 1)) & (slot_count - 1);
		const uint64_t row = item_at(rows, slot, 4);

		if (!row || item_at(ids, slot, 8) == unit_id)
			return row;
	}
	return 0;
}

bool dwo_select_unit(struct dwo_sections *sections, uint64_t unit_id)
{
	const struct dwo_sections whole = *sections;
	struct cursor index = whole.of[DWO_INDEX], offsets;
	const uint32_t version = cursor_u32(&index); /* 2 goes with DWARF 4 */
	const uint64_t column_count = cursor_u32(&index);
	const uint64_t unit_count = cursor_u32(&index);
	const uint64_t row = find_row(&index, cursor_u32(&index), unit_id);

	if ((version != 2 && version != 5) || column_count > INDEX_COLUMNS_MAX || !row ||
	    row > unit_count)
		return false;
	/* The columns' numbers come as a row 0 of the offsets. The sizes follow those. */
	offsets = cursor_take(&index, (unit_count + 1) * column_count * 4);
	for (enum dwo_section kind = 0; kind < DWO_SECTION_COUNT; kind++) {
		if (!kinds[kind].column)
			continue;
		sections->of[kind] = (struct cursor){ 0 };
		for (uint64_t i = 0; i < column_count; i++) {
			struct cursor rest = cursor_at(whole.of[kind],
						       item_at(offsets, row * column_count + i, 4));

			if (item_at(offsets, i, 4) == kinds[kind].column)
				sections->of[kind] = cursor_take(
					&rest, item_at(index, (row - 1) * column_count + i, 4));
		}
	}
	return cursor_left(&sections->of[DWO_INFO]);
}
