/*
 * Takes 50,000 call paths. Path N spells N in binary with zero() and one(), lowest bit first, and
 * ends in touch(), which takes two page faults if N is a multiple of 7 and otherwise one.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PATHS 50000
#define BITS 16
#define PAGES 128

static volatile char *pages;
static size_t page_bytes, used;

static NOINLINE void touch(int path)
{
	for (int faults = path % 7 ? 1 : 2; faults; faults--)
		pages[used++ * page_bytes] = 1;
}

static void zero(int path, int bit);
static void one(int path, int bit);

#define GO_ON(path, bit)                                                                           \
	((bit) == BITS ? touch(path) : ((path) >> (bit)&1 ? one : zero)(path, (bit) + 1))

static NOINLINE void zero(int path, int bit)
{
	GO_ON(path, bit);
}

static NOINLINE void one(int path, int bit)
{
	GO_ON(path, bit);
}

NOINLINE int main(void)
{
	page_bytes = (size_t)getpagesize();
	pages = mmap(NULL, PAGES * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
		     -1, 0);
	for (int path = 0; path < PATHS; path++) {
		GO_ON(path, 0);
		if (used + 2 > PAGES) {
			madvise((void *)pages, PAGES * page_bytes, MADV_DONTNEED);
			used = 0;
			usleep(6000); /* so that no fault is lost or thinned */
		}
	}
	return 0;
}
