/*
 * Reads of the objects in V8's heap. The process runs meanwhile, and its collector moves and frees
 * objects, so each read may give garbage. Callers check types, and nothing here trusts a length.
 */
#pragma once

#include "runtime/read_budget.h"
#include "runtime/v8/build.h"

/* The length of an array of any kind, as a small integer, and its first element. */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_TABLE_BYTES_MAX (4 * MIB) /* of bytecode, machine code or positions */

struct v8_heap {
	const struct process *process;
	const struct v8_build *build;
	struct read_budget *budget; /* for decoding as well as for reads */
};

bool v8_read_memory(const struct v8_heap *heap, uint64_t runtime_addr, void *data, size_t size);

static inline int32_t v8_small_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

static inline bool v8_is_small_integer(uint64_t word)
{
	return !(uint32_t)word;
}

bool v8_read(const struct v8_heap *heap, uint64_t object, uint64_t offset, void *data, size_t size);

/* A word of an object, or 0. */
uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset);

/* Its instance type, or -1 if it is no object. */
int v8_type_of(const struct v8_heap *heap, uint64_t object);

static inline bool v8_is(const struct v8_heap *heap, uint64_t object, enum v8_constant type)
{
	return heap->build->constants[type] &&
	       v8_type_of(heap, object) == heap->build->constants[type];
}

/* An element of an array of words, as a strong pointer if it is a weak one; or 0. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index);

/* Replaces `bytes` with those of the process. */
bool v8_copy_memory(const struct v8_heap *heap, uint64_t runtime_addr, int64_t size,
		    struct buf *bytes);

/* The same for the contents of a ByteArray or a TrustedByteArray. */
bool v8_copy_byte_array(const struct v8_heap *heap, uint64_t array, struct buf *bytes);

/* In UTF-16 units; -1 if it is no string. */
int32_t v8_string_length(const struct v8_heap *heap, uint64_t string);

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *units);

#define V8_NAME_UNITS_MAX 512

/* Appends a part of a string as UTF-8, up to V8_NAME_UNITS_MAX of it. */
bool v8_string_append(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		      struct buf *text);
