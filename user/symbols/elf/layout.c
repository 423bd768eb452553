#include "symbols/elf/layout.h"

#include "base/text/text.h"

static int compare_ranges(const void *a, const void *b)
{
	const struct code_range *left = a, *right = b;

	return COMPARE(left->start, right->start);
}

static int add_sections(const struct elf_file *file, bool init, uint64_t *next,
			struct layout *layout)
{
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		struct code_range range;
		const char *name;

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !header.sh_size)
			continue;
		name = elf_strptr(file->elf, names, header.sh_name);
		if (init != (name && starts_with(name, ".init")))
			continue;
		range.start = layout->is_relocatable ? ALIGN_UP(*next, header.sh_addralign ?: 1)
						     : header.sh_addr;
		range.end = *next = range.start + header.sh_size;
		layout->sections.items[elf_ndxscn(section)] = range;
		if (vec_push(&layout->code, range))
			return -ENOMEM;
	}
	return 0;
}

int layout_read(const struct elf_file *file, struct layout *layout)
{
	uint64_t next = 0;
	size_t count = 0;

	layout->is_relocatable = file->header.e_type == ET_REL;
	if (!elf_getshdrnum(file->elf, &count) && count &&
	    (vec_resize(&layout->sections, count) || add_sections(file, false, &next, layout) ||
	     add_sections(file, true, &next, layout)))
		return -ENOMEM;
	if (!layout->code.len)
		vec_for_each(segment, &file->segments)
			if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
			    vec_push(&layout->code,
				     (struct code_range){ segment->p_vaddr,
							  segment->p_vaddr + segment->p_memsz }))
				return -ENOMEM;
	vec_sort(&layout->code, compare_ranges);
	return 0;
}

void layout_free(struct layout *layout)
{
	vec_free(&layout->sections);
	vec_free(&layout->code);
}

const struct code_range *layout_find(const struct layout *layout, uint64_t elf_vaddr)
{
	size_t after = vec_upper_bound(&layout->code, start, elf_vaddr);

	return after && elf_vaddr < layout->code.items[after - 1].end
		       ? &layout->code.items[after - 1]
		       : NULL;
}

bool layout_place(const struct layout *layout, const GElf_Sym *symbol, uint64_t *elf_vaddr)
{
	const struct code_range *section;

	*elf_vaddr = symbol->st_value;
	if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
		return false;
	if (symbol->st_shndx >= MIN(layout->sections.len, SHN_LORESERVE))
		return !layout->is_relocatable && layout_find(layout, *elf_vaddr);
	section = &layout->sections.items[symbol->st_shndx];
	if (layout->is_relocatable)
		*elf_vaddr += section->start;
	return *elf_vaddr >= section->start && *elf_vaddr < section->end;
}

uint64_t layout_bias_to_segment(struct code_range segment, const struct elf_file *debug)
{
	uint64_t bias = 0;

	vec_for_each(own, &debug->segments) {
		if (own->p_type != PT_LOAD || !(own->p_flags & PF_X))
			continue;
		if (own->p_vaddr == segment.start)
			return 0;
		if (!bias && own->p_memsz && own->p_memsz == segment.end - segment.start)
			bias = segment.start - own->p_vaddr;
	}
	return bias;
}

uint64_t layout_bias(const struct elf_file *binary, const struct elf_file *debug)
{
	GElf_Shdr text, debug_text;

	if (!binary || !debug || binary == debug)
		return 0;
	if (elf_file_section(binary, ".text", &text) &&
	    elf_file_section(debug, ".text", &debug_text))
		return text.sh_addr - debug_text.sh_addr;
	vec_for_each(code, &binary->segments)
		if (code->p_type == PT_LOAD && code->p_flags & PF_X)
			return layout_bias_to_segment(
				(struct code_range){ code->p_vaddr, code->p_vaddr + code->p_memsz },
				debug);
	return 0;
}
