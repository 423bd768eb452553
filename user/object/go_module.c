#include "object/go_module.h"

/* Fields of runtime.moduledata, as indexes of words. */
enum {
	MODULE_TABLE = 0,
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS = 48,
};

#define CANDIDATES_MAX 8

struct search {
	const struct elf_file *file;
	size_t word_bytes;
	uint64_t table_vaddr, names_vaddr;
	/* lld leaves a pointer zero in the file, and its value only in its relocation. */
	struct cursor relocations;
	unsigned int candidates;
	uint64_t words[MODULE_WORDS];
};

static struct cursor find_relocations(const struct elf_file *file)
{
	const GElf_Phdr *dynamic = elf_file_segment(file, PT_DYNAMIC);
	uint64_t elf_vaddr = 0, size = 0, tag;
	struct cursor at;

	if (!dynamic || elf_file_word_bytes(file) != 8)
		return cursor_over(NULL, 0);
	at = elf_file_at_vaddr(file, dynamic->p_vaddr);
	while ((tag = cursor_u64(&at)) != DT_NULL) {
		uint64_t value = cursor_u64(&at);

		if (tag == DT_RELA)
			elf_vaddr = value;
		else if (tag == DT_RELASZ)
			size = value;
	}
	at = elf_file_at_vaddr(file, elf_vaddr);
	return cursor_take(&at, size);
}

/* Reads the next relative relocation: one that names no symbol. */
static bool next_relative(struct cursor *relocations, Elf64_Rela *relocation)
{
	do
		cursor_read(relocations, relocation, sizeof(*relocation));
	while (ELF64_R_SYM(relocation->r_info));
	return !relocations->failed;
}

static bool is_module(struct search *search, uint64_t elf_vaddr)
{
	struct cursor at = elf_file_at_vaddr(search->file, elf_vaddr);
	Elf64_Rela relocation;

	if (++search->candidates > CANDIDATES_MAX)
		return false;
	for (size_t i = 0; i < MODULE_WORDS; i++)
		search->words[i] = cursor_uint(&at, search->word_bytes);
	if (!search->words[MODULE_TABLE])
		for (at = search->relocations; next_relative(&at, &relocation);)
			if (relocation.r_offset - elf_vaddr < sizeof(search->words))
				search->words[(relocation.r_offset - elf_vaddr) / 8] =
					(uint64_t)relocation.r_addend;
	return search->words[MODULE_NAMES] == search->names_vaddr;
}

static bool find_between(struct search *search, uint64_t elf_vaddr, uint64_t size)
{
	struct cursor at = elf_file_at_vaddr(search->file, elf_vaddr);

	at = cursor_take(&at, MIN(size, cursor_left(&at)));
	for (; cursor_find(&at, &search->table_vaddr, search->word_bytes); cursor_skip(&at, 1))
		if (is_module(search, elf_vaddr + at.pos))
			return true;
	return false;
}

static bool find_module(struct search *search)
{
	const struct elf_file *file = search->file;
	Elf64_Rela relocation;
	GElf_Shdr header;

	if ((elf_file_section(file, ".go.module", &header) ||
	     elf_file_section(file, ".noptrdata", &header)) &&
	    find_between(search, header.sh_addr, header.sh_size))
		return true;
	for (struct cursor at = search->relocations; next_relative(&at, &relocation);)
		if ((uint64_t)relocation.r_addend == search->table_vaddr &&
		    is_module(search, relocation.r_offset))
			return true;
	for (size_t i = 0; i < MIN(file->segments.len, ELF_SCANNED_SEGMENTS_MAX); i++) {
		const GElf_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    find_between(search, segment->p_vaddr, segment->p_filesz))
			return true;
	}
	return false;
}

void go_module_find_bases(struct go_table *table, uint64_t table_vaddr, uint64_t table_bytes)
{
	struct search search = { .file = table->file,
				 .word_bytes = table->word_bytes,
				 .table_vaddr = table_vaddr,
				 .names_vaddr = table_vaddr + table_bytes - table->names.size,
				 .relocations = find_relocations(table->file) };
	size_t word = table->layout == GO_LAYOUT_1_18 ? MODULE_FUNCDATA_1_18 : MODULE_FUNCDATA_1_20;
	GElf_Shdr header;

	if (!find_module(&search))
		return;
	table->text_vaddr = search.words[MODULE_TEXT];
	table->funcdata_vaddr = search.words[word];
	if (!elf_file_section(table->file, ".go.module", &header))
		return;
	/*
	 * From Go 1.26 on, function data ends the table. That identifies its field, wherever it
	 * lies.
	 */
	for (; word + 1 < MODULE_WORDS; word++)
		if (search.words[word + 1] == table_vaddr + table_bytes &&
		    search.words[word] - table_vaddr < table_bytes)
			table->funcdata_vaddr = search.words[word];
}
