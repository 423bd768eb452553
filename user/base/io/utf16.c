#include "format/folded/utf16.h"

#define REPLACEMENT 0xfffd

bool utf16_detect(struct cursor start, bool *is_big_endian)
{
	uint16_t mark = cursor_u16(&start);

	*is_big_endian = mark == 0xfffe;
	return mark == 0xfeff || mark == 0xfffe;
}

static size_t put_utf8(unsigned char *out, uint32_t code_point)
{
	static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);

	for (size_t i = more; i; i--, code_point >>= 6)
		out[i] = 0x80 | (code_point & 0x3f);
	out[0] = leads[more] | code_point;
	return more + 1;
}

/* Writes at most 6 bytes. */
static size_t put_unit(struct utf16_source *from, uint16_t unit, unsigned char *out)
{
	uint32_t high = from->high_surrogate;
	bool is_high = (unit & 0xfc00) == 0xd800, is_low = (unit & 0xfc00) == 0xdc00;
	size_t len;

	from->high_surrogate = is_high ? unit : 0;
	if (high && is_low)
		return put_utf8(out, 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)));
	len = high ? put_utf8(out, REPLACEMENT) : 0;
	return is_high ? len : len + put_utf8(out + len, is_low ? REPLACEMENT : unit);
}

ssize_t utf16_read(void *source, void *data, size_t size)
{
	struct utf16_source *from = source;
	uint8_t bytes[4 * KIB];
	size_t len = 0;

	while (!len) {
		ssize_t got = from->source(from->ctx, bytes, MIN(sizeof(bytes), size / 4));

		if (got <= 0)
			return got;
		for (ssize_t i = 0; i < got; i++) {
			uint16_t unit = from->is_big_endian ? from->byte << 8 | bytes[i]
							    : bytes[i] << 8 | from->byte;

			if (from->has_byte)
				len += put_unit(from, unit, (unsigned char *)data + len);
			from->has_byte = !from->has_byte;
			from->byte = bytes[i];
		}
	}
	return (ssize_t)len;
}
