/*
 * What placing a uprobe needs to know of machine code. A breakpoint anywhere but at the start of an
 * instruction would damage the program, so code that does not decode cleanly gives no address.
 */
#pragma once

#include "object/elf_file.h"
#include "wire/uprobes.h"

/* Of one search for exits. */
#define CODE_FUNCTIONS_MAX 32
#define CODE_EXITS_MAX 64

typedef VEC(uint64_t) code_addr_vec;

bool code_is_executable(const struct elf_file *file, uint64_t elf_vaddr);

/* Past a function's endbr64, which the kernel would have to single-step. */
uint64_t code_skip_landing_pad(const struct elf_file *file, uint64_t elf_vaddr);

/* Past a Go function's check of its stack, after which it may start again from the top. */
uint64_t code_skip_go_stack_check(const struct elf_file *file, uint64_t elf_vaddr);

/* UPROBE_TRAP_EMULATED or UPROBE_TRAP_STEPPED. */
enum uprobe_trap code_trap_at(const struct elf_file *file, uint64_t elf_vaddr);

/* As uprobe_file_cheap_entry(). */
uint64_t code_find_cheap_entry(const struct elf_file *file, uint64_t elf_vaddr,
			       unsigned int arguments);

/* Appends the return instructions, as uprobe_file_add_exits() describes them. 0 or -ENOMEM. */
int code_find_exits(const struct elf_file *file, uint64_t elf_vaddr, code_addr_vec *exits,
		    bool *is_whole);
