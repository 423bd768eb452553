/*
 * Inlined calls and source lines from one file's DWARF, through libdw. This is the folder's door.
 *
 * A reader opens the file as an image (image.h). Each lookup finds the address's unit (units.h) and
 * then its frames (frames.h), so only the units that are asked about are parsed. libdw frees
 * nothing while its handle is open, so memory is bounded by closing the handle and starting again.
 * One thread owns a reader.
 */
#pragma once

#include "symbols/elf/layout.h"
#include "symbols/elf/symbols.h"

typedef VEC(struct symbol_frame) symbol_frame_vec;

struct dwarf_reader;

/*
 * `shared` is dwz's file, or NULL; no other file is ever opened. The arguments must outlive the
 * reader. The errors are those of dwarf_image_open().
 */
int dwarf_reader_new(const struct elf_file *file, const struct elf_file *shared,
		     const struct layout *layout, struct dwarf_reader **reader);
void dwarf_reader_free(struct dwarf_reader *reader);

/*
 * Appends the calls that are active at an address, innermost first, and sets `code` to the part of
 * the function that holds it. Assembly has lines but may have no function: the name is then NULL.
 * Strings hold until the next call. Before it reads another unit, it forgets all that it has
 * parsed if that takes more than `max_bytes`. 0, -ENOENT, -EINVAL if the DWARF is
 * damaged, or -ENOMEM.
 */
int dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			symbol_frame_vec *frames, struct code_range *code);

/* About how much memory it holds. */
size_t dwarf_reader_bytes(const struct dwarf_reader *reader);
