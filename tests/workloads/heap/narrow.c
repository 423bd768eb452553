/* A program with an allocator of its own, that needs no C library, and so builds for 32 bits. */
#include <stddef.h>

void *malloc(size_t bytes);
void free(void *block);
void start(void);

static char heap[64];

__attribute__((noinline)) void *malloc(size_t bytes)
{
	return heap + bytes % sizeof(heap);
}

__attribute__((noinline)) void free(void *block)
{
	__asm__ volatile("" : : "r"(block));
}

void start(void)
{
	for (;;)
		free(malloc(8));
}
