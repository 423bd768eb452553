/*
 * An ELF file, 32 or 64 bits, open for parsing. It has its own mapping and its own libelf handle,
 * and needs no descriptor. libelf and libdw are not thread-safe, so each thread opens its own.
 */
#pragma once

#include <gelf.h>

#include "base/container/vec.h"
#include "base/io/filemap.h"
#include "object/archive.h"
#include "object/build_id.h"

/* A search of a file's contents looks at no more segments than this, since they can overlap. */
#define ELF_SCANNED_SEGMENTS_MAX 24

struct elf_file {
	Elf *elf;
	GElf_Ehdr header;
	VEC(GElf_Phdr) segments;
	struct build_id build_id; /* for DWARF's supplementary file, its checksum */
	struct cursor bytes;	  /* the whole file */

	/* Private. The bytes belong to one of the first two. */
	struct filemap map;
	void *heap;
	unsigned int lookups;			       /* counted by elf_file_note_lookup() */
	unsigned char first_bytes[sizeof(Elf32_Ehdr)]; /* as they were when it was opened */
	const void *build_id_at; /* in `bytes`; NULL unless near their start */
};

/*
 * 0, -ENOEXEC if it is not little-endian ELF, -EFBIG if it is over a limit, or another -errno. `fd`
 * stays the caller's.
 */
int elf_file_open(int fd, struct elf_file **file);

/* The same for a member of the file, whose bytes and offsets then count from its own start. */
int elf_file_open_member(int fd, const struct archive_member *member, struct elf_file **file);

/* The same for an image from malloc(), which it takes over even when it fails. */
int elf_file_adopt(void *image, size_t size, struct elf_file **file);

void elf_file_close(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_close);

static inline uint8_t elf_file_word_bytes(const struct elf_file *file)
{
	return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

/* Through the executable PT_LOAD that holds the offset, else any PT_LOAD. */
bool elf_file_off_to_vaddr(const struct elf_file *file, uint64_t file_off, uint64_t *elf_vaddr);
bool elf_file_vaddr_to_off(const struct elf_file *file, uint64_t elf_vaddr, uint64_t *file_off);

/* From an address to the end of its segment's bytes in the file. Failed if no segment holds it. */
struct cursor elf_file_at_vaddr(const struct elf_file *file, uint64_t elf_vaddr);

/* The first segment of a type, or NULL. */
const GElf_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);

/* The first section of a name, and its header; or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);

/* A section's bytes as they lie in the file. Failed if it is absent or has none. */
struct cursor elf_file_section_bytes(const struct elf_file *file, const char *name);

/*
 * DWARF 5's .debug_sup, which a supplementary file has, and each file that refers to it. Gives the
 * checksum that joins them and the path, or NULL unless the file is of the wanted kind.
 */
const char *elf_file_supplement(const struct elf_file *file, bool is_supplement,
				struct build_id *checksum);

/*
 * Whether it has been cut short or overwritten since it was opened, so that what was parsed no
 * longer fits its bytes. Another build shows in the header or the build ID. It accepts NULL.
 */
bool elf_file_has_changed(const struct elf_file *file);

/* Lets the kernel take back the pages that reading the file has brought in. Both accept NULL. */
void elf_file_release_pages(const struct elf_file *file);

/*
 * Releases the pages of a large file every so many calls: a lookup maps in far more than it reads.
 */
void elf_file_note_lookup(struct elf_file *file);
