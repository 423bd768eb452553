/*
 * Recognises CPython's program or library, and its version, by the symbols that stripping leaves.
 * The version picks the layout (versions.h); from 3.13 on, the file itself gives a part of it.
 */
#pragma once

#include "runtime/runtime.h"
#include "wire/python_tables.h"

/* The `data` of a file or an instance. attach() turns its ELF addresses into runtime addresses. */
struct python_image {
	struct python_process process;
	/* The evaluation function, less any part that the compiler has moved out of it. */
	uint64_t eval_start, eval_end;
};

static inline const struct python_image *python_image_of(const struct runtime_sample *sample)
{
	return sample->instance->data;
}

/* As recognise() in struct runtime. */
bool python_recognise(const struct elf_file *file, const char *file_name,
		      struct runtime_file *found);
