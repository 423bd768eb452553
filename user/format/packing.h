/*
 * gzip and zstd, behind one interface. Packing takes a whole buffer. Unpacking streams, so that its
 * caller can stop a file that expands without end.
 */
#pragma once

#include <sys/types.h>

#include "base/container/buf.h"
#include "base/error.h"
#include "base/io/cursor.h"

enum packing {
	PACKING_NONE,
	PACKING_GZIP,
	PACKING_ZSTD
};

/* Appends `data` in one gzip member, or one zstd frame with a checksum. 0 or -ENOMEM. */
int packing_pack(enum packing packing, const void *data, size_t size, struct buf *out);

/* By a file's first four bytes. */
enum packing packing_of(struct cursor start);

struct unpacker;

/* NULL if out of memory. */
struct unpacker *unpacker_new(enum packing packing);
void unpacker_free(struct unpacker *unpacker);

/*
 * Consumes some of `in`, and returns how many bytes that put in `out`; 0 if it needs more input.
 * -EBADMSG for damaged data. Members or frames may follow one another.
 */
ssize_t unpacker_run(struct unpacker *unpacker, struct cursor *in, void *out, size_t size,
		     struct error *err);

/* Whether the data may end here. */
bool unpacker_is_whole(const struct unpacker *unpacker);
