/*
 * Which functions the source defines, by name. An alias has a symbol but no definition, while a
 * function that was folded into another keeps its entry: with the other's address, an address
 * outside the code, or none. That tells the two apart (elf/sharing.h).
 */
#pragma once

#include "symbols/dwarf/names.h"

/* `found` is a set of 64-bit hashes. `units` is a set of their roots' offsets. */
struct dwarf_definitions {
	struct hashmap found, units;
};

void dwarf_definitions_init(struct dwarf_definitions *definitions);

/* Leaves it usable. */
void dwarf_definitions_free(struct dwarf_definitions *definitions);

/* Adds those of a loaded unit, unless it was added before. 0, -EINVAL or -ENOMEM. */
int dwarf_definitions_add(struct dwarf_definitions *definitions, struct dwarf_names *names,
			  const struct layout *layout, Dwarf_Die *unit);

/* Whether a symbol's function is defined at `start`, or has no code of its own. */
bool dwarf_definitions_has(const struct dwarf_definitions *definitions, const char *symbol,
			   uint64_t start);
