/* Text as Windows PowerShell saves it, turned into UTF-8 on its way to a line reader. */
#pragma once

#include "base/error.h"
#include "base/io/cursor.h"
#include "base/io/lines.h"

struct utf16_source {
	line_source_fn *source; /* of the UTF-16 bytes */
	void *ctx;
	bool is_big_endian;
	struct error *err;

	uint8_t rest[4]; /* the start of a character that the last read split */
	size_t rest_bytes;
};

/* Whether the text starts with a UTF-16 byte order mark. */
bool utf16_detect(struct cursor start, bool *is_big_endian);

/* A line_source_fn over a utf16_source. `size` is at least 16. -EBADMSG for half a character. */
ssize_t utf16_read(void *source, void *data, size_t size);
