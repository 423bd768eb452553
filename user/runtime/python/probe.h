/*
 * Recognises CPython's program or library, and its version, by the symbols that stripping leaves.
 * The version picks the layout (versions.h); from 3.13 on, the file itself gives most of it. PyPy
 * and a CPython that cannot be read are recognised only so that a note can name them.
 */
#pragma once

#include "runtime/code_parts.h"
#include "runtime/runtime.h"
#include "wire/python_tables.h"

/* The `data` of a file or an instance. */
struct python_image {
	struct python_process process; /* attach() turns its ELF addresses into runtime addresses */
	uint16_t type_shared_keys;     /* as in struct python_version */
	struct code_parts evaluator;
	struct code_parts collector; /* only in a stripped file */
};

static inline const struct python_image *python_image_of(const struct runtime_sample *sample)
{
	return sample->instance->data;
}

/* As recognise() in struct runtime. */
bool python_recognise(const struct elf_file *file, const char *file_name,
		      struct runtime_file *found);
