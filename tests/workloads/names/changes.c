/*
 * changes MODE SECONDS [PROGRAM ARG...]: spins in spinner() while its address space is odd.
 *
 *	exec	then runs PROGRAM
 *	leader	in a thread, after the first has ended, so that /proc/PID/maps is empty
 *	churn	while a thread maps and unmaps code
 *	remap	after moving its code to anonymous memory, as node --use-largepages=on does
 */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PAGE_BYTES 4096

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name */
extern char __etext[], _init[];

static double seconds;

#ifdef FAR_SEGMENT
static char large_bss[64 << 20] __attribute__((used));
__attribute__((section(".far")))
#endif
static NOINLINE void
spinner(void)
{
	SPIN(seconds);
}

static void *spin_in_thread(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	say_ready();
	spinner();
	return NULL;
}

static void *churn(void *unused)
{
	static void *pages[256];

	for (size_t i = 0;; i = (i + 1) % 256) {
		if (pages[i])
			munmap(pages[i], PAGE_BYTES);
		pages[i] = mmap(NULL, PAGE_BYTES, PROT_EXEC | (i % 2 ? PROT_READ : 0),
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		usleep(100);
	}
	return unused;
}

static void remap_text(void)
{
	char *start = _init - (uintptr_t)_init % PAGE_BYTES;
	size_t size = ((size_t)(__etext - start) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, start, size);
	mprotect(copy, size, PROT_READ | PROT_EXEC);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
		abort();
}

NOINLINE int main(int argc, char **argv)
{
	static pthread_t leader;
	pthread_t thread;

	seconds = strtod(argv[2], NULL);
	leader = pthread_self();
	if (!strcmp(argv[1], "leader") && !pthread_create(&thread, NULL, spin_in_thread, &leader))
		pthread_exit(NULL);
	if (!strcmp(argv[1], "churn"))
		pthread_create(&thread, NULL, churn, NULL);
	if (!strcmp(argv[1], "remap"))
		remap_text();
	say_ready();
	spinner();
	return argc > 3 ? execv(argv[3], argv + 3) : 0;
}
