#include "base/text/text.h"

#include <unistr.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define REPLACEMENT "\xef\xbf\xbd"

size_t utf8_encode(char *out, uint64_t code)
{
	const int size =
		code && code <= UINT32_MAX ? u8_uctomb((uint8_t *)out, (ucs4_t)code, 4) : -1;

	return (size_t)(size < 0 ? u8_uctomb((uint8_t *)out, REPLACEMENT_CHARACTER, 4) : size);
}

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
	const int len = u8_mbtoucr(code_point, (const uint8_t *)text, size);

	return (size_t)MAX(len, 0);
}

static bool is_control(uint32_t code_point)
{
	return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
}

static bool is_barred_from_xml(uint32_t code_point)
{
	return code_point == 0xfffe || code_point == 0xffff;
}

/*
 * Whether eight bytes are all printable ASCII. The sums carry between bytes only if one of them is
 * not printable, so a carry cannot change the answer.
 */
static bool is_plain_word(const char *text)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t bytes;

	memcpy(&bytes, text, sizeof(bytes));
	return !((bytes | (bytes + ones) | (bytes - ' ' * ones)) & 0x80 * ones);
}

/* How many bytes at the start are clean. */
static size_t clean_span(const char *text, size_t size)
{
	size_t pos = 0;

	while (size - pos >= sizeof(uint64_t) && is_plain_word(text + pos))
		pos += sizeof(uint64_t);
	while (pos < size) {
		uint32_t code_point = (unsigned char)text[pos];
		size_t len =
			code_point < 0x80 ? 1 : utf8_decode(text + pos, size - pos, &code_point);

		if (!len || is_control(code_point) || is_barred_from_xml(code_point))
			break;
		pos += len;
	}
	return pos;
}

/* The length of the unclean character at the start, and whether it is a control character. */
static size_t unclean_span(const char *text, size_t size, bool *control)
{
	uint32_t code_point;
	size_t len = utf8_decode(text, size, &code_point);

	*control = len && is_control(code_point);
	return len ? len : 1;
}

bool text_is_clean(const char *text, size_t size)
{
	return clean_span(text, size) == size;
}

void text_add_clean(struct buf *buf, const char *text, size_t size)
{
	for (size_t pos = 0; pos < size;) {
		size_t len = clean_span(text + pos, size - pos);
		bool control;

		buf_add(buf, text + pos, len);
		pos += len;
		if (pos == size)
			break;
		pos += unclean_span(text + pos, size - pos, &control);
		buf_puts(buf, control ? " " : REPLACEMENT);
	}
}

void text_clean_in_place(char *text)
{
	size_t size = strlen(text);

	for (size_t pos = 0; (pos += clean_span(text + pos, size - pos)) < size;) {
		bool control;
		size_t len = unclean_span(text + pos, size - pos, &control);

		memset(text + pos, control ? ' ' : '?', len);
	}
}

void text_add_xml(struct buf *buf, const char *text)
{
	static const char special[] = "&<>\"'";
	static const char *const entities[] = { "&amp;", "&lt;", "&gt;", "&quot;", "&#39;" };

	for (;;) {
		size_t len = strcspn(text, special);

		text_add_clean(buf, text, len);
		if (!text[len])
			return;
		buf_puts(buf, entities[strchr(special, text[len]) - special]);
		text += len + 1;
	}
}

void text_hex(char *out, const void *data, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	const unsigned char *bytes = data;

	for (size_t i = 0; i < size; i++) {
		*out++ = digits[bytes[i] >> 4];
		*out++ = digits[bytes[i] & 15];
	}
	*out = '\0';
}
