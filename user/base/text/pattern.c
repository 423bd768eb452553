#include "base/text/pattern.h"

#include "base/text/parse.h"

/* `text` follows a "[". Returns what follows the "]" that closes it, or the text's end. */
static const char *skip_brackets(const char *text)
{
	text += *text == '^';
	text += *text == ']';
	while (*text && *text != ']') {
		const char class_end[] = { text[1], ']', '\0' };
		const bool is_class = text[0] == '[' && text[1] && strchr(":.=", text[1]);
		const char *end = is_class ? strstr(text + 2, class_end) : NULL;

		text = end ? end + 2 : text + 1;
	}
	return text + (*text == ']');
}

/* How many copies "{2}", "{2,}", "{,5}" or "{2,5}" makes. `*text` follows the "{". */
static uint64_t scan_copies(const char **text)
{
	uint64_t least = 0, most = 0;

	scan_dec(text, &least);
	if (**text == ',' && (++*text, !scan_dec(text, &most)))
		most = least + 1;
	*text += **text == '}';
	return MIN(MAX(MAX(least, most), 1), PATTERN_MAX_BYTES + 1);
}

bool pattern_is_small(const char *text)
{
	uint16_t group_starts[PATTERN_MAX_BYTES + 1]; /* the size before each open "(" */
	uint64_t size = 0, repeated = 0;	      /* of all so far; of its last item */
	size_t depth = 0;

	while (*text && size <= PATTERN_MAX_BYTES) {
		const char c = *text++;

		if (c == '{' || c == '+') {
			const uint64_t more = repeated * (c == '+' ? 1 : scan_copies(&text) - 1);

			size += more;
			repeated += more;
			continue;
		}
		if (c == '(')
			group_starts[depth++] = (uint16_t)size;
		else if (c == '[')
			text = skip_brackets(text);
		else if (c == '\\' && *text)
			text++;
		size++;
		if (c == ')' && depth)
			repeated = size - group_starts[--depth];
		else
			repeated = c == '*' || c == '?' ? repeated + 1 : 1;
	}
	return size <= PATTERN_MAX_BYTES;
}
