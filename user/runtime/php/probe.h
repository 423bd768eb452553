/*
 * Recognises PHP's program or library by the symbols that it exports to its extensions, and its
 * version by the header that it sends with each response. The version picks the layout.
 */
#pragma once

#include "runtime/code_parts.h"
#include "runtime/runtime.h"
#include "wire/php_tables.h"

/* The `data` of a file or an instance. */
struct php_image {
	struct php_process process;  /* attach() turns its ELF addresses into runtime addresses */
	struct code_parts evaluator; /* execute_ex() */
	struct code_parts invoker;   /* zend_call_function(), by which native code calls back */
};

static inline const struct php_image *php_image_of(const struct runtime_sample *sample)
{
	return sample->instance->data;
}

/* Opcache's compiled code is in shared memory, unlike that of PCRE's regular expressions. */
static inline bool php_is_jit_buffer(const struct mapping *mapping)
{
	return !mapping->object && mapping->backing.inode;
}

/* As recognise() in struct runtime. */
bool php_recognise(const struct elf_file *file, const char *file_name, struct runtime_file *found);
