/*
 * Which ELF addresses of a file hold code. Symbols and DWARF also describe data and discarded
 * functions, and are checked against this. A kernel module has no addresses of its own, so its
 * sections get theirs here; see symbols.h.
 */
#pragma once

#include "object/elf_file.h"

struct code_range {
	uint64_t start, end; /* ELF addresses */
};

struct layout {
	/* By section number; the range is empty for a section without code. */
	VEC(struct code_range) sections;
	VEC(struct code_range) code; /* sorted; from segments if there are no sections */
	bool is_relocatable;	     /* ET_REL: symbols count from their section */
};

/* `layout` starts zeroed. 0 or -ENOMEM. */
int layout_read(const struct elf_file *file, struct layout *layout);
void layout_free(struct layout *layout);

/* The run of code that holds an address, or NULL. */
const struct code_range *layout_find(const struct layout *layout, uint64_t elf_vaddr);

/* A symbol's address, and whether it lies in code. */
bool layout_place(const struct layout *layout, const GElf_Sym *symbol, uint64_t *elf_vaddr);

/*
 * What to add to the addresses of a debug file to get those of its binary. prelink moves a binary
 * after its debug file was made. 0 if either is NULL.
 */
uint64_t layout_bias(const struct elf_file *binary, const struct elf_file *debug);

/* The same where only a segment of the binary's code is known. */
uint64_t layout_bias_to_segment(struct code_range segment, const struct elf_file *debug);
