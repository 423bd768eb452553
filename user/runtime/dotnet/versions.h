/*
 * The versions of CoreCLR that can be read, and the offsets in which they differ.
 *
 * A file tells its version in a string. From .NET 9 on a process also has a "contract descriptor",
 * with the offsets of its own build in JSON; .NET 10's covers all that is read here. What it says
 * overrides the table, and a runtime whose other structures differ from kprof's is not read.
 */
#pragma once

#include "runtime/code_parts.h"
#include "runtime/runtime.h"
#include "walk/dotnet/structures.h"

#define DOTNET_DESCRIPTOR_BYTES_MAX (256 * KIB)
#define DOTNET_IMAGE_PATH_MAX 4

/* MethodDescChunk. Its methods follow. */
struct clr_method_chunk {
	uint64_t type, next;
	uint8_t size, count;
	uint16_t token_high; /* and flags above it */
};

/* MethodTable */
struct clr_type {
	uint32_t flags, instance_bytes;
	uint32_t flags_and_token;
	uint16_t virtual_count, interface_count;
	uint64_t parent, module, auxiliary, class_or_canonical, slots[2];
};

struct dotnet_version {
	uint32_t major;
	uint32_t type_token_shift;
	bool has_module_override; /* a generic type's `module` may be that of an argument */
	bool has_emitted_buffer;  /* emitted metadata is pointed to, and does not follow its size */

	/* From a Module, pointer by pointer, to its PE image. A later 0 ends the path. */
	uint32_t image_path[DOTNET_IMAGE_PATH_MAX];
	uint32_t module_emitted_metadata;
	uint32_t module_precompiled;
	uint32_t precompiled_functions, precompiled_function_count;
	uint32_t precompiled_composite, precompiled_cold_count, precompiled_methods;
	uint32_t dynamic_method_name;
};

/* An instance's data. Addresses are ELF addresses. */
struct dotnet_process {
	struct dotnet_version version;
	uint64_t globals_vaddr, descriptor_vaddr;
	struct dotnet_layout layout;
	/* These two only in a stripped file: elsewhere the functions have their names. */
	struct code_parts
		collectors[2]; /* gc_heap::garbage_collect(), for workstations and servers */
	struct code_parts
		compiler; /* only in a single-file program: it is otherwise libclrjit.so */
	uint64_t distrust_until_ns; /* set when a method is seen to have given way to another */
};

/* NULL if it cannot be read. */
const struct dotnet_version *dotnet_version_find(unsigned long major);

/* These two are the members of struct runtime. */
bool dotnet_recognise(const struct elf_file *file, const char *file_name,
		      struct runtime_file *found);
enum cause dotnet_attach(struct runtime_instance *instance, const struct process *process);

/* Applies a contract descriptor. False if it is not JSON, or contradicts kprof's structures. */
bool dotnet_apply_descriptor(const void *json, size_t size, struct dotnet_version *version);
