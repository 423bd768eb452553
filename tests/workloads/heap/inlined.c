/*
 * inlined [reuse]: an allocator whose free is inlined in its caller, though it has a symbol too.
 * All blocks are freed: at the end, or each before the next is allocated.
 */
#include <stddef.h>

#include "../spin.h"

#define BLOCKS 10

static void *pool[BLOCKS][16], *freed;
static size_t used;

void *mi_malloc(size_t bytes);

NOINLINE void *mi_malloc(size_t bytes)
{
	void **block = freed;

	if (!block)
		return bytes <= sizeof(*pool) ? pool[used++] : NULL;
	freed = *block;
	return block;
}

extern inline __attribute__((always_inline)) void mi_free(void *block)
{
	*(void **)block = freed;
	freed = block;
}

static void *(*volatile allocate)(size_t) = mi_malloc;
static void (*volatile release)(void *) = mi_free;

int main(int argc, char **argv __attribute__((unused)))
{
	void *blocks[BLOCKS];

	release(allocate(100));
	for (size_t i = 0; i < BLOCKS; i++) {
		blocks[i] = allocate(100);
		if (argc > 1)
			mi_free(blocks[i]);
	}
	for (size_t i = 0; argc == 1 && i < BLOCKS; i++)
		mi_free(blocks[i]);
	return 0;
}
