/*
 * A file's DWARF in the form that libdw is given. Left to itself, libdw would unpack every section,
 * without a limit, and knows neither zstd nor relocations. So where sections are compressed or need
 * relocating, those that tell names and lines are put in an ELF image of their own.
 *
 * The three large sections of a file that zlib has compressed start as zeros. Before libdw reads
 * from them, dwarf_fetch.h must have put that part in place.
 */
#pragma once

#include "symbols/dwarf/packed_section.h"
#include "symbols/elf/layout.h"

/* An image holds at most this much, and at most so many times the size of its file. */
#define DWARF_IMAGE_BYTES_MAX (2 * GIB)
#define DWARF_IMAGE_GROWTH_MAX 64

/* Zeroed is closed. */
struct dwarf_image {
	const struct elf_file *file; /* what libdw reads */
	struct elf_file *made;	     /* the same, unless the original serves as it is */

	struct packed_section info, line, str;
	uint64_t heads_end; /* the units before this offset have their first bytes in place */

	/* While libdw is shown one unit alone: libelf's view of .debug_info, and what that was. */
	Elf_Data *narrowed, whole_info;
	bool needs_other_units; /* a reference has led out of that unit */
};

bool dwarf_is_present(const struct elf_file *file);

/*
 * `file` must outlive the image. 0, -ENOEXEC if sections are damaged or past the limits, or
 * -ENOMEM; it is then closed.
 */
int dwarf_image_open(struct dwarf_image *image, const struct elf_file *file);
void dwarf_image_close(struct dwarf_image *image);

/* Whether something could not be fetched, so that libdw may have read zeros in its place. */
static inline bool dwarf_image_is_damaged(const struct dwarf_image *image)
{
	return image->info.is_damaged || image->line.is_damaged || image->str.is_damaged;
}

/* About how much memory it holds. */
size_t dwarf_image_bytes(const struct dwarf_image *image);
