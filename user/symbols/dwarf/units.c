#include "symbols/dwarf/units.h"

#include "base/container/hashmap.h"
#include "symbols/dwarf/budget.h"

/* Each header that is read brings in the pages around it. */
#define HEADERS_BETWEEN_RELEASES 32

/* One unit's part of .debug_aranges. dwarf_getaranges() would open every unit to read them. */
static int add_listed_unit(struct cursor *section, const struct layout *layout,
			   dwarf_span_vec *spans)
{
	size_t start = section->pos, offset_bytes = 4, word;
	uint64_t size = cursor_u32(section), unit_off;
	struct cursor set;

	if (size == UINT32_MAX)
		size = cursor_uint(section, offset_bytes = 8);
	start = section->pos - start;
	set = cursor_take(section, size);
	if (cursor_u16(&set) != 2)
		return -EINVAL;
	unit_off = cursor_uint(&set, offset_bytes);
	word = cursor_u8(&set);
	if (cursor_u8(&set) || (word != 4 && word != 8))
		return -EINVAL;
	cursor_seek(&set, ALIGN_UP(start + set.pos, 2 * word) - start);
	while (cursor_left(&set)) {
		uint64_t elf_vaddr = cursor_uint(&set, word);

		if (dwarf_spans_add(spans, layout, elf_vaddr, cursor_uint(&set, word), unit_off, 0))
			return -ENOMEM;
	}
	return 0;
}

static int add_listed(struct dwarf_units *units, const struct elf_file *file,
		      const struct layout *layout)
{
	struct cursor section = elf_file_section_bytes(file, ".debug_aranges");
	int ret = 0;

	while (cursor_left(&section) && !ret)
		ret = add_listed_unit(&section, layout, &units->spans);
	dwarf_spans_sort(&units->spans);
	units->has_listed = ret != -ENOMEM;
	return units->has_listed ? 0 : ret;
}

/* 0, 1 after the last unit, or -1. */
static int open_unit(Dwarf *dwarf, uint64_t unit_off, Dwarf_Off *next_off, Dwarf_Die *root)
{
	size_t header_bytes;
	int status;

	status = dwarf_next_unit(dwarf, unit_off, next_off, &header_bytes, NULL, NULL, NULL, NULL,
				 NULL, NULL);
	if (status)
		return status;
	return *next_off > unit_off && dwarf_offdie(dwarf, unit_off + header_bytes, root) ? 0 : -1;
}

/* libdw reads the header of every unit before the one asked for; steps let pages go between. */
static int reach_unit(struct dwarf_units *units, Dwarf *dwarf, struct dwarf_image *image,
		      uint64_t unit_off, Dwarf_Off *next_off, Dwarf_Die *root)
{
	uint64_t started_ns = units->reached_off <= unit_off ? dwarf_cpu_ns() : 0;

	while (units->reached_off <= unit_off &&
	       !open_unit(dwarf, units->reached_off, next_off, root)) {
		units->reached_off = *next_off;
		if (++units->reached_count % HEADERS_BETWEEN_RELEASES)
			continue;
		elf_file_release_pages(image->file);
		if (units->reached_count > DWARF_UNITS_MAX || dwarf_is_overdue(started_ns))
			return -1;
	}
	return open_unit(dwarf, unit_off, next_off, root);
}

static int add_unlisted(struct dwarf_units *units, Dwarf *dwarf, struct dwarf_image *image,
			const struct layout *layout)
{
	struct hashmap listed with_cleanup(hashmap_free) = HASHMAP_INIT(uint64_t, bool);
	uint64_t started_ns = dwarf_cpu_ns();
	int status, ret = 0;
	Dwarf_Off next_off;
	Dwarf_Die root;

	vec_for_each(span, &units->spans)
		if (!hashmap_put(&listed, &span->entry_off, NULL))
			return -ENOMEM;
	for (uint64_t off = 0; ret != -ENOMEM; off = next_off) {
		size_t first = units->spans.len;

		status = dwarf_is_overdue(started_ns)
				 ? -1
				 : reach_unit(units, dwarf, image, off, &next_off, &root);
		if (status)
			break;
		if (hashmap_get(&listed, &off))
			continue;
		ret = dwarf_image_load(image, &root)
			      ? dwarf_spans_add_entry(&units->spans, layout, NULL, &root, 0)
			      : -EINVAL;
		dwarf_image_trim(image, 0);
		units->is_damaged |= ret == -EINVAL;
		for (size_t i = first; i < units->spans.len; i++)
			units->spans.items[i].entry_off = off;
	}
	dwarf_spans_sort(&units->spans);
	units->is_damaged |= status < 0;
	units->has_all = ret != -ENOMEM;
	return units->has_all ? 0 : ret;
}

static int find_in_index(struct dwarf_units *units, const struct dwarf_image *image,
			 const struct layout *layout, uint64_t elf_vaddr, uint64_t *unit_off)
{
	const struct dwarf_span *span;

	if (!units->has_listed && add_listed(units, image->file, layout))
		return -ENOMEM;
	span = dwarf_spans_find(&units->spans, elf_vaddr);
	if (span)
		*unit_off = span->entry_off;
	return span ? 0 : -ENOENT;
}

int dwarf_units_find(struct dwarf_units *units, Dwarf *dwarf, struct dwarf_image *image,
		     const struct layout *layout, uint64_t elf_vaddr, Dwarf_Die *root)
{
	uint64_t unit_off;
	Dwarf_Off next_off;
	int ret = find_in_index(units, image, layout, elf_vaddr, &unit_off);

	if (ret == -ENOENT && !units->has_all)
		ret = add_unlisted(units, dwarf, image, layout)
			      ?: find_in_index(units, image, layout, elf_vaddr, &unit_off);
	if (ret)
		return ret == -ENOENT && units->is_damaged ? -EINVAL : ret;
	return reach_unit(units, dwarf, image, unit_off, &next_off, root) ? -EINVAL : 0;
}
