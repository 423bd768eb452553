#include "object/elf_file.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/error.h"

#define LARGE_FILE_BYTES (32 * MIB)
#define LOOKUPS_PER_RELEASE 256
#define SEGMENTS_MAX 1024 /* a lookup scans them all */
#define SECTIONS_MAX (256 * KIB)
#define NOTES_BYTES_MAX MIB	    /* searched for the build ID, in all; sections can overlap */
#define FIRST_NOTES_BYTES (4 * KIB) /* linkers put the build ID in the first page */

static void start_libelf(void)
{
	elf_version(EV_CURRENT);
}

static struct cursor file_range(const struct elf_file *file, uint64_t file_off, uint64_t size)
{
	struct cursor rest = cursor_at(file->bytes, file_off);

	return cursor_take(&rest, size);
}

static bool search_notes(struct elf_file *file, uint64_t file_off, uint64_t size, uint64_t align,
			 uint64_t *budget_bytes)
{
	size = MIN(size, *budget_bytes);
	*budget_bytes -= size;
	return build_id_from_notes(file_range(file, file_off, size), align == 8 ? 8 : 4,
				   &file->build_id);
}

static void find_build_id(struct elf_file *file)
{
	uint64_t budget_bytes = NOTES_BYTES_MAX;
	GElf_Shdr header;

	/* Sections first: a debug file's segments can point at bytes that it does not have. */
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE &&
		    search_notes(file, header.sh_offset, header.sh_size, header.sh_addralign,
				 &budget_bytes))
			return;
	budget_bytes = NOTES_BYTES_MAX;
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_NOTE &&
		    search_notes(file, segment->p_offset, segment->p_filesz, segment->p_align,
				 &budget_bytes))
			return;
	elf_file_supplement(file, true, &file->build_id);
}

/*
 * Counted before libelf sees the file, since it allocates for every section at once. A count too
 * large for e_shnum is stored as the size of section 0.
 */
static uint64_t count_sections(struct cursor file, bool is_64)
{
	const size_t word = is_64 ? 8 : 4;
	struct cursor count = cursor_at(file, is_64 ? offsetof(Elf64_Ehdr, e_shnum)
						    : offsetof(Elf32_Ehdr, e_shnum));
	struct cursor table = cursor_at(file, is_64 ? offsetof(Elf64_Ehdr, e_shoff)
						    : offsetof(Elf32_Ehdr, e_shoff));
	const uint64_t table_off = cursor_uint(&table, word);
	struct cursor first = cursor_at(file, table_off);

	cursor_skip(&first, is_64 ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size));
	return cursor_u16(&count) ?: table_off ? cursor_uint(&first, word) : 0;
}

static int parse_headers(struct elf_file *file, void *image, size_t size)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const unsigned char *ident;
	struct cursor start;
	GElf_Phdr segment;

	start = file->bytes = cursor_over(image, size);
	ident = cursor_bytes(&start, EI_NIDENT);
	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0 || ident[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	if (count_sections(file->bytes, ident[EI_CLASS] != ELFCLASS32) > SECTIONS_MAX)
		return -EFBIG;
	pthread_once(&once, start_libelf);
	file->elf = elf_memory(image, size);
	if (!file->elf || !gelf_getehdr(file->elf, &file->header))
		return -ENOEXEC;
	if (file->header.e_phnum > SEGMENTS_MAX)
		return -EFBIG;
	for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
		if (vec_push(&file->segments, segment))
			return -ENOMEM;
	find_build_id(file);
	memcpy(file->first_bytes, image, MIN(size, sizeof(file->first_bytes)));
	file->build_id_at = memmem(image, MIN(size, FIRST_NOTES_BYTES), file->build_id.bytes,
				   file->build_id.size);
	return 0;
}

int elf_file_open(int fd, struct elf_file **file)
{
	return elf_file_open_member(fd, &(struct archive_member){ 0 }, file);
}

int elf_file_open_member(int fd, const struct archive_member *member, struct elf_file **file)
{
	struct elf_file *opened with_cleanup(elf_file_closep) = calloc(1, sizeof(*opened));
	struct stat st;
	int ret;

	if (!opened)
		return -ENOMEM;
	if (fstat(fd, &st))
		return neg_errno();
	if (!S_ISREG(st.st_mode) || st.st_size < EI_NIDENT ||
	    member->start_off + member->size > (uint64_t)st.st_size)
		return -ENOEXEC;
	ret = filemap_open(&opened->map, fd, (size_t)st.st_size);
	if (!ret)
		ret = parse_headers(opened, (char *)opened->map.data + member->start_off,
				    member->size ?: opened->map.size);
	if (!ret)
		*file = take_ptr(opened);
	return ret;
}

int elf_file_adopt(void *image, size_t size, struct elf_file **file)
{
	struct elf_file *opened with_cleanup(elf_file_closep) = calloc(1, sizeof(*opened));
	int ret;

	if (!opened) {
		free(image);
		return -ENOMEM;
	}
	opened->heap = image;
	ret = parse_headers(opened, image, size);
	if (!ret)
		*file = take_ptr(opened);
	return ret;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	vec_free(&file->segments);
	filemap_close(&file->map);
	free(file->heap);
	free(file);
}

bool elf_file_off_to_vaddr(const struct elf_file *file, uint64_t file_off, uint64_t *elf_vaddr)
{
	const GElf_Phdr *found = NULL;

	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD &&
		    file_off - segment->p_offset < segment->p_filesz &&
		    (!found || !(found->p_flags & PF_X)))
			found = segment;
	if (found)
		*elf_vaddr = file_off - found->p_offset + found->p_vaddr;
	return found;
}

static const GElf_Phdr *segment_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

bool elf_file_vaddr_to_off(const struct elf_file *file, uint64_t elf_vaddr, uint64_t *file_off)
{
	const GElf_Phdr *segment = segment_at(file, elf_vaddr);

	if (segment)
		*file_off = elf_vaddr - segment->p_vaddr + segment->p_offset;
	return segment;
}

struct cursor elf_file_at_vaddr(const struct elf_file *file, uint64_t elf_vaddr)
{
	const GElf_Phdr *segment = segment_at(file, elf_vaddr);
	struct cursor rest;

	if (!segment)
		return (struct cursor){ .failed = true };
	rest = cursor_at(file->bytes, segment->p_offset);
	rest = cursor_take(&rest, MIN(segment->p_filesz, cursor_left(&rest)));
	cursor_skip(&rest, elf_vaddr - segment->p_vaddr);
	return cursor_take(&rest, cursor_left(&rest));
}

const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	vec_for_each(segment, &file->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(file->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *found;

		if (!gelf_getshdr(section, header))
			continue;
		found = elf_strptr(file->elf, names, header->sh_name);
		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	GElf_Shdr header;

	if (!elf_file_section(file, name, &header) || header.sh_type == SHT_NOBITS)
		return (struct cursor){ .failed = true };
	return file_range(file, header.sh_offset, header.sh_size);
}

const char *elf_file_supplement(const struct elf_file *file, bool is_supplement,
				struct build_id *checksum)
{
	struct cursor link = elf_file_section_bytes(file, ".debug_sup");
	const bool fits = cursor_u16(&link) == 5 && cursor_u8(&link) == is_supplement;
	const char *path = cursor_str(&link);
	const uint64_t size = cursor_uleb(&link);

	if (!fits || !size || size > MIN(BUILD_ID_MAX_BYTES, cursor_left(&link)))
		return NULL;
	*checksum = (struct build_id){ .size = (uint8_t)size };
	cursor_read(&link, checksum->bytes, size);
	return path;
}

bool elf_file_has_changed(const struct elf_file *file)
{
	if (!file)
		return false;
	return memcmp(file->bytes.data, file->first_bytes,
		      MIN(file->bytes.size, sizeof(file->first_bytes))) != 0 ||
	       (file->build_id_at &&
		memcmp(file->build_id_at, file->build_id.bytes, file->build_id.size) != 0) ||
	       filemap_shrank(&file->map);
}

void elf_file_release_pages(const struct elf_file *file)
{
	if (file)
		filemap_release_pages(&file->map);
}

void elf_file_note_lookup(struct elf_file *file)
{
	if (file && file->map.size >= LARGE_FILE_BYTES &&
	    ++file->lookups % LOOKUPS_PER_RELEASE == 0)
		elf_file_release_pages(file);
}
