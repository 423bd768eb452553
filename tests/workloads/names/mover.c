/*
 * `mover HOW FIRST SECOND` loads two builds of member.c, runs the first, and then runs the second
 * at the first's address. The thread's name tells which runs. HOW is "over", "swap" (the two change
 * places, twice, so the amount of code stays the same) or "anonymous" (a copy of the second moves).
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

typedef void work_fn(void (*back)(void));

static size_t page_bytes;

static NOINLINE void spin(void)
{
	for (volatile long i = 0; i < 1000000; i++)
		;
}

static NOINLINE void run(const char *name, char *page, size_t offset)
{
	const clock_t end = clock() + CLOCKS_PER_SEC / 8;

	prctl(PR_SET_NAME, name);
	while (clock() < end)
		((work_fn *)(page + offset))(spin);
	prctl(PR_SET_NAME, "mover");
}

static void move(char *from, char *to)
{
	if (mremap(from, page_bytes, page_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, to) != to)
		abort();
}

static char *load(const char *path, size_t *offset)
{
	char *work = dlsym(dlopen(path, RTLD_NOW), "work");

	*offset = (uintptr_t)work % page_bytes;
	return work - *offset;
}

NOINLINE int main(int argc, char **argv)
{
	size_t offsets[2];
	char *first, *second, *spare;

	if (argc != 4)
		return 2;
	page_bytes = (size_t)getpagesize();
	first = load(argv[2], &offsets[0]);
	second = load(argv[3], &offsets[1]);
	spare = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	run("first", first, offsets[0]);
	for (int turn = 1; !strcmp(argv[1], "swap") && turn <= 2; turn++) {
		move(first, spare);
		move(second, first);
		move(spare, second);
		run(turn % 2 ? "second" : "first", first, offsets[turn % 2]);
	}
	if (!strcmp(argv[1], "anonymous")) {
		second = memcpy(spare, second, page_bytes);
		mprotect(second, page_bytes, PROT_READ | PROT_EXEC);
	}
	if (strcmp(argv[1], "swap") != 0) {
		move(second, first);
		run("second", first, offsets[1]);
	}
	_exit(0);
}
