/*
 * Finds a thread-local variable by the code that reads it, which a stripped file has too. A walk
 * then gets a thread's instance from side_thread_local(). Only for x86-64.
 */
#pragma once

#include "object/elf_file.h"
#include "wire/runtime_tables.h"

/*
 * The variable that a small function loads first. `index_addr` is an ELF address. False unless the
 * code calls __tls_get_addr() or, in a program, uses a constant offset.
 */
bool thread_local_find(const struct elf_file *file, const Elf64_Sym *reader,
		       struct thread_local_place *place);

/*
 * The variable whose offset from the thread pointer a small function returns. `offset_addr` is an
 * ELF address.
 */
bool thread_local_find_by_offset(const struct elf_file *file, const Elf64_Sym *function,
				 struct thread_local_place *place);
