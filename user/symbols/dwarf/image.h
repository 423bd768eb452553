/*
 * A file's DWARF in the form that libdw is given.
 *
 * Left to itself, libdw would unpack every section, without a limit, and it knows neither zstd nor
 * relocations. So where sections are compressed or need relocating, those that tell names and lines
 * are unpacked into a small ELF image of their own. Any other file serves as it is. Every checksum
 * is verified when the image is opened, so a section that fails it never gives a line.
 *
 * Every section of an image is whole but a large .debug_info (sparse_info.h). That makes one rule
 * for the code that reads an image: on coming to an entry of another unit, pass it to
 * dwarf_image_load() before reading it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/dwarf/sparse_info.h"
#include "symbols/elf/layout.h"

/* An image holds at most this much, and at most so many times the size of its file. */
#define DWARF_IMAGE_BYTES_MAX (2 * GIB)
#define DWARF_IMAGE_GROWTH_MAX 64

/* A .debug_info up to this size is unpacked whole, which libdeflate does faster than zlib. */
#define DWARF_WHOLE_INFO_BYTES_MAX (8 * MIB)

/* Zeroed is closed. */
struct dwarf_image {
	const struct elf_file *file; /* what libdw reads */
	struct elf_file *made;	     /* the same, unless the original serves as it is */
	struct sparse_info *sparse;  /* NULL if .debug_info is whole */
	size_t whole_bytes; /* of the sections in `made` that are whole; less once spilled */
	bool is_damaged;    /* a unit could not be loaded, so no answer can be trusted */
};

static inline uint64_t dwarf_unpacked_bytes_max(const struct elf_file *file)
{
	return MIN(DWARF_IMAGE_BYTES_MAX, DWARF_IMAGE_GROWTH_MAX * file->bytes.size);
}

/*
 * One section's contents. If it is compressed they lie in `*unpacked`, which the caller frees in
 * any case. 0, -ENOEXEC if it is damaged or unpacks to over `max_bytes`, -EFBIG if the memory
 * cgroup has no room for it, or -ENOMEM.
 */
int dwarf_section_read(const struct elf_file *file, Elf_Scn *section, uint64_t max_bytes,
		       struct cursor *bytes, void **unpacked);

/* Whether the file, which may be NULL, has a .debug_info. */
bool dwarf_is_present(const struct elf_file *file);

/*
 * `file` must outlive the image. 0, -ENOEXEC if sections are damaged or past the limits,
 * -EFBIG if they would take over half of what the memory cgroup has left, or -ENOMEM; it is then
 * closed.
 */
int dwarf_image_open(struct dwarf_image *image, const struct elf_file *file);
void dwarf_image_close(struct dwarf_image *image);

/* A smaller image is not worth a file, and a larger one would take too much of the disk. */
#define DWARF_SPILLED_BYTES_MIN (128 * KIB)
#define DWARF_SPILLED_BYTES_MAX (32 * MIB)

/* A fuller disk is left alone, since a store on it would make room by evicting recordings. */
#define DWARF_SPILL_FREE_BYTES_MIN (256 * MIB)

/* One part in so many of a spilled image counts as memory, which bounds the disk too. */
#define DWARF_SPILLED_PARTS 4

/*
 * Moves an image that was just unpacked from the heap to a file without a name in `dir`. Of such a
 * file only the pages in use take memory, and the kernel can reclaim them. If that fails, or the
 * image is sparse, it stays as it is.
 */
void dwarf_image_spill(struct dwarf_image *image, const char *dir);

struct dwarf_section {
	const char *name;
	struct cursor bytes; /* from its position on */
};

/* An image over sections that lie elsewhere and outlive it, for `file`'s machine. 0 or -ENOMEM. */
int dwarf_image_borrow(struct dwarf_image *image, const struct elf_file *file,
		       const struct dwarf_section *sections, size_t count);

/* Makes the unit that holds `entry` readable, if it lies in this image. False sets `is_damaged`. */
bool dwarf_image_load(struct dwarf_image *image, const Dwarf_Die *entry);

/* Unloads all units if they take more than `max_bytes`. Entries stay valid, to be loaded again. */
void dwarf_image_trim(struct dwarf_image *image, size_t max_bytes);

/* About how much memory it holds. */
size_t dwarf_image_bytes(const struct dwarf_image *image);
