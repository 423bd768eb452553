/*
 * Reads a BPF ring buffer in place. libbpf's reader cannot look at a record and leave it, which
 * merging rings by time needs.
 */
#pragma once

#include "base/macros.h"

struct ring {
	unsigned long *consumed;
	const unsigned long *produced;
	const char *data;
	size_t size, mapped_bytes;
	size_t record_bytes; /* of the largest that the mapping holds wherever it starts */
	int fd;		     /* borrowed */
	unsigned long position, known_end;
};

/* `fd` is the map, of `size` bytes. Few records are larger than `record_bytes`. 0 or -errno. */
int ring_open(struct ring *ring, int fd, size_t size, size_t record_bytes);

/* Safe on a zeroed one. */
void ring_close(struct ring *ring);

/* The oldest record, or NULL. It holds until ring_skip(). */
const void *ring_peek(struct ring *ring, size_t *size);

/* Gives the room of the record just peeked at back. */
void ring_skip(struct ring *ring, size_t size);
