/*
 * Landmarks: the few symbols by which a runtime's recognise() knows its file, and finds its
 * variables. Every main program is searched for every runtime's, so a search that fails is cheap.
 */
#pragma once

#include "object/elf_file.h"
#include "wire/runtime_tables.h"

#define LANDMARKS_MAX 64 /* in one search */

/*
 * Looks for `count` names among the symbols that the file defines, and zeroes those of `found`
 * that it lacks. Returns whether it has the first, without which the rest are not looked for.
 *
 * It searches the dynamic symbols, which stripping leaves. With `or_full_table` it goes on to the
 * full table, which a wholly static program may have, and which can be huge.
 */
bool landmarks_find(const struct elf_file *file, const char *const *names, size_t count,
		    bool or_full_table, Elf64_Sym *found);

/* The same in a 32-bit file too. No reader can read one, but a note can name it. */
bool landmarks_find_any_class(const struct elf_file *file, const char *const *names, size_t count,
			      bool or_full_table, Elf64_Sym *found);

/* How a walk finds a landmark that is a variable, with side_variable(). `addr` is an ELF address.
 */
struct exported_variable landmarks_variable(const struct elf_file *file, const Elf64_Sym *symbol);
