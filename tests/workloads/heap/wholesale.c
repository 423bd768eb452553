/*
 * wholesale HOW: allocates blocks in an arena of jemalloc's, or with -DMIMALLOC in a heap. HOW is
 * what it then does to all of them at once: "purge" keeps them, and "reset" and "destroy" free
 * them. A second argument has jemalloc's command given by its numbers.
 */
#include <string.h>

#include "sites.h"

#ifdef MIMALLOC
#include <mimalloc.h>

SITE(allocates, 10, 1000, 1000, block = mi_malloc(1000))

int main(int argc, char **argv)
{
	mi_heap_t *heap = mi_heap_new(), *usual = mi_heap_set_default(heap);

	sites_begin(false);
	allocates();
	mi_heap_set_default(usual);
	if (argc > 1 && strcmp(argv[1], "purge") != 0)
		mi_heap_destroy(heap);
	else
		mi_heap_collect(heap, true);
	return 0;
}
#else
#include <jemalloc/jemalloc.h>

static unsigned int arena;

SITE(allocates, 10, 1000, 1000, block = mallocx(1000, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE))

int main(int argc, char **argv)
{
	size_t bytes = sizeof(arena), mib[3], length = 3;
	char name[64];

	sites_begin(false);
	if (mallctl("arenas.create", &arena, &bytes, NULL, 0))
		return 3;
	allocates();
	snprintf(name, sizeof(name), "arena.%u.%s", arena, argv[1]);
	if (argc < 3)
		return mallctl(name, NULL, NULL, NULL, 0);
	return mallctlnametomib(name, mib, &length)
		       ?: mallctlbymib(mib, length, NULL, NULL, NULL, 0);
}
#endif
