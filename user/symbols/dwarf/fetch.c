#include "symbols/dwarf/fetch.h"

#include <dwarf.h>

/* A unit's header, and nearly always its root entry. */
#define HEAD_BYTES 256
#define EXTENT_BYTES_MAX 12

static struct cursor bytes_at(const struct packed_section *section, uint64_t offset)
{
	return cursor_at(cursor_over(section->out, section->size), offset);
}

/* Units and tables of lines start with their length. Returns where this one ends. */
static uint64_t read_extent(struct cursor *bytes, size_t *offset_bytes)
{
	uint64_t size = cursor_u32(bytes);

	*offset_bytes = size == UINT32_MAX ? 8 : 4;
	if (*offset_bytes == 8)
		size = cursor_u64(bytes);
	return size && size <= cursor_left(bytes) ? bytes->pos + size : bytes->size;
}

static uint64_t end_of(const struct packed_section *section, uint64_t offset)
{
	struct cursor bytes = bytes_at(section, offset);
	size_t offset_bytes;

	return read_extent(&bytes, &offset_bytes);
}

bool dwarf_fetch_narrow(struct dwarf_image *image, uint64_t unit_off)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(image->file, ".debug_info", &header), NULL);
	struct cursor unit;
	size_t offset_bytes;
	uint64_t size;

	dwarf_fetch_widen(image);
	if (!data || !data->d_buf || unit_off >= data->d_size)
		return false;
	packed_section_glimpse(&image->info, unit_off, EXTENT_BYTES_MAX);
	unit = cursor_at(cursor_over(data->d_buf, data->d_size), unit_off);
	size = read_extent(&unit, &offset_bytes) - unit_off;
	packed_section_glimpse(&image->info, unit_off, size);
	image->narrowed = data;
	image->whole_info = *data;
	data->d_buf = (char *)data->d_buf + unit_off;
	data->d_size = size;
	return true;
}

void dwarf_fetch_widen(struct dwarf_image *image)
{
	if (image->narrowed)
		*take_ptr(image->narrowed) = image->whole_info;
}

void dwarf_fetch_heads(struct dwarf_image *image, uint64_t offset)
{
	while (!image->narrowed && image->heads_end <= offset &&
	       image->heads_end < image->info.size) {
		packed_section_glimpse(&image->info, image->heads_end, HEAD_BYTES);
		image->heads_end = end_of(&image->info, image->heads_end);
	}
}

static uint64_t unit_offset(Dwarf_Die *entry)
{
	return dwarf_dieoffset(entry) - dwarf_cuoffset(entry);
}

void dwarf_fetch_unit(struct dwarf_image *image, Dwarf_Die *entry)
{
	uint64_t start = unit_offset(entry);

	if (!image->narrowed)
		packed_section_fetch(&image->info, start, end_of(&image->info, start) - start);
}

/* If the root's first child seems to lie within the head, it does, and so does all before it. */
void dwarf_fetch_root(struct dwarf_image *image, Dwarf_Die *root)
{
	uint64_t start = unit_offset(root);
	Dwarf_Die child;

	if (image->info.size && end_of(&image->info, start) - start > HEAD_BYTES &&
	    (dwarf_child(root, &child) || dwarf_cuoffset(&child) >= HEAD_BYTES))
		dwarf_fetch_unit(image, root);
}

static bool needs_no_str(uint64_t form)
{
	return form == DW_FORM_line_strp || form == DW_FORM_string;
}

/* False unless the list has what compilers write: paths alone, none of them in .debug_str. */
static bool skip_plain_directories(struct cursor *table, size_t offset_bytes)
{
	uint8_t columns = cursor_u8(table);
	uint64_t content = cursor_uleb(table), form = cursor_uleb(table);

	if (columns != 1 || content != DW_LNCT_path || !needs_no_str(form))
		return false;
	for (uint64_t count = cursor_uleb(table); count && !table->failed; count--) {
		if (form == DW_FORM_string)
			cursor_str(table);
		else
			cursor_skip(table, offset_bytes);
	}
	return true;
}

bool dwarf_lines_may_need_str(struct cursor table)
{
	size_t offset_bytes;

	read_extent(&table, &offset_bytes);
	if (cursor_u16(&table) < 5)
		return false;
	/* Two sizes, the header's length, and five numbers that steer the line program. */
	cursor_skip(&table, 2 + offset_bytes + 5);
	cursor_skip(&table, cursor_u8(&table) - 1U);
	if (!skip_plain_directories(&table, offset_bytes))
		return true;
	for (unsigned int columns = cursor_u8(&table); columns; columns--) {
		uint64_t content = cursor_uleb(&table), form = cursor_uleb(&table);

		if (content == DW_LNCT_path && !needs_no_str(form))
			return true;
	}
	return false;
}

void dwarf_fetch_lines(struct dwarf_image *image, Dwarf_Die *root)
{
	/* While units come one at a time they come in order, and so do their tables. */
	void (*fetch)(struct packed_section *, uint64_t, uint64_t) =
		image->narrowed ? packed_section_glimpse : packed_section_fetch;
	Dwarf_Attribute attribute;
	Dwarf_Word start;

	if (dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &start))
		return;
	fetch(&image->line, start, EXTENT_BYTES_MAX);
	fetch(&image->line, start, end_of(&image->line, start) - start);
	if (image->str.size && dwarf_lines_may_need_str(cursor_at(
				       elf_file_section_bytes(image->file, ".debug_line"), start)))
		packed_section_fetch(&image->str, 0, image->str.size);
}

/* A NUL may be only a byte that is not in place yet. */
void dwarf_fetch_text(struct dwarf_image *image, const char *text, size_t max_bytes)
{
	uint64_t start = (uintptr_t)text - (uintptr_t)image->str.out;
	size_t len = 0, more;

	if (start >= image->str.size)
		return;
	max_bytes = MIN(max_bytes, image->str.size - start);
	do {
		packed_section_fetch(&image->str, start, len + 1);
		more = strnlen(text + len, max_bytes - len);
		len += more;
	} while (more);
	/* Damage here would show as a name that is wrong, and in no other way. */
	packed_section_check(&image->str);
}

/* The offset in .debug_info that a reference to another unit holds. */
static uint64_t read_reference(const struct dwarf_image *image, const Dwarf_Attribute *attribute)
{
	struct cursor bytes = image->file->bytes;
	uint8_t address_bytes = 0, size = 0;
	Dwarf_Half version = 0;
	Dwarf_Die root;

	dwarf_cu_die(attribute->cu, &root, &version, NULL, &address_bytes, &size, NULL, NULL);
	if (attribute->form == DW_FORM_ref_addr && version == 2)
		size = address_bytes;
	if (attribute->form == DW_FORM_ref_sup4 || attribute->form == DW_FORM_ref_sup8)
		size = attribute->form == DW_FORM_ref_sup4 ? 4 : 8;
	cursor_seek(&bytes, (uintptr_t)attribute->valp - (uintptr_t)bytes.data);
	return cursor_uint(&bytes, size);
}

static bool holds(const struct dwarf_image *image, const void *byte)
{
	return image->file &&
	       (uintptr_t)byte - (uintptr_t)image->file->bytes.data < image->file->bytes.size;
}

bool dwarf_fetch_reference(struct dwarf_image *image, struct dwarf_image *shared,
			   Dwarf_Attribute *attribute, Dwarf_Die *entry)
{
	struct dwarf_image *source = holds(shared, attribute->valp) ? shared : image;
	uint64_t offset = UINT64_MAX;

	switch (attribute->form) {
	case DW_FORM_ref_addr:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
		offset = read_reference(source, attribute);
		break;
	case DW_FORM_ref_sig8:
		break;
	default:
		return dwarf_formref_die(attribute, entry);
	}
	image->needs_other_units = image->narrowed;
	if (image->needs_other_units)
		return false;
	/* DWARF 5's two forms mean the shared file, though libdw 0.188 looks in the same one. */
	if (attribute->form != DW_FORM_GNU_ref_alt)
		dwarf_fetch_heads(source, offset);
	if (attribute->form != DW_FORM_ref_addr)
		dwarf_fetch_heads(shared, offset);
	if (!dwarf_formref_die(attribute, entry))
		return false;
	dwarf_fetch_unit(holds(shared, entry->addr) ? shared : image, entry);
	return true;
}
