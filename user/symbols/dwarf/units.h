/*
 * The index from an address to the compilation unit that holds it.
 *
 * It is built in two steps, each only when needed. The first reads .debug_aranges, which is cheap.
 * The second, at the first address that is not listed there, reads the root entry of every unit
 * that is not listed: clang writes no .debug_aranges, and a program may mix its units with gcc's.
 */
#pragma once

#include "symbols/dwarf/image.h"
#include "symbols/dwarf/tree.h"

/* Zeroed is unread. The owner frees `spans`. */
struct dwarf_units {
	dwarf_span_vec spans;	  /* `entry_off` is that of the unit's header */
	bool has_listed, has_all; /* the first step is done; the second too */
	bool is_damaged;	  /* some unit's addresses could not be read */

	/* How far libdw has read the units' headers. Zero both when its handle is closed. */
	uint64_t reached_off;
	size_t reached_count;
};

/*
 * Finds the unit's root entry, but does not load the unit. `image` is what `dwarf` reads. 0,
 * -ENOENT, -EINVAL if the unit may be among damaged ones, or -ENOMEM.
 */
int dwarf_units_find(struct dwarf_units *units, Dwarf *dwarf, struct dwarf_image *image,
		     const struct layout *layout, uint64_t elf_vaddr, Dwarf_Die *root);
