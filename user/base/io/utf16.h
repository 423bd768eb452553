/* Text as Windows PowerShell saves it, turned into UTF-8 on its way to a line reader. */
#pragma once

#include "base/io/cursor.h"
#include "base/io/lines.h"

struct utf16_source {
	line_source_fn *source;
	void *ctx;
	bool is_big_endian;

	bool has_byte; /* the first of a pair */
	uint8_t byte;
	uint16_t high_surrogate;
};

/* Whether the text starts with a UTF-16 byte order mark. */
bool utf16_detect(struct cursor start, bool *is_big_endian);

/* A line_source_fn over a utf16_source. `size` is at least 16. */
ssize_t utf16_read(void *source, void *data, size_t size);
