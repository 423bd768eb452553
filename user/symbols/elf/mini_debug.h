/*
 * MiniDebugInfo: Fedora and its kin keep the function symbols of a stripped binary in a small ELF
 * file, compressed with xz in the section .gnu_debugdata. This unpacks it for symtab.h to read.
 */
#pragma once

#include "object/elf_file.h"

#define MINI_DEBUG_BYTES_MAX (128 * MIB)

/* 0, -ENOENT if the file has none, -ENOEXEC if it is damaged or too large, or -ENOMEM. */
int mini_debug_open(const struct elf_file *file, struct elf_file **inner);
