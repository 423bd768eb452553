/*
 * A file's DWARF in the form that libdw is given. Left to itself, libdw would unpack every section,
 * without a limit, and knows neither zstd nor relocations. So where sections are compressed or need
 * relocating, those that tell names and lines are put in an ELF image of their own.
 */
#pragma once

#include "symbols/elf/layout.h"

/* An image holds at most this much, and at most so many times the size of its file. */
#define DWARF_IMAGE_BYTES_MAX (2 * GIB)
#define DWARF_IMAGE_GROWTH_MAX 64

bool dwarf_is_present(const struct elf_file *file);

/*
 * Sets `image` to a new file, or to NULL if `file` serves as it is. 0, -ENOEXEC if sections are
 * damaged or past the limits, or -ENOMEM.
 */
int dwarf_image_make(const struct elf_file *file, struct elf_file **image);
