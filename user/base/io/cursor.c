#include "base/io/cursor.h"

/* Reads the groups of seven bits, and tells how many bits there were. */
static uint64_t read_leb(struct cursor *cursor, unsigned int *bits)
{
	uint64_t value = 0;

	for (*bits = 7; *bits <= 70; *bits += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << (*bits - 7);
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor->failed = true;
	return 0;
}

uint64_t cursor_long_uleb(struct cursor *cursor)
{
	unsigned int bits;

	return read_leb(cursor, &bits);
}

int64_t cursor_sleb(struct cursor *cursor)
{
	unsigned int bits;
	uint64_t value = read_leb(cursor, &bits);

	if (bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

const char *cursor_str(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t len = left ? strnlen((const char *)cursor->data + cursor->pos, left) : 0;
	const char *text = cursor_bytes(cursor, len + 1);

	return text ? text : "";
}

bool cursor_find(struct cursor *cursor, const void *bytes, size_t size)
{
	size_t left = cursor_left(cursor);
	const unsigned char *found =
		left ? memmem(cursor->data + cursor->pos, left, bytes, size) : NULL;

	if (found)
		cursor->pos = (size_t)(found - cursor->data);
	return found;
}
