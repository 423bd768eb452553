/*
 * Unpacks DEFLATE (RFC 1951) in pieces, and can go back to where any piece began. It is the
 * project's own because libdeflate can only unpack a whole stream, and zlib takes twice as long.
 */
#pragma once

#include "base/io/cursor.h"

/* How far back a stream may refer, and how far past the room asked for a call may write. */
#define INFLATE_WINDOW_BYTES (32 * KIB)
#define INFLATE_SLACK_BYTES 320

/* A place in a stream, in bits from its start. Zeroed is the start. */
struct inflate_place {
	uint64_t block_bit; /* of the block's header */
	uint64_t bit;	    /* of the next symbol, or `block_bit` before the first */
};

/*
 * Appends to the `*len` bytes at `out`, which are what came before `place`, until there are at
 * least `wanted_len`, and moves `place` on. False if the stream is damaged or ends before that.
 */
bool inflate_some(struct cursor stream, struct inflate_place *place, unsigned char *out,
		  size_t *len, size_t wanted_len);
