#include "symbols/dwarf/image.h"

#include <sys/mman.h>
#include <zstd.h>

#include "symbols/elf/symbol_section.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define NAME_BYTES 24
#define HUGE_PAGE_BYTES (2 * MIB)

/* Zeros after each section end its last string, and give unpacking room to overshoot. */
#define GAP_BYTES INFLATE_SLACK_BYTES

static const char wanted[][NAME_BYTES] = {
	".debug_info", ".debug_abbrev",	     ".debug_aranges", ".debug_line",	".debug_line_str",
	".debug_str",  ".debug_str_offsets", ".debug_addr",    ".debug_ranges", ".debug_rnglists",
};

struct source {
	size_t number; /* of the section; 0 if the file lacks it */
	struct cursor bytes;
	uint32_t compression; /* ELFCOMPRESS_*, or 0 */
	uint64_t size;	      /* unpacked */
};

/* How an image starts. The sections' contents follow. */
struct image_head {
	Elf64_Ehdr file;
	Elf64_Shdr none, names_section, sections[ARRAY_SIZE(wanted)];
	char no_name[8], names[ARRAY_SIZE(wanted)][NAME_BYTES];
};

static const struct {
	uint16_t machine;
	uint32_t type, size;
} absolute_relocations[] = {
	{ EM_X86_64, R_X86_64_64, 8 },
	{ EM_X86_64, R_X86_64_32, 4 },
	{ EM_AARCH64, R_AARCH64_ABS64, 8 },
	{ EM_AARCH64, R_AARCH64_ABS32, 4 },
};

static struct source find_source(const struct elf_file *file, const char *name)
{
	size_t word = elf_file_word_bytes(file);
	char old_name[NAME_BYTES + 1];
	struct source source = { 0 };
	Elf_Scn *section, *old = NULL;
	GElf_Shdr header;

	snprintf(old_name, sizeof(old_name), ".z%.*s", NAME_BYTES - 2, name + 1);
	section = elf_file_section(file, name, &header);
	if (!section)
		section = old = elf_file_section(file, old_name, &header);
	if (!section || header.sh_type == SHT_NOBITS || !header.sh_size)
		return source;
	source = (struct source){ elf_ndxscn(section), section_contents(file, &header), 0,
				  header.sh_size };
	if (old) {
		cursor_skip(&source.bytes, strlen("ZLIB"));
		source.compression = ELFCOMPRESS_ZLIB;
		source.size = __builtin_bswap64(cursor_u64(&source.bytes));
	} else if (header.sh_flags & SHF_COMPRESSED) {
		source.compression = (uint32_t)cursor_uint(&source.bytes, word) ?: UINT32_MAX;
		source.size = cursor_uint(&source.bytes, word);
		cursor_skip(&source.bytes, word);
	}
	return source;
}

bool dwarf_is_present(const struct elf_file *file)
{
	return file && find_source(file, ".debug_info").number;
}

static bool unpack_whole(const struct source *source, unsigned char *out)
{
	struct cursor bytes = source->bytes;
	size_t packed_size = cursor_left(&bytes);
	const void *packed = cursor_bytes(&bytes, packed_size);

	if (!packed)
		return false;
	switch (source->compression) {
	case 0:
		memcpy(out, packed, packed_size);
		return true;
	case ELFCOMPRESS_ZLIB:
		return packed_section_unpack(source->bytes, out, source->size);
	case ELFCOMPRESS_ZSTD:
		return ZSTD_decompress(out, source->size, packed, packed_size) == source->size;
	default:
		return false;
	}
}

/* dwz's shared file is relocatable in name only. */
static bool needs_relocating(const struct elf_file *file)
{
	struct symbol_section symbols;

	return file->header.e_type == ET_REL && symbol_section_find(file, SHT_SYMTAB, &symbols);
}

static size_t relocation_size(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < ARRAY_SIZE(absolute_relocations); i++)
		if (absolute_relocations[i].machine == file->header.e_machine &&
		    absolute_relocations[i].type == type)
			return absolute_relocations[i].size;
	return 0;
}

static struct cursor find_relocations(const struct elf_file *file, size_t number)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_info == number)
			return section_contents(file, &header);
	return (struct cursor){ .failed = true };
}

static int relocate(const struct elf_file *file, const struct source *source, unsigned char *out)
{
	struct cursor entries = find_relocations(file, source->number);
	struct layout layout with_cleanup(layout_free) = { 0 };
	struct symbol_section symbols;
	struct relocation relocation;

	/* Without addends in their entries, relocations would have to be applied another way. */
	if (elf_file_word_bytes(file) != 8 || !symbol_section_find(file, SHT_SYMTAB, &symbols))
		return -ENOEXEC;
	if (layout_read(file, &layout))
		return -ENOMEM;
	while (relocation_next(&entries, 8, true, &relocation)) {
		GElf_Sym symbol = symbol_section_get(&symbols, relocation.symbol);
		size_t size = relocation_size(file, relocation.type);
		uint64_t value;

		if (size > source->size || relocation.offset > source->size - size)
			return -ENOEXEC;
		layout_place(&layout, &symbol, &value);
		value += relocation.addend;
		memcpy(out + relocation.offset, &value, size);
	}
	return 0;
}

static void start_image(const struct elf_file *file, struct image_head *head)
{
	head->file = (Elf64_Ehdr){ .e_type = ET_DYN,
				   .e_machine = file->header.e_machine,
				   .e_version = EV_CURRENT,
				   .e_shoff = offsetof(struct image_head, none),
				   .e_ehsize = sizeof(Elf64_Ehdr),
				   .e_shentsize = sizeof(Elf64_Shdr),
				   .e_shnum = 2 + ARRAY_SIZE(wanted),
				   .e_shstrndx = 1 };
	memcpy(head->file.e_ident, file->header.e_ident, EI_NIDENT);
	head->file.e_ident[EI_CLASS] = ELFCLASS64;
	head->names_section =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB,
			      .sh_offset = offsetof(struct image_head, no_name),
			      .sh_size = sizeof(head->no_name) + sizeof(head->names) };
	memcpy(head->names, wanted, sizeof(wanted));
}

/* Huge pages fill a whole section a fifth faster, and would fill the gaps in any other. */
static void advise_pages(unsigned char *out, size_t size, bool is_whole)
{
	size_t skipped = ALIGN_UP((uintptr_t)out, HUGE_PAGE_BYTES) - (uintptr_t)out;

	if (size > skipped + HUGE_PAGE_BYTES)
		madvise(out + skipped, ALIGN_DOWN(size - skipped, HUGE_PAGE_BYTES),
			is_whole ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

/* NULL for a section that is unpacked at once. */
static struct packed_section *on_demand(struct dwarf_image *image, const char *name)
{
	if (!strcmp(name, ".debug_info"))
		return &image->info;
	if (!strcmp(name, ".debug_line"))
		return &image->line;
	return strcmp(name, ".debug_str") ? NULL : &image->str;
}

static int add_section(struct dwarf_image *image, const struct elf_file *file, const char *name,
		       const struct source *source, unsigned char *out)
{
	bool relocates = needs_relocating(file);
	struct packed_section *later = source->compression == ELFCOMPRESS_ZLIB && !relocates
					       ? on_demand(image, name)
					       : NULL;
	int ret;

	advise_pages(out, source->size, !later);
	if (later)
		return packed_section_open(later, file, source->bytes, out, source->size);
	ret = unpack_whole(source, out) ? 0 : -ENOEXEC;
	if (!ret && relocates)
		ret = relocate(file, source, out);
	elf_file_release_pages(file);
	return ret;
}

static int build_image(struct dwarf_image *image, const struct elf_file *file,
		       const struct source *sources, size_t size)
{
	auto_free struct image_head *head = calloc(1, size);
	size_t offset = sizeof(*head);

	if (!head)
		return -ENOMEM;
	start_image(file, head);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		int ret;

		if (!sources[i].number)
			continue;
		ret = add_section(image, file, wanted[i], &sources[i],
				  (unsigned char *)head + offset);
		if (ret)
			return ret;
		head->sections[i] =
			(Elf64_Shdr){ .sh_name = (uint32_t)(sizeof(head->no_name) + i * NAME_BYTES),
				      .sh_type = SHT_PROGBITS,
				      .sh_offset = offset,
				      .sh_size = sources[i].size };
		offset += sources[i].size + GAP_BYTES;
	}
	return elf_file_adopt(take_ptr(head), size, &image->made);
}

/* libdw unpacks every section that it knows, and reads strings until it meets a NUL. */
static bool serves_as_it_is(const struct elf_file *file)
{
	static const char *const strings[] = { ".debug_str", ".debug_line_str" };
	const char *name;
	GElf_Shdr header;
	size_t names;

	if (needs_relocating(file) || elf_getshdrstrndx(file->elf, &names))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED ||
		    !(name = elf_strptr(file->elf, names, header.sh_name)) ||
		    strstr(name, ".zdebug"))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		struct cursor bytes = elf_file_section_bytes(file, strings[i]);
		struct cursor last = cursor_at(bytes, bytes.size - 1);

		if (cursor_u8(&last))
			return false;
	}
	return true;
}

int dwarf_image_open(struct dwarf_image *image, const struct elf_file *file)
{
	uint64_t limit = MIN(DWARF_IMAGE_BYTES_MAX, DWARF_IMAGE_GROWTH_MAX * file->bytes.size);
	struct source sources[ARRAY_SIZE(wanted)];
	uint64_t size = sizeof(struct image_head);
	int ret;

	if (serves_as_it_is(file)) {
		image->file = file;
		return 0;
	}
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		sources[i] = find_source(file, wanted[i]);
		size += sources[i].size + GAP_BYTES;
		if (sources[i].size > limit || size > limit)
			return -ENOEXEC;
	}
	ret = build_image(image, file, sources, size);
	image->file = image->made;
	if (ret)
		dwarf_image_close(image);
	return ret;
}

size_t dwarf_image_bytes(const struct dwarf_image *image)
{
	const struct packed_section *sections[] = { &image->info, &image->line, &image->str };
	size_t bytes = image->made ? image->made->bytes.size : 0;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		bytes += sections[i]->held_bytes - sections[i]->size;
	return bytes;
}

void dwarf_image_close(struct dwarf_image *image)
{
	packed_section_free(&image->info);
	packed_section_free(&image->line);
	packed_section_free(&image->str);
	elf_file_close(image->made);
	*image = (struct dwarf_image){ 0 };
}
