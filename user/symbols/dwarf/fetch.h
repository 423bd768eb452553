/*
 * Puts in place the parts of an image that libdw is about to read. Each call does nothing where the
 * image is whole. Afterwards, dwarf_image_is_damaged() tells whether any has failed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/dwarf/image.h"

/*
 * To find a unit, libdw reads the header of each one before it, and keeps a kilobyte for each. So
 * the first of these makes .debug_info seem to hold one unit alone, at offset 0; it fails if there
 * is none at `unit_off`. The second undoes that. No libdw handle may be open on the image.
 */
bool dwarf_fetch_narrow(struct dwarf_image *image, uint64_t unit_off);
void dwarf_fetch_widen(struct dwarf_image *image);

/* The headers of all units up to an offset in .debug_info: libdw reads them to find that offset. */
void dwarf_fetch_heads(struct dwarf_image *image, uint64_t offset);

/*
 * A unit's root entry; all of the unit that holds an entry; a unit's table of lines. libdw also
 * reads the text of DW_AT_comp_dir along with the last.
 */
void dwarf_fetch_root(struct dwarf_image *image, Dwarf_Die *root);
void dwarf_fetch_unit(struct dwarf_image *image, Dwarf_Die *entry);
void dwarf_fetch_lines(struct dwarf_image *image, Dwarf_Die *root);

/* DWARF 5 lets a table of lines keep paths in .debug_str, though compilers use .debug_line_str. */
bool dwarf_lines_may_need_str(struct cursor table);

/* Up to `max_bytes` of a string that libdw has pointed to, which may lie in another image. */
void dwarf_fetch_text(struct dwarf_image *image, const char *text, size_t max_bytes);

/*
 * dwarf_formref_die(), with the unit that it leads to. Either may lie in `shared`, the image of
 * dwz's file, which may be closed. It sets `needs_other_units` and fails if narrowing is in the
 * way.
 */
bool dwarf_fetch_reference(struct dwarf_image *image, struct dwarf_image *shared,
			   Dwarf_Attribute *attribute, Dwarf_Die *entry);
