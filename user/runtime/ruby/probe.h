/*
 * Recognises Ruby's file, and finds in it what the walk and the step need.
 *
 * Ruby describes none of its structures, and from 3.3 on it exports neither its variables nor its
 * interpreter. So offsets come from a table of versions, and addresses from the code of a few
 * functions of its public interface, which a stripped file has too.
 */
#pragma once

#include "runtime/runtime.h"
#include "wire/ruby_tables.h"

/* As the runtime's recognise(). Its data is a struct ruby_process with ELF addresses. */
bool ruby_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found);

/* Makes those runtime addresses. */
void ruby_relocate(struct ruby_process *ruby, uint64_t bias);

/* The versions that can be read, and then one of zeros. */
extern const struct ruby_layout ruby_layouts[];
