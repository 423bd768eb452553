#include "base/io/utf16.h"

#include <string.h>
#include <unistr.h>

#define CHUNK_UNITS (2 * KIB)
#define UTF8_BYTES_PER_UNIT 3 /* at most */

bool utf16_detect(struct cursor start, bool *is_big_endian)
{
	uint16_t mark = cursor_u16(&start);

	*is_big_endian = mark == 0xfffe;
	return mark == 0xfeff || mark == 0xfffe;
}

/* Reads up to `max` units, which end with a whole character. How many, 0 at the end, or -errno. */
static ssize_t read_units(struct utf16_source *from, uint16_t *units, size_t max)
{
	uint8_t *bytes = (uint8_t *)units;
	size_t count = 0;

	while (!count) {
		size_t size = from->rest_bytes;
		ssize_t got = from->source(from->ctx, bytes + size, 2 * max - size);

		if (got <= 0)
			return got;
		memcpy(bytes, from->rest, size);
		size += (size_t)got;
		count = size / 2;
		/* A high surrogate waits for its partner. */
		count -= count && (bytes[2 * count - 1 - from->is_big_endian] & 0xfc) == 0xd8;
		from->rest_bytes = size - 2 * count;
		memcpy(from->rest, bytes + 2 * count, from->rest_bytes);
	}
	for (size_t i = 0; i < count; i++)
		units[i] = from->is_big_endian ? be16toh(units[i]) : le16toh(units[i]);
	return (ssize_t)count;
}

ssize_t utf16_read(void *source, void *data, size_t size)
{
	struct utf16_source *from = source;
	uint16_t units[CHUNK_UNITS];
	ssize_t count = read_units(from, units, MIN(CHUNK_UNITS, size / UTF8_BYTES_PER_UNIT));

	if (count <= 0)
		return count;
	/* It fits in `data`, so nothing is allocated. */
	if (!u16_to_u8(units, (size_t)count, data, &size))
		return error_set(from->err, -EBADMSG,
				 "it is damaged UTF-16, with half a character");
	return (ssize_t)size;
}
