/*
 * The arena: memory for many small things that all end together, such as the strings of a table.
 * Pieces are cut from large blocks, so they have no overhead and never move. None can be freed
 * alone; arena_free() frees them all. Zeroed is empty.
 */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	size_t used_bytes;  /* of the newest block, from which pieces are cut */
	size_t total_bytes; /* of all blocks */
};

/* Uninitialised and aligned to 8 bytes; NULL if out of memory. */
void *arena_alloc(struct arena *arena, size_t size);

/* A copy of `size` bytes followed by a NUL. */
char *arena_copy(struct arena *arena, const void *data, size_t size);

/* Leaves it empty and usable. */
void arena_free(struct arena *arena);
