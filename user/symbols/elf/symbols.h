/*
 * Names for the addresses of one ELF file: a program, a library, a vmlinux or a module. It draws on
 * the file and its debug file together, and reads each table only when a lookup first needs it.
 * One thread owns it.
 *
 * A module (ET_REL) has no addresses of its own, so its code sections are laid out in order, from
 * 0 and with .init* last, as the kernel does. elf_symbols_find() tells where a function lies then.
 */
#pragma once

#include "object/elf_file.h"
#include "symbols/elf/find/split_files.h"
#include "symbols/elf/layout.h"
#include "symbols/namer.h"

enum elf_detail {
	ELF_FUNCTION, /* one frame with no line, which needs no DWARF */
	ELF_LINES,    /* inlined calls and source lines too */
};

/* The parts of one build. One of the first two must be there. */
struct elf_parts {
	struct elf_file *binary, *debug;
	struct elf_file *shared;   /* the DWARF that dwz moved out of them */
	struct split_files *split; /* may be NULL */
};

/* Closes them all, and leaves NULLs. */
void elf_parts_close(struct elf_parts *parts);

struct elf_symbols;

/* Takes over the parts, even when it fails. finder.h finds them. 0 or -ENOMEM. */
int elf_symbols_new(struct elf_parts *parts, struct elf_symbols **symbols);
void elf_symbols_free(struct elf_symbols *symbols);
DEFINE_CLEANUP(struct elf_symbols *, elf_symbols_free);

/*
 * Where there is only a debug file, tells where a segment of the binary's code lies, in case the
 * two have different bases. Call it before the first lookup.
 */
void elf_symbols_place_code(struct elf_symbols *symbols, struct code_range segment);

/*
 * CAUSE_NONE, or why the address has no name: CAUSE_STRIPPED, CAUSE_NO_SYMBOL, CAUSE_BAD_ELF or
 * CAUSE_OUT_OF_MEMORY. It always fills `symbol`, which holds until the next call. Its names are the
 * linker's (see demangle.h). Addresses in ascending order are fastest.
 */
enum cause elf_symbols_lookup(struct elf_symbols *symbols, uint64_t elf_vaddr,
			      enum elf_detail detail, struct symbol *symbol);

/*
 * The same lookups, as a namer of ELF addresses. The result is borrowed, and is for
 * the owning thread alone. A later call changes its `detail`.
 */
struct namer *elf_symbols_namer(struct elf_symbols *symbols, enum elf_detail detail);

/*
 * The first function or code label with this name, mangled or demangled. 0, -ENOENT or -ENOMEM.
 * It reads all names, so it is not for use once per address.
 */
int elf_symbols_find(struct elf_symbols *symbols, const char *name, uint64_t *elf_vaddr,
		     uint64_t *size);

/* The same among those that start at or after `from_vaddr`: static functions can share a name. */
int elf_symbols_find_from(struct elf_symbols *symbols, const char *name, uint64_t from_vaddr,
			  uint64_t *elf_vaddr, uint64_t *size);

/* For build ID, segments and code. */
const struct elf_parts *elf_symbols_parts(const struct elf_symbols *symbols);

/* Parsed DWARF is dropped when it has passed this much memory and more is needed. */
#define ELF_DWARF_DEFAULT_BYTES (512 * MIB)
void elf_symbols_limit_dwarf(struct elf_symbols *symbols, size_t max_bytes);

/* DWARF that is unpacked from now on is kept in `dir`, which is borrowed (dwarf_image_spill()). */
void elf_symbols_spill_dwarf(struct elf_symbols *symbols, const char *dir);

/* Gives back the files' pages, and returns about how much memory it still holds. */
size_t elf_symbols_rest(struct elf_symbols *symbols);
