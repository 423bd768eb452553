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

struct dwarf_answer {
	symbol_frame_vec *frames; /* the caller's */
	struct code_range code;	  /* the part of the function that holds the address */
	bool lacks_split;	  /* the unit's .dwo was not found */
};

struct dwarf_reader;

/*
 * Of `parts` it uses dwz's file and the places of split DWARF. The arguments must outlive the
 * reader. 0, -ENOEXEC if the DWARF is damaged or too large, or -ENOMEM.
 */
int dwarf_reader_new(const struct elf_file *file, const struct elf_parts *parts,
		     const struct layout *layout, struct dwarf_reader **reader);

/* dwarf_image_spill() for its images. Call it before the first question. */
void dwarf_reader_spill(struct dwarf_reader *reader, const char *dir);
void dwarf_reader_free(struct dwarf_reader *reader);

/*
 * Appends the calls that are active at an address to the answer's frames, innermost first. Assembly
 * has lines but may have no function: the name is then NULL. Strings hold until the next call.
 * Before it reads another unit, it forgets all that it has parsed if that takes more than
 * `max_bytes`. 0, -ENOENT, -EINVAL if the DWARF is damaged, or -ENOMEM.
 */
int dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			struct dwarf_answer *answer);

/* A search of all units is made only in a .debug_info up to this size. */
#define DWARF_SEARCHED_INFO_BYTES_MAX (16 * MIB)

/*
 * Whether a symbol at `start` stands for a function of its own (definitions.h), going by the unit
 * that has that code, or by all. 1, 0, -ENOENT if that cannot be told, or -ENOMEM.
 */
int dwarf_reader_defines(struct dwarf_reader *reader, const char *symbol, uint64_t start,
			 bool in_any_unit);

/* Gives back a package's pages, and returns about how much memory it still holds. */
size_t dwarf_reader_rest(const struct dwarf_reader *reader);
