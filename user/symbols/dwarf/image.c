#include "symbols/dwarf/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <zstd.h>

#include "base/io/file.h"
#include "base/memory_limit.h"
#include "symbols/elf/symbol_section.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define NAME_BYTES 24
#define HUGE_PAGE_BYTES (2 * MIB)

/* About what a sparse section holds at most: its checkpoints, and the units that a reader loads. */
#define SPARSE_HELD_BYTES (40 * MIB)

/* Zeros after each section end its last string. */
#define GAP_BYTES 8

static const char wanted[][NAME_BYTES] = {
	".debug_info", ".debug_abbrev",	     ".debug_aranges", ".debug_line",	".debug_line_str",
	".debug_str",  ".debug_str_offsets", ".debug_addr",    ".debug_ranges", ".debug_rnglists",
};

/* A section as the original file has it. */
struct source {
	Elf_Scn *section;     /* NULL if the file lacks it */
	struct cursor bytes;  /* after the header of its compression */
	uint32_t compression; /* ELFCOMPRESS_*, or 0 */
	bool is_zdebug;	      /* compressed in GNU's former way, which is left to libelf */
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

static struct source source_of(const struct elf_file *file, Elf_Scn *section, bool is_zdebug)
{
	const size_t word = elf_file_word_bytes(file);
	struct source source = { .section = section, .is_zdebug = is_zdebug };
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS || !header.sh_size)
		return (struct source){ 0 };
	source.bytes = section_contents(file, &header);
	source.size = header.sh_size;
	if (source.is_zdebug) {
		source.size = (uint64_t)dwelf_scn_gnu_compressed_size(source.section);
	} else if (header.sh_flags & SHF_COMPRESSED) {
		source.compression = (uint32_t)cursor_uint(&source.bytes, word) ?: UINT32_MAX;
		source.size = cursor_uint(&source.bytes, word);
		cursor_skip(&source.bytes, word);
	}
	return source;
}

static struct source find_source(const struct elf_file *file, const char *name)
{
	char zdebug[NAME_BYTES + 1];
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, name, &header);

	snprintf(zdebug, sizeof(zdebug), ".z%.*s", NAME_BYTES - 2, name + 1);
	return source_of(file, section ?: elf_file_section(file, zdebug, &header), !section);
}

bool dwarf_is_present(const struct elf_file *file)
{
	return file && find_source(file, ".debug_info").section;
}

static int unpack_zdebug(const struct source *source, unsigned char *out)
{
	const Elf_Data *data = elf_compress_gnu(source->section, 0, 0) < 0
				       ? NULL
				       : elf_getdata(source->section, NULL);

	if (!data || !data->d_buf || data->d_size != source->size)
		return -ENOEXEC;
	memcpy(out, data->d_buf, source->size);
	return 0;
}

static int unpack_zlib(const void *packed, size_t packed_size, unsigned char *out, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	enum libdeflate_result result;

	if (!decompressor)
		return -ENOMEM;
	result = libdeflate_zlib_decompress(decompressor, packed, packed_size, out, size, NULL);
	libdeflate_free_decompressor(decompressor);
	return result == LIBDEFLATE_SUCCESS ? 0 : -ENOEXEC;
}

static int unpack_whole(const struct source *source, unsigned char *out)
{
	struct cursor bytes = source->bytes;
	size_t packed_size = cursor_left(&bytes);
	const void *packed = cursor_bytes(&bytes, packed_size);

	if (!packed)
		return -ENOEXEC;
	if (source->is_zdebug)
		return unpack_zdebug(source, out);
	switch (source->compression) {
	case 0:
		memcpy(out, packed, packed_size);
		return 0;
	case ELFCOMPRESS_ZLIB:
		return unpack_zlib(packed, packed_size, out, source->size);
	case ELFCOMPRESS_ZSTD:
		return ZSTD_decompress(out, source->size, packed, packed_size) == source->size
			       ? 0
			       : -ENOEXEC;
	default:
		return -ENOEXEC;
	}
}

int dwarf_section_read(const struct elf_file *file, Elf_Scn *section, uint64_t max_bytes,
		       struct cursor *bytes, void **unpacked)
{
	const struct source source = source_of(file, section, false);

	*bytes = source.bytes;
	if (!source.compression)
		return bytes->failed ? -ENOEXEC : 0;
	if (!source.size || source.size > max_bytes)
		return -ENOEXEC;
	if (memory_share(source.size, 2) < source.size)
		return -EFBIG;
	*unpacked = malloc(source.size);
	*bytes = cursor_over(*unpacked, source.size);
	return *unpacked ? unpack_whole(&source, *unpacked) : -ENOMEM;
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
	struct cursor entries = find_relocations(file, elf_ndxscn(source->section));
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

static Elf64_Shdr section_header(size_t index, uint64_t offset, uint64_t size)
{
	const size_t names_off =
		offsetof(struct image_head, names) - offsetof(struct image_head, no_name);

	return (Elf64_Shdr){ .sh_name = (uint32_t)(names_off + index * NAME_BYTES),
			     .sh_type = SHT_PROGBITS,
			     .sh_offset = offset,
			     .sh_size = size };
}

/* Huge pages make a whole section quicker to fill, but would make a sparse one whole. */
static void advise_pages(unsigned char *out, size_t size, bool is_whole)
{
	size_t skipped = ALIGN_UP((uintptr_t)out, HUGE_PAGE_BYTES) - (uintptr_t)out;

	if (size > skipped + HUGE_PAGE_BYTES)
		madvise(out + skipped, ALIGN_DOWN(size - skipped, HUGE_PAGE_BYTES),
			is_whole ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

static bool is_kept_sparse(const struct elf_file *file, const char *name,
			   const struct source *source)
{
	return !strcmp(name, ".debug_info") && !needs_relocating(file) &&
	       source->compression == ELFCOMPRESS_ZLIB && source->size > DWARF_WHOLE_INFO_BYTES_MAX;
}

static int add_section(struct dwarf_image *image, const struct elf_file *file, const char *name,
		       const struct source *source, unsigned char *out)
{
	const bool relocates = needs_relocating(file);
	const bool is_sparse = is_kept_sparse(file, name, source);
	int ret;

	advise_pages(out, source->size, !is_sparse);
	if (is_sparse)
		return sparse_info_open(file, source->bytes, out, source->size, &image->sparse);
	image->whole_bytes += source->size;
	ret = unpack_whole(source, out);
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

		if (!sources[i].section)
			continue;
		ret = add_section(image, file, wanted[i], &sources[i],
				  (unsigned char *)head + offset);
		if (ret)
			return ret;
		head->sections[i] = section_header(i, offset, sources[i].size);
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
	const uint64_t limit = dwarf_unpacked_bytes_max(file);
	struct source sources[ARRAY_SIZE(wanted)];
	uint64_t size = sizeof(struct image_head), held_bytes = 0;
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
		held_bytes += is_kept_sparse(file, wanted[i], &sources[i])
				      ? MIN(sources[i].size, SPARSE_HELD_BYTES)
				      : sources[i].size;
	}
	if (memory_share(held_bytes, 2) < held_bytes)
		return -EFBIG;
	ret = build_image(image, file, sources, size);
	image->file = image->made;
	if (ret)
		dwarf_image_close(image);
	return ret;
}

void dwarf_image_spill(struct dwarf_image *image, const char *dir)
{
	auto_close int dir_fd = -1, fd = -1;
	struct elf_file *spilled;
	struct statvfs disk;

	if (image->sparse || image->whole_bytes < DWARF_SPILLED_BYTES_MIN ||
	    image->whole_bytes > DWARF_SPILLED_BYTES_MAX)
		return;
	dir_fd = file_open_dir_to_fill(dir, 0700);
	if (fstatvfs(dir_fd, &disk) ||
	    (uint64_t)disk.f_bavail * disk.f_frsize < DWARF_SPILL_FREE_BYTES_MIN)
		return;
	fd = openat(dir_fd, ".", O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, image->made->bytes.data, image->made->bytes.size) ||
	    elf_file_open(fd, &spilled))
		return;
	elf_file_close(image->made);
	image->file = image->made = spilled;
	image->whole_bytes /= DWARF_SPILLED_PARTS;
}

int dwarf_image_borrow(struct dwarf_image *image, const struct elf_file *file,
		       const struct dwarf_section *sections, size_t count)
{
	struct image_head *head = calloc(1, sizeof(*head));

	if (!head)
		return -ENOMEM;
	start_image(file, head);
	count = MIN(count, ARRAY_SIZE(wanted));
	for (size_t i = 0; i < count; i++) {
		snprintf(head->names[i], NAME_BYTES, "%s", sections[i].name);
		head->sections[i] = section_header(i, 0, 0);
	}
	if (elf_file_adopt(head, sizeof(*head), &image->made))
		return -ENOMEM;
	image->file = image->made;
	/*
	 * libelf lets its user supply a section's buffer, and does not free that. Debian 12's libdw
	 * asks for the translated data, and later ones for the raw data.
	 */
	for (size_t i = 0; i < count; i++) {
		Elf_Scn *section = elf_getscn(image->file->elf, 2 + i);
		Elf_Data *data = elf_getdata(section, NULL), *raw = elf_rawdata(section, NULL);
		struct cursor bytes = sections[i].bytes;

		if (!data || !raw)
			return -ENOMEM;
		raw->d_size = data->d_size = cursor_left(&bytes);
		raw->d_buf = data->d_buf = (void *)cursor_bytes(&bytes, data->d_size);
	}
	return 0;
}

bool dwarf_image_load(struct dwarf_image *image, const Dwarf_Die *entry)
{
	if (image->sparse && !image->is_damaged)
		image->is_damaged = sparse_info_load(image->sparse, entry->addr) != 0;
	return !image->is_damaged;
}

void dwarf_image_trim(struct dwarf_image *image, size_t max_bytes)
{
	if (image->sparse)
		sparse_info_trim(image->sparse, max_bytes);
}

size_t dwarf_image_bytes(const struct dwarf_image *image)
{
	return image->whole_bytes + (image->sparse ? sparse_info_bytes(image->sparse) : 0);
}

void dwarf_image_close(struct dwarf_image *image)
{
	sparse_info_free(image->sparse);
	elf_file_close(image->made);
	*image = (struct dwarf_image){ 0 };
}
