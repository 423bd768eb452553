/* Memory that is handed out in pieces, never moves, and is freed at once. Zeroed is empty. */
#pragma once

#include "base/macros.h"

struct arena {
	struct arena_block *blocks;
	size_t used_bytes;  /* of the first block */
	size_t total_bytes; /* of all blocks */
};

/* Uninitialised and aligned to 8 bytes; NULL if out of memory. */
void *arena_alloc(struct arena *arena, size_t size);

/* A copy of `size` bytes followed by a NUL. */
char *arena_copy(struct arena *arena, const void *data, size_t size);

/* Leaves it empty and usable. */
void arena_free(struct arena *arena);
