/* Which compilation unit holds an address. Zeroed is unread. */
#pragma once

#include "symbols/dwarf/image.h"
#include "symbols/dwarf/tree.h"

struct dwarf_units {
	dwarf_span_vec spans; /* `entry_off` is that of the unit's header */
	bool has_listed, has_all;
	bool is_damaged;
	uint64_t reached_off; /* libdw has read the headers before this */
	size_t reached_count;
};

/* The offset of the unit that .debug_aranges gives, which needs no libdw. 0, -ENOENT or -ENOMEM. */
int dwarf_units_find_listed(struct dwarf_units *units, const struct dwarf_image *image,
			    const struct layout *layout, uint64_t elf_vaddr, uint64_t *unit_off);

/* The root entry of the first unit. 0 or -EINVAL. */
int dwarf_units_first(Dwarf *dwarf, struct dwarf_image *image, Dwarf_Die *root);

/*
 * Finds the unit's root entry, but does not fetch the unit. `image` is what `dwarf` reads. 0,
 * -ENOENT, -EINVAL if the unit may be among damaged ones, or -ENOMEM.
 */
int dwarf_units_find(struct dwarf_units *units, Dwarf *dwarf, struct dwarf_image *image,
		     const struct layout *layout, uint64_t elf_vaddr, Dwarf_Die *root);
