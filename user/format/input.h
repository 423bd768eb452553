/*
 * The bytes of a file or pipe, unpacked if they are gzip or zstd, within limits. input_peek() shows
 * the start, by which a reader is chosen; input_read() or input_read_all() then gives all the bytes
 * from the first, so a pipe needs no seeking.
 */
#pragma once

#include "format/packing.h"

/* Past this size, data that unpacks to more than this many times its own is taken for a bomb. */
#define INPUT_TRUSTED_BYTES (64 * MIB)
#define INPUT_MAX_EXPANSION 500

#define INPUT_PEEK_BYTES (4 * KIB)

struct input {
	int fd;		    /* borrowed; -1 once it has ended */
	struct cursor raw;  /* read, and not yet unpacked */
	uint64_t max_bytes; /* unpacked; more gives -EFBIG */
	struct error *err;

	struct unpacker *unpacker;
	struct buf chunk, peeked;
	size_t peeked_used;
	uint64_t raw_bytes, bytes;
};

/* The first INPUT_PEEK_BYTES, or all if there are fewer. Call it once, before reading. */
int input_peek(struct input *input, struct cursor *start);

/* A line_source_fn: fills `data`, and returns how many bytes, 0 at the end, or -errno. */
ssize_t input_read(void *input, void *data, size_t size);

/* Appends all that is left. */
int input_read_all(struct input *input, struct buf *out);

void input_free(struct input *input);
