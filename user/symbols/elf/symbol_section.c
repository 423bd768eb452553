#include "symbols/elf/symbol_section.h"

/* Far above any real file, and low enough to read in about a second. */
#define SYMBOLS_MAX (1u << 24)
#define SYMBOL_NAME_BYTES_MAX MIB
#define DYNAMIC_ENTRIES_MAX 4096

static size_t entry_size(const struct symbol_section *section)
{
	return section->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

uint64_t dynamic_value(const struct elf_file *file, uint64_t wanted_tag)
{
	const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	size_t word = elf_file_word_bytes(file);
	struct cursor entries;

	if (!segment)
		return 0;
	entries = elf_file_at_vaddr(file, segment->p_vaddr);
	for (size_t i = 0; i < DYNAMIC_ENTRIES_MAX; i++) {
		uint64_t tag = cursor_uint(&entries, word), value = cursor_uint(&entries, word);

		if (tag == wanted_tag || tag == DT_NULL)
			return tag == DT_NULL ? 0 : value;
	}
	return 0;
}

static struct cursor dynamic_table(const struct elf_file *file, uint64_t tag)
{
	uint64_t elf_vaddr = dynamic_value(file, tag);

	return elf_vaddr ? elf_file_at_vaddr(file, elf_vaddr) : (struct cursor){ .failed = true };
}

/* DT_GNU_HASH does not state the count: it is where the chain of the highest bucket ends. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	struct cursor hash = cursor_at(dynamic_table(file, DT_HASH), 4);
	uint64_t buckets, first, filter_words, last = 0;

	if (!hash.failed)
		return cursor_u32(&hash);
	hash = dynamic_table(file, DT_GNU_HASH);
	buckets = cursor_u32(&hash);
	first = cursor_u32(&hash);
	filter_words = cursor_u32(&hash);
	cursor_skip(&hash, 4 + filter_words * elf_file_word_bytes(file));
	for (uint64_t i = 0; i < MIN(buckets, SYMBOLS_MAX) && !hash.failed; i++) {
		uint64_t head = cursor_u32(&hash);

		last = MAX(last, head);
	}
	cursor_skip(&hash, (last - first) * 4);
	while (!(cursor_u32(&hash) & 1) && !hash.failed && last < SYMBOLS_MAX)
		last++;
	return hash.failed ? 0 : last + 1;
}

static bool find_by_header(const struct elf_file *file, uint32_t type,
			   struct symbol_section *section)
{
	GElf_Shdr header, names;

	for (Elf_Scn *scn = NULL; (scn = elf_nextscn(file->elf, scn));) {
		if (!gelf_getshdr(scn, &header) || header.sh_type != type ||
		    !gelf_getshdr(elf_getscn(file->elf, header.sh_link), &names))
			continue;
		section->entries = section_contents(file, &header);
		section->names = section_contents(file, &names);
		return true;
	}
	return false;
}

bool symbol_section_find(const struct elf_file *file, uint32_t type, struct symbol_section *section)
{
	struct symbol_section found = { .is_64 = elf_file_word_bytes(file) == 8 };
	uint64_t count = SYMBOLS_MAX;

	if (!find_by_header(file, type, &found)) {
		if (type != SHT_DYNSYM)
			return false;
		found.entries = dynamic_table(file, DT_SYMTAB);
		found.names = dynamic_table(file, DT_STRTAB);
		count = MIN(count, count_dynamic_symbols(file));
	}
	found.count = (uint32_t)MIN(count, cursor_left(&found.entries) / entry_size(&found));
	if (!found.count || found.names.failed)
		return false;
	*section = found;
	return true;
}

GElf_Sym symbol_section_get(const struct symbol_section *section, uint32_t index)
{
	struct cursor entry = cursor_at(section->entries, index * entry_size(section));
	Elf32_Sym narrow;
	GElf_Sym wide;

	if (section->is_64) {
		cursor_read(&entry, &wide, sizeof(wide));
		return wide;
	}
	cursor_read(&entry, &narrow, sizeof(narrow));
	return (GElf_Sym){ .st_name = narrow.st_name,
			   .st_info = narrow.st_info,
			   .st_shndx = narrow.st_shndx,
			   .st_value = narrow.st_value,
			   .st_size = narrow.st_size };
}

const char *symbol_section_name(const struct symbol_section *section, const GElf_Sym *symbol)
{
	struct cursor name = cursor_at(section->names, symbol->st_name);

	name = cursor_take(&name, MIN(cursor_left(&name), SYMBOL_NAME_BYTES_MAX));
	return cursor_str(&name);
}

bool relocation_next(struct cursor *entries, size_t word, bool has_addend,
		     struct relocation *relocation)
{
	uint64_t info;

	relocation->offset = cursor_uint(entries, word);
	info = cursor_uint(entries, word);
	relocation->addend = has_addend ? cursor_uint(entries, word) : 0;
	relocation->symbol = (uint32_t)(word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));
	relocation->type = (uint32_t)(word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info));
	return !entries->failed;
}
