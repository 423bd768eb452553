/* touch_pages COUNT: takes exactly one page fault in touch() for each page. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

NOINLINE static void touch(volatile char *memory, size_t size, size_t page)
{
	for (size_t offset = 0; offset < size; offset += page)
		memory[offset] = 1;
}

int main(int argc, char **argv)
{
	const size_t page = (size_t)getpagesize();
	const size_t size = page * strtoul(argc > 1 ? argv[1] : "1000", NULL, 10);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return 1;
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory, size, page);
	return 0;
}
