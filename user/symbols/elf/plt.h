/*
 * The stubs through which a file calls other files' functions, on x86-64, i386 and arm64. Stubs
 * have no symbols. Each is decoded to find the GOT entry that it jumps through, and is named after
 * that entry's relocation. plt_extent() is cheap, so plt_read() can wait until an address lies
 * within it.
 */
#pragma once

#include "symbols/elf/layout.h"

struct plt_stub {
	uint64_t start, end; /* ELF addresses */
	uint64_t slot;	     /* of the GOT entry that it jumps through */
	const char *name;    /* of its target, in the file; or NULL */
	uint64_t chooser; /* without a name: the address of the ifunc that picks the target, or 0 */
};

typedef VEC(struct plt_stub) plt_stub_vec;

/* From the first section of stubs to the end of the last; empty if there is none. */
struct code_range plt_extent(const struct elf_file *file);

/* All stubs, sorted. `stubs` starts empty. 0 or -ENOMEM. */
int plt_read(const struct elf_file *file, plt_stub_vec *stubs);
