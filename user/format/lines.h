/*
 * A text format's input, line by line, as people save it: in UTF-8 or marked UTF-16, with any line
 * ending. A reader's test of a file's start sees the same lines as the reader then does.
 */
#pragma once

#include "base/io/utf16.h"
#include "format/reader.h"

/* It must not move once it is open. */
struct format_lines {
	struct utf16_source bytes;
	struct line_reader reader;
};

void format_lines_open(struct format_lines *lines, const struct reader_call *call);
void format_lines_close(struct format_lines *lines);

/* As line_reader_next(). A line over the limit is described in the input's error. */
int format_lines_next(struct format_lines *lines, char **line, size_t *len);

/* The line has no blanks at its end, and may be changed. Anything but 0 ends the reading. */
typedef int format_line_fn(void *ctx, char *line, uint64_t number);

/* 0, -errno, or the result of `visit`. */
int format_lines_visit(const struct reader_call *call, format_line_fn *visit, void *ctx);

/* Whether `test` returns 1 for a line of a file's start. It gets no line numbers. */
bool format_start_has_line(struct cursor start, format_line_fn *test, void *ctx);

/* All of the text, in UTF-8. */
int format_read_text(const struct reader_call *call, struct buf *text);

/* Lines that a reader did not understand. Zeroed is none. */
struct skipped_lines {
	uint64_t count, first;
};

void skipped_lines_add(struct skipped_lines *skipped, uint64_t number);
void skipped_lines_warn(const struct skipped_lines *skipped, const char *name);
