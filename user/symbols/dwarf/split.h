/*
 * Split DWARF (-gsplit-dwarf). The program keeps a skeleton of each unit, with its lines and
 * addresses. The unit's functions and inlined calls are in a .dwo or a package (dwo.h), and belong
 * to the skeleton that has the same 64-bit ID.
 *
 * libdw would open any path that a skeleton names, and Debian 12's reads no package. So each split
 * unit gets a handle of its own, over its sections and its share of the program's.
 */
#pragma once

#include "symbols/dwarf/dwo.h"
#include "symbols/dwarf/image.h"
#include "symbols/elf/find/split_files.h"

/* What all units of a program share. */
struct dwarf_splits {
	const struct split_files *files; /* NULL if there is nowhere to look */
	struct dwo_file package;	 /* the first that had a unit */
	Dwarf_OOM on_out_of_memory;
};

/* Zeroed is closed. */
struct dwarf_split {
	Dwarf_Die root;
	struct dwo_sections sections;

	/* Private. */
	struct dwo_file own; /* closed if it lies in the package */
	struct dwarf_image image;
	Dwarf *dwarf;
	uint64_t base_vaddr;	  /* from which its ranges count */
	struct cursor list_table; /* DWARF 5: at the offsets of its lists of ranges */
	uint8_t offset_bytes;
};

/* The attribute with the .dwo's name, or NULL if the unit is no skeleton. */
Dwarf_Attribute *dwarf_split_name(Dwarf_Die *unit, Dwarf_Attribute *attribute);

/*
 * Finds the other half of a skeleton of `program`. `dir` is where the compiler ran, and may be
 * NULL. 0, -ENOENT if no file has it, -EFBIG as for dwarf_section_read(), or -ENOMEM. Close it in
 * any case.
 */
int dwarf_split_open(struct dwarf_splits *splits, const struct elf_file *program,
		     Dwarf_Die *skeleton, const char *dir, const char *name,
		     struct dwarf_split *split);
void dwarf_split_close(struct dwarf_split *split);

/* dwarf_ranges(), for an entry of a split unit, or of any other if `split` is NULL. */
ptrdiff_t dwarf_split_ranges(const struct dwarf_split *split, Dwarf_Die *entry, ptrdiff_t next,
			     Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end);

size_t dwarf_split_bytes(const struct dwarf_split *split);
