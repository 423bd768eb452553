/*
 * The one way to read untrusted binary data. A read past the end gives zero and latches `failed`,
 * after which every read gives zero, so a parser checks once, after a group of reads.
 * Numbers are little-endian, as on every architecture that kprof runs on.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

struct cursor {
	const unsigned char *data;
	size_t size, pos;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .data = data, .size = data ? size : 0 };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->failed ? 0 : cursor->size - cursor->pos;
}

/* The next `size` bytes, unaligned, or NULL. */
static inline const void *cursor_bytes(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor->size - cursor->pos) {
		cursor->failed = true;
		return NULL;
	}
	cursor->pos += size;
	return cursor->data ? cursor->data + cursor->pos - size : NULL;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
	cursor_bytes(cursor, size);
}

static inline void cursor_seek(struct cursor *cursor, uint64_t pos)
{
	if (pos > cursor->size)
		cursor->failed = true;
	else
		cursor->pos = pos;
}

/* Copies the next `size` bytes, or zeros. */
static inline void cursor_read(struct cursor *cursor, void *out, size_t size)
{
	const void *bytes = cursor_bytes(cursor, size);

	if (bytes)
		memcpy(out, bytes, size);
	else
		memset(out, 0, size);
}

/* An unsigned number of at most 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value))
		cursor->failed = true;
	else
		cursor_read(cursor, &value, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

uint64_t cursor_long_uleb(struct cursor *cursor);

/* LEB128. The unsigned form is also Go's and protobuf's varint, and is mostly one byte. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	if (!cursor->failed && cursor->pos < cursor->size && cursor->data[cursor->pos] < 0x80)
		return cursor->data[cursor->pos++];
	return cursor_long_uleb(cursor);
}

int64_t cursor_sleb(struct cursor *cursor);

/* A string whose NUL lies within the data, or "". */
const char *cursor_str(struct cursor *cursor);

/* A cursor over the next `size` bytes, which this one skips. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	struct cursor part = cursor_over(cursor_bytes(cursor, size), size);

	part.failed = cursor->failed;
	return part;
}

/* A copy of the cursor, moved to `pos`. */
static inline struct cursor cursor_at(struct cursor cursor, uint64_t pos)
{
	cursor_seek(&cursor, pos);
	return cursor;
}

/* Moves to where these bytes next occur. If they do not, it stays and returns false. */
bool cursor_find(struct cursor *cursor, const void *bytes, size_t size);
