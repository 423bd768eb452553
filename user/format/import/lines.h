/*
 * Another tool's text, line by line, as people save it: in UTF-8 or marked UTF-16, with any line
 * ending. A reader's test of a file's start sees the same lines as the reader then does.
 */
#pragma once

#include "format/reader.h"

/* The line has no blanks at its end, and may be changed. Anything but 0 ends the reading. */
typedef int import_line_fn(void *ctx, char *line, uint64_t number);

/* 0, -errno, or the result of `visit`. */
int import_lines(const struct reader_call *call, import_line_fn *visit, void *ctx);

/* Whether `test` returns 1 for a line of a file's start. It gets no line numbers. */
bool import_start_has(struct cursor start, import_line_fn *test, void *ctx);

/* All of the text, in UTF-8. */
int import_text(const struct reader_call *call, struct buf *text);

/* Lines that a reader did not understand. Zeroed is none. */
struct skipped_lines {
	uint64_t count, first;
};

void skipped_lines_add(struct skipped_lines *skipped, uint64_t number);
void skipped_lines_warn(const struct skipped_lines *skipped, const char *name);
