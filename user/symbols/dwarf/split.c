#include "symbols/dwarf/split.h"

#include <dwarf.h>

#include "base/log.h"

#define HANDLE_BYTES (32 * KIB) /* about what libelf and libdw take for each */
#define UNITS_SEARCHED_MAX 65536

/* What a skeleton tells of its other half. */
struct skeleton {
	const struct elf_file *program;
	uint64_t unit_id;
	struct cursor addresses, ranges; /* from the unit's base in .debug_addr and .debug_ranges */
	struct cursor lists;		 /* at its base in .debug_rnglists */
};

Dwarf_Attribute *dwarf_split_name(Dwarf_Die *unit, Dwarf_Attribute *attribute)
{
	return dwarf_attr(unit, DW_AT_dwo_name, attribute)
		       ?: dwarf_attr(unit, DW_AT_GNU_dwo_name, attribute);
}

static struct cursor section_at_base(const struct elf_file *program, const char *name,
				     Dwarf_Die *unit, unsigned int base_attribute)
{
	Dwarf_Attribute attribute;
	Dwarf_Word base = 0;

	if (dwarf_attr(unit, base_attribute, &attribute) && dwarf_formudata(&attribute, &base))
		return (struct cursor){ .failed = true };
	return cursor_at(elf_file_section_bytes(program, name), base);
}

static struct skeleton read_skeleton(const struct elf_file *program, Dwarf_Die *unit)
{
	struct skeleton skeleton = { .program = program };
	Dwarf_Half version = 0;
	Dwarf_Die root;

	dwarf_cu_die(unit->cu, &root, &version, NULL, NULL, NULL, &skeleton.unit_id, NULL);
	skeleton.addresses = section_at_base(program, ".debug_addr", unit,
					     version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base);
	skeleton.ranges = section_at_base(program, ".debug_ranges", unit, DW_AT_GNU_ranges_base);
	skeleton.lists = section_at_base(program, ".debug_rnglists", unit, DW_AT_rnglists_base);
	return skeleton;
}

static bool find_root(struct dwarf_split *split, uint64_t unit_id)
{
	Dwarf_CU *unit = NULL;

	for (size_t i = 0; i < UNITS_SEARCHED_MAX &&
			   !dwarf_get_units(split->dwarf, unit, &unit, NULL, NULL, NULL, NULL);
	     i++) {
		uint64_t found_id = 0;

		if (dwarf_cu_die(unit, &split->root, NULL, NULL, NULL, &split->offset_bytes,
				 &found_id, NULL) &&
		    found_id == unit_id && dwarf_tag(&split->root) == DW_TAG_compile_unit)
			return true;
	}
	return false;
}

static int start_libdw(const struct dwarf_splits *splits, const struct skeleton *skeleton,
		       struct dwarf_split *split)
{
	const struct cursor *own = split->sections.of;
	/* gcc before 11 leaves the lists in the program. */
	const bool has_lists = cursor_left(&own[DWO_RNGLISTS]);
	const struct dwarf_section sections[] = {
		{ ".debug_info", own[DWO_INFO] },
		{ ".debug_abbrev", own[DWO_ABBREV] },
		{ ".debug_str", own[DWO_STR] },
		{ ".debug_str_offsets", own[DWO_STR_OFFSETS] },
		{ ".debug_addr", skeleton->addresses },
		{ ".debug_ranges", skeleton->ranges },
		{ ".debug_rnglists",
		  has_lists ? own[DWO_RNGLISTS] : cursor_at(skeleton->lists, 0) },
	};

	if (dwarf_image_borrow(&split->image, skeleton->program, sections, ARRAY_SIZE(sections)))
		return -ENOMEM;
	split->dwarf = dwarf_begin_elf(split->image.file->elf, DWARF_C_READ, NULL);
	if (!split->dwarf)
		return -ENOENT;
	dwarf_new_oom_handler(split->dwarf, splits->on_out_of_memory);
	if (!find_root(split, skeleton->unit_id))
		return -ENOENT;
	/* The offsets follow a length and 8 more bytes of header. */
	split->list_table =
		has_lists ? cursor_at(own[DWO_RNGLISTS], split->offset_bytes == 8 ? 20 : 12)
			  : skeleton->lists;
	return 0;
}

static int read_unit(const struct dwarf_splits *splits, const struct dwo_file *file,
		     const struct skeleton *skeleton, struct dwarf_split *split)
{
	split->sections = file->sections;
	if (split->sections.of[DWO_INDEX].size &&
	    !dwo_select_unit(&split->sections, skeleton->unit_id))
		return -ENOENT;
	return start_libdw(splits, skeleton, split);
}

static int search(struct dwarf_splits *splits, const struct skeleton *skeleton, const char *dir,
		  const char *name, struct dwarf_split *split)
{
	for (size_t number = 0; splits->files; number++) {
		struct elf_file *file;
		int ret = split_files_open(splits->files, dir, name, number, &file);

		if (ret)
			return ret;
		ret = dwo_file_open(&split->own, file)
			      ?: read_unit(splits, &split->own, skeleton, split);
		if (ret != -ENOENT && ret != -ENOEXEC)
			return ret;
		log_debug("not using a file for %s: it is damaged, or of another build", name);
		dwarf_split_close(split);
	}
	return -ENOENT;
}

int dwarf_split_open(struct dwarf_splits *splits, const struct elf_file *program,
		     Dwarf_Die *skeleton, const char *dir, const char *name,
		     struct dwarf_split *split)
{
	const struct skeleton wanted = read_skeleton(program, skeleton);
	int ret = splits->package.file ? read_unit(splits, &splits->package, &wanted, split)
				       : -ENOENT;

	if (ret == -ENOENT) {
		dwarf_split_close(split);
		ret = search(splits, &wanted, dir, name, split);
	}
	if (ret)
		return ret;
	if (!splits->package.file && split->own.sections.of[DWO_INDEX].size) {
		splits->package = split->own;
		split->own = (struct dwo_file){ 0 };
	}
	if (dwarf_lowpc(skeleton, &split->base_vaddr))
		split->base_vaddr = 0;
	return 0;
}

void dwarf_split_close(struct dwarf_split *split)
{
	dwarf_end(split->dwarf);
	dwarf_image_close(&split->image);
	dwo_file_close(&split->own);
	*split = (struct dwarf_split){ 0 };
}

/* libdw takes a split unit's base address for 0, but keeps the caller's if given a list's offset.
 */
ptrdiff_t dwarf_split_ranges(const struct dwarf_split *split, Dwarf_Die *entry, ptrdiff_t next,
			     Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	Dwarf_Attribute attribute;
	Dwarf_Word list_off;

	if (!split || next || !dwarf_attr(entry, DW_AT_ranges, &attribute))
		return dwarf_ranges(entry, next, base, start, end);
	if (dwarf_formudata(&attribute, &list_off))
		return -1;
	if (attribute.form == DW_FORM_rnglistx) {
		struct cursor table = split->list_table;

		cursor_skip(&table, list_off * split->offset_bytes);
		list_off = split->list_table.pos + cursor_uint(&table, split->offset_bytes);
		if (table.failed)
			return -1;
	}
	*base = split->base_vaddr;
	next = dwarf_ranges(entry, (ptrdiff_t)list_off, base, start, end);
	/* To libdw, the offset 0 of DWARF 4's first list means that none was given. */
	if (!list_off && next > 0 && !*base) {
		*base = split->base_vaddr;
		*start += *base;
		*end += *base;
	}
	return next;
}

size_t dwarf_split_bytes(const struct dwarf_split *split)
{
	return HANDLE_BYTES + split->own.unpacked_bytes + split->sections.of[DWO_INFO].size;
}
