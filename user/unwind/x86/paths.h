/*
 * Finds the frame of x86-64 code that has no tables, by following it to a return and adding up what
 * it does to the stack pointer on the way.
 */
#pragma once

#include "object/elf_file.h"
#include "unwind/rules/rule.h"

/* As machine_read_rule(). */
struct unwind_rule x86_paths_rule(const struct elf_file *file, uint64_t elf_vaddr, bool is_return);

/* As machine_entry_end(). */
uint64_t x86_paths_entry_end(const struct elf_file *file);
