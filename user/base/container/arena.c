#include "base/container/arena.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_MIN_BYTES 512
#define BLOCK_MAX_BYTES (256 * KIB)

struct arena_block {
	struct arena_block *next;
	size_t size;
	unsigned char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->blocks;

	if (size > SIZE_MAX / 2)
		return NULL;
	size = ALIGN_UP(size, 8);
	if (!block || size > block->size - arena->used_bytes) {
		size_t usual = MIN(MAX(arena->total_bytes, BLOCK_MIN_BYTES), BLOCK_MAX_BYTES);

		block = malloc(sizeof(*block) + MAX(size, usual));
		if (!block)
			return NULL;
		block->next = arena->blocks;
		block->size = MAX(size, usual);
		arena->blocks = block;
		arena->used_bytes = 0;
		arena->total_bytes += block->size;
	}
	arena->used_bytes += size;
	return block->data + arena->used_bytes - size;
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = size < SIZE_MAX ? arena_alloc(arena, size + 1) : NULL;

	if (!copy)
		return NULL;
	if (size)
		memcpy(copy, data, size);
	copy[size] = '\0';
	return copy;
}

void arena_free(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){ 0 };
}
