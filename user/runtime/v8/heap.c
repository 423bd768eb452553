#include "runtime/v8/heap.h"

#include <unistr.h>

#define WEAK_BIT 2

/* A string's instance type is a set of flags. */
#define STRING_TYPES_END 128
#define STRING_SHAPE_MASK 7
#define STRING_IS_ONE_BYTE 8
#define STRING_IS_UNCACHED 16 /* an external one, which then does not point to its characters */

enum string_shape {
	SHAPE_SEQUENTIAL = 0,
	SHAPE_CONS = 1,
	SHAPE_EXTERNAL = 2,
	SHAPE_SLICED = 3,
	SHAPE_THIN = 5,
};

#define STRING_LENGTH 12
#define STRING_FIRST 16	 /* the characters, or the string that has the first of them */
#define STRING_SECOND 24 /* the rest, a slice's offset, or external characters */
#define STRING_STEPS_MAX 256

bool v8_read_memory(const struct v8_heap *heap, uint64_t runtime_addr, void *data, size_t size)
{
	return read_budget_spend(heap->budget, READ_COST_BYTES + size) &&
	       !process_read_memory(heap->process, runtime_addr, data, size);
}

bool v8_read(const struct v8_heap *heap, uint64_t object, uint64_t offset, void *data, size_t size)
{
	return v8_is_object(object) &&
	       v8_read_memory(heap, v8_field_addr(object, offset), data, size);
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
	uint64_t word;

	return v8_read(heap, object, offset, &word, sizeof(word)) ? word : 0;
}

int v8_type_of(const struct v8_heap *heap, uint64_t object)
{
	const uint64_t offset = (uint64_t)heap->build->constants[V8_INSTANCE_TYPE_OFFSET];
	uint16_t type;

	return v8_read(heap, v8_field(heap, object, 0), offset, &type, sizeof(type)) ? type : -1;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
	const int32_t length = v8_small_integer(v8_field(heap, array, V8_ARRAY_LENGTH));

	if (length < 0 || index >= (uint64_t)length)
		return 0;
	return v8_field(heap, array, V8_ARRAY_DATA + index * sizeof(uint64_t)) &
	       ~(uint64_t)WEAK_BIT;
}

bool v8_copy_memory(const struct v8_heap *heap, uint64_t runtime_addr, int64_t size,
		    struct buf *bytes)
{
	char *room;

	buf_truncate(bytes, 0);
	if (size < 0 || size > (int64_t)V8_TABLE_BYTES_MAX)
		return false;
	room = buf_reserve(bytes, (size_t)size);
	if (!room || (size && !v8_read_memory(heap, runtime_addr, room, (size_t)size)))
		return false;
	buf_commit(bytes, (size_t)size);
	return true;
}

bool v8_copy_byte_array(const struct v8_heap *heap, uint64_t array, struct buf *bytes)
{
	const bool has_trusted = heap->build->constants[V8_TYPE_TRUSTED_BYTE_ARRAY];

	if (!(has_trusted && v8_is(heap, array, V8_TYPE_TRUSTED_BYTE_ARRAY)) &&
	    !v8_is(heap, array, V8_TYPE_BYTE_ARRAY))
		return false;
	return v8_copy_memory(heap, v8_field_addr(array, V8_ARRAY_DATA),
			      v8_small_integer(v8_field(heap, array, V8_ARRAY_LENGTH)), bytes);
}

/*
 * A stale pointer can lead to any bytes, and any small number passes for a string's
 * type. But only a true map has the map of maps for its own, which in turn has itself.
 */
static bool has_true_map(const struct v8_heap *heap, uint64_t object)
{
	const uint64_t map = v8_field(heap, object, 0), meta_map = v8_field(heap, map, 0);

	return meta_map && meta_map != map && v8_field(heap, meta_map, 0) == meta_map;
}

static int string_type_of(const struct v8_heap *heap, uint64_t string, int32_t *length)
{
	const int type = v8_type_of(heap, string);

	if (type < 0 || type >= STRING_TYPES_END || !has_true_map(heap, string) ||
	    !v8_read(heap, string, STRING_LENGTH, length, sizeof(*length)) || *length < 0)
		return -1;
	return type;
}

int32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	int32_t length;

	return string_type_of(heap, string, &length) < 0 ? -1 : length;
}

static bool read_characters(const struct v8_heap *heap, uint64_t runtime_addr, int type,
			    uint64_t start, uint32_t count, uint16_t *units)
{
	const size_t unit_bytes = type & STRING_IS_ONE_BYTE ? 1 : 2;

	if (!v8_read_memory(heap, runtime_addr + start * unit_bytes, units, count * unit_bytes))
		return false;
	for (size_t i = count; unit_bytes == 1 && i-- > 0;)
		units[i] = ((const uint8_t *)units)[i];
	return true;
}

/* Reads from `start` to the end of the flat string that holds it, at most. Returns how much. */
static uint32_t read_piece(const struct v8_heap *heap, uint64_t string, uint64_t start,
			   uint32_t count, uint16_t *units, int *steps_left)
{
	int32_t length;
	int type;

	while (--*steps_left > 0 && (type = string_type_of(heap, string, &length)) >= 0 &&
	       start < (uint64_t)length) {
		const int shape = type & STRING_SHAPE_MASK;
		uint64_t next, addr = v8_field_addr(string, STRING_FIRST);

		count = (uint32_t)MIN(count, (uint64_t)length - start);
		if (shape == SHAPE_EXTERNAL)
			addr = type & STRING_IS_UNCACHED ? 0
							 : v8_field(heap, string, STRING_SECOND);
		if (shape == SHAPE_SEQUENTIAL || shape == SHAPE_EXTERNAL)
			return addr && read_characters(heap, addr, type, start, count, units)
				       ? count
				       : 0;
		next = v8_field(heap, string, STRING_FIRST);
		if (shape == SHAPE_SLICED) {
			start += (uint32_t)v8_small_integer(v8_field(heap, string, STRING_SECOND));
		} else if (shape == SHAPE_CONS) {
			length = v8_string_length(heap, next);
			if (length >= 0 && start >= (uint64_t)length) {
				start -= (uint64_t)length;
				next = v8_field(heap, string, STRING_SECOND);
			}
		} else if (shape != SHAPE_THIN) {
			return 0;
		}
		string = next;
	}
	return 0;
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		    uint16_t *units)
{
	int steps_left = STRING_STEPS_MAX;

	for (uint32_t done = 0, part; done < count; done += part) {
		part = read_piece(heap, string, (uint64_t)start + done, count - done, units + done,
				  &steps_left);
		if (!part)
			return false;
	}
	return true;
}

bool v8_string_append(const struct v8_heap *heap, uint64_t string, uint32_t start, uint32_t count,
		      struct buf *text)
{
	uint16_t units[V8_NAME_UNITS_MAX];

	count = MIN(count, V8_NAME_UNITS_MAX);
	if (!v8_string_read(heap, string, start, count, units))
		return false;
	for (uint32_t i = 0; i < count;) {
		uint8_t bytes[4];
		ucs4_t character;

		i += (uint32_t)u16_mbtouc(&character, units + i, count - i);
		/* A NUL would end the name. */
		buf_add(text, bytes, (size_t)u8_uctomb(bytes, character ?: ' ', sizeof(bytes)));
	}
	return !buf_status(text);
}
