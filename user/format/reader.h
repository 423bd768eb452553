/*
 * A reader: one format that kprof can take a profile from. read.c has the table of them, and gives
 * a file to the first whose `detect` accepts its start. By then gzip and zstd are undone.
 */
#pragma once

#include "format/format.h"
#include "format/input.h"

struct reader_call {
	struct input *input; /* from its first byte; a failure is described in input->err */
	struct cursor start; /* its first INPUT_PEEK_BYTES */
	const char *name;    /* for warnings */
	const struct read_options *options;
};

struct format_reader {
	bool (*detect)(struct cursor start); /* NULL for the last, which takes any */
	int (*read)(const struct reader_call *call, struct profile *profile); /* which is new */
	uint64_t max_bytes;						      /* unpacked */
};
