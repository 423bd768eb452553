/* Runs the walk of walk/perl/walk.h from outside a live process. */
#pragma once

#include "runtime/side_live.h"

#include "walk/perl/walk.h"

/* Zeroed is ready. */
struct perl_live {
	struct side_live host;
	struct perl_walker walker;
};

/* A side stack like the one that BPF makes. It holds until the next call. */
struct cursor perl_live_walk(struct perl_live *live, const struct runtime_sample *sample,
			     uint32_t max_depth);

SIDE_INLINE struct perl_walker *perl_walker_of(side_handle host)
{
	return &((struct perl_live *)host)->walker;
}

/* Reads in aligned pieces, since the string may end where its mapping does. */
SIDE_INLINE long perl_string_length(side_handle host, struct perl_walker *walker, __u64 addr)
{
	const size_t piece_bytes = 256;
	size_t length = 0;

	while (length < PERL_PATH_BYTES) {
		const size_t size = piece_bytes - (addr + length) % piece_bytes;

		if (!side_read(host, walker->path, size, addr + length))
			return -1;
		length += strnlen(walker->path, size);
		if (memchr(walker->path, '\0', size))
			break;
	}
	return (long)MIN(length, PERL_PATH_BYTES - 1);
}
