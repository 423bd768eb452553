/*
 * ClickHouse's RowBinary format: little-endian numbers, and a LEB128 length before each string and
 * array. Nothing in it is escaped, so no name can break out of its column.
 */
#pragma once

#include "base/container/buf.h"
#include "base/error.h"
#include "base/io/cursor.h"

static inline void row_add_uint(struct buf *row, uint64_t value, size_t size)
{
	buf_add(row, &value, size);
}

static inline void row_add_length(struct buf *row, uint64_t length)
{
	for (; length >= 0x80; length >>= 7)
		buf_putc(row, (char)(length | 0x80));
	buf_putc(row, (char)length);
}

static inline void row_add_string(struct buf *row, const char *text)
{
	row_add_length(row, strlen(text));
	buf_puts(row, text);
}

/* Most lengths are one byte, and a large answer has millions. */
static inline uint64_t row_read_length(struct cursor *row)
{
	return cursor_left(row) && row->data[row->pos] < 0x80 ? row->data[row->pos++]
							      : cursor_uleb(row);
}

/* The next string, which holds until `scratch` changes. */
static inline const char *row_read_string(struct cursor *row, struct buf *scratch)
{
	uint64_t size = row_read_length(row);
	const void *data = cursor_bytes(row, size);

	buf_truncate(scratch, 0);
	if (data)
		buf_add(scratch, data, size);
	return buf_str(scratch);
}

/* Whether all the reads worked. */
static inline int row_status(const struct cursor *row, const struct buf *scratch, struct error *err)
{
	if (row->failed)
		return error_set(err, -EPROTO,
				 "ClickHouse's answer is cut short, or is not its own");
	return buf_status(scratch);
}
