/* Knows CPython's program or library, and its version, by the symbols that stripping leaves. */
#pragma once

#include "runtime/language.h"

/* As in struct interp_language. */
bool python_is_likely(const char *file_name);
bool python_probe(const struct elf_file *file, const char *file_name, struct interp_image *image);
