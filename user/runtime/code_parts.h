/*
 * Finds all of a function's code without symbols.
 *
 * On x86-64 a compiler moves the blocks that it thinks rare to a second part, far from the first.
 * Each part has its own entry in the unwind tables, and nothing there connects them. But only the
 * parts of one function jump into the middle of each other.
 */
#pragma once

#include "object/elf_file.h"

/* In ELF addresses. A part that was not found is zeroed. */
struct code_parts {
	struct code_part {
		uint64_t start, end;
	} parts[2];
};

/* Of the function that has code at the address. */
struct code_parts code_parts_find(const struct elf_file *file, uint64_t elf_vaddr);

/* Of the function that a symbol names. */
struct code_parts code_parts_of_symbol(const struct elf_file *file, const Elf64_Sym *symbol);

/*
 * Puts the first `max` functions that take the address of a string constant in `users`, and leaves
 * the rest of it as it is. Only on x86-64.
 */
void code_parts_find_users(const struct elf_file *file, const char *string,
			   struct code_parts *users, size_t max);

/*
 * Puts the functions that a part calls or jumps to directly in `found`, each once, and returns how
 * many there are, at most `max`. Only on x86-64.
 */
size_t code_parts_find_callees(const struct elf_file *file, struct code_part caller,
			       struct code_part *found, size_t max);

static inline bool code_part_holds(struct code_part part, uint64_t elf_vaddr)
{
	return elf_vaddr >= part.start && elf_vaddr < part.end;
}

static inline bool code_parts_hold(const struct code_parts *code, uint64_t elf_vaddr)
{
	return code_part_holds(code->parts[0], elf_vaddr) ||
	       code_part_holds(code->parts[1], elf_vaddr);
}
