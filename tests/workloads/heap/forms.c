/* Calls each of C's ways to allocate and to free. With an argument it first waits for a line. */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

#include "sites.h"

#define PAGES(count) ((count)*65536UL)

static volatile size_t too_much = SIZE_MAX / 4;
static void *volatile nothing;

static inline __attribute__((always_inline)) char *map(size_t bytes, int flags)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1,
		    0);
}

static void *free_block(void *unused)
{
	free(block);
	return unused;
}

static NOINLINE void free_in_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, free_block, NULL);
	pthread_join(thread, NULL);
}

/* clang-format off */
SITE(by_malloc, 5, 16, 0, block = malloc(16); free(block))
SITE(by_large_malloc, 2, 100 * MB, 0, block = malloc(100 * MB); free(block))
SITE(by_calloc, 5, 7000, 0, block = calloc(70, 100); free(block))
SITE(by_realloc, 5, 90500, 0, block = realloc(nothing, 500); block = realloc(block, 90000); free(block))
SITE(by_large_realloc, 2, 25 * MB, 0, block = malloc(5 * MB); block = realloc(block, 20 * MB); free(block))
SITE(by_aligned_alloc, 5, 8192, 0, block = aligned_alloc(256, 8192); free(block))
SITE(by_memalign, 5, 5000, 0, block = memalign(16, 5000); free(block))
SITE(by_posix_memalign, 5, 4000, 0, (void)!posix_memalign((void **)&block, 128, 4000); free(block))
SITE(by_valloc, 5, 8192, 0, block = valloc(8192); free(block))
SITE(by_reallocarray, 5, 6000, 0, block = reallocarray(nothing, 30, 200); free(block))
SITE(by_mmap, 2, PAGES(16), 0, block = map(PAGES(16), 0); munmap(block, PAGES(16)))
SITE(by_mremap, 2, PAGES(48), 0, block = mremap(map(PAGES(16), 0), PAGES(16), PAGES(32), MREMAP_MAYMOVE); munmap(block, PAGES(32)))
SITE(unmapped_in_halves, 2, PAGES(16), 0, block = map(PAGES(16), 0); munmap((char *)block + PAGES(8), PAGES(8)); munmap(block, PAGES(8)))
SITE(freed_by_another_thread, 2, MB, 0, block = malloc(MB); free_in_thread())
SITE(only_reserves, 2, 0, 0, block = map(PAGES(16), MAP_NORESERVE))
SITE(fails, 2, 0, 0, block = malloc(too_much))
SITE(leaks_malloc, 5, 400, 400, block = malloc(400))
SITE(leaks_large_calloc, 1, 50 * MB, 50 * MB, block = calloc(50, MB))
SITE(leaks_aligned, 5, 3000, 3000, (void)!posix_memalign((void **)&block, 64, 3000))
SITE(leaks_realloc, 5, 70100, 70000, block = malloc(100); block = realloc(block, 70000))
SITE(leaks_past_failed_realloc, 2, 900, 900, block = malloc(900); block = realloc(block, too_much))
SITE(leaks_ends_of_mapping, 2, PAGES(16), PAGES(4), block = map(PAGES(16), 0); munmap((char *)block + PAGES(1), PAGES(12)))
/* clang-format on */

int main(int argc, char **argv)
{
	static void (*const sites[])(void) = {
		by_malloc,
		by_large_malloc,
		by_calloc,
		by_realloc,
		by_large_realloc,
		by_aligned_alloc,
		by_memalign,
		by_posix_memalign,
		by_valloc,
		by_reallocarray,
		by_mmap,
		by_mremap,
		unmapped_in_halves,
		freed_by_another_thread,
		only_reserves,
		fails,
		leaks_malloc,
		leaks_large_calloc,
		leaks_aligned,
		leaks_realloc,
		leaks_past_failed_realloc,
		leaks_ends_of_mapping,
	};

	(void)argv;
	sites_begin(argc > 1);
	for (size_t i = 0; i < sizeof(sites) / sizeof(*sites); i++)
		sites[i]();
	return 0;
}
