#include "cli/terminal/wrap.h"

#include <string.h>

/* From U+3000 on, most characters are wide. To count too many only makes a line shorter. */
static size_t columns_of(const char *word, size_t len)
{
	size_t columns = 0;

	for (const unsigned char *at = (const unsigned char *)word; len--; at++)
		if ((*at & 0xc0) != 0x80)
			columns += *at >= 0xe3 ? 2 : 1;
	return columns;
}

void wrap_add(struct buf *out, const struct wrap *wrap, const char *text)
{
	const unsigned int indent = MIN(wrap->indent, wrap->columns / 3);
	size_t column = wrap->used;

	for (const char *at = text; *at;) {
		size_t gap = strspn(at, " "), len = strcspn(at + gap, " ");
		size_t columns = columns_of(at + gap, len);

		if (wrap->columns && at != text && len && column + gap + columns > wrap->columns) {
			buf_printf(out, "\n%*s", (int)indent, "");
			column = indent;
			at += gap;
			gap = 0;
		}
		buf_add(out, at, gap + len);
		column += gap + columns;
		at += gap + len;
	}
}
