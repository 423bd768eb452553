/*
 * Reads text line by line, as people really save it: a UTF-8 byte order mark is skipped, a line may
 * end in CRLF, and the last one needs no newline. It reads only what has arrived, so it suits
 * pipes.
 */
#pragma once

#include <sys/types.h>

#include "base/container/buf.h"

/* Fills `data`, and returns how many bytes, 0 at the end, or -errno. */
typedef ssize_t line_source_fn(void *ctx, void *data, size_t size);

struct line_reader {
	int fd; /* borrowed; read unless there is a source */
	line_source_fn *source;
	void *ctx;
	size_t max_line_bytes;
	bool cr_ends_line; /* also with no newline after it, as old Macs save text */
	uint64_t number;   /* of the line last returned, from 1 */

	struct buf pending;	/* read, and from `start` on not yet returned */
	size_t start, searched; /* offsets in `pending`; no newline lies between them */
	bool skipping;		/* the rest of a line that is over the limit */
	bool ended, after_cr;
};

static inline struct line_reader line_reader_over(int fd, size_t max_line_bytes)
{
	return (struct line_reader){ .fd = fd, .max_line_bytes = max_line_bytes };
}

/*
 * 1 and the next line, 0 at the end, or -errno. The line has a NUL in place of its ending, may be
 * changed, and holds until the next call. A line over the limit gives -E2BIG as soon as that is
 * known; the next call goes on after it. `len` may be NULL.
 */
int line_reader_next(struct line_reader *reader, char **line, size_t *len);

void line_reader_free(struct line_reader *reader);
