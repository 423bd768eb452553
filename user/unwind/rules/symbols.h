/*
 * What a file's own symbols tell the walk: where a function without tables starts, and which
 * function is the first of a coroutine although its tables give it a caller.
 *
 * Both are seldom asked, so the symbols are searched in place, with no index.
 */
#pragma once

#include "object/elf_file.h"

/* The ELF address at which the function that holds another starts, or 0. */
uint64_t function_symbol_start(const struct elf_file *file, uint64_t elf_vaddr);

/*
 * A library that copies its coroutines on and off the thread's stack keeps only the part below such
 * a function. What lies above is left over from others, and only the function's name tells so.
 */
struct root_function {
	uint64_t start, end; /* ELF addresses; equal if the file has none */
};

/* `path` tells which library the file is, so that other files' symbols are never read. */
struct root_function root_function_find(const struct elf_file *file, const char *path);
