/*
 * Finds the frame of arm64 code that has no tables, by following it to a return and noting what it
 * does to the stack pointer, and from where it loads the link register, on the way.
 */
#pragma once

#include "object/elf_file.h"
#include "unwind/rules/rule.h"

/* As machine_read_rule(). */
struct unwind_rule arm64_paths_rule(const struct elf_file *file, uint64_t elf_vaddr,
				    bool is_return);
