/*
 * steady BLOCKS TURNS [keep | spin]: allocates so many blocks of 100 bytes, with so many turns of a
 * loop between two. It keeps them, or has a second thread spin. A negative BLOCKS waits for a line.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "sites.h"

static long blocks, turns;
static bool keeps;
static atomic_bool is_done;

static void work(void)
{
	unsigned long state = 1;

	for (long turn = 0; turn < turns; turn++) {
		state = state * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(state));
	}
}

SITE(allocates, (size_t)blocks, 100, keeps ? 100 : 0, block = malloc(100); work();
     if (!keeps) free(block))

static void *only_spin(void *unused)
{
	while (!is_done)
		;
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	blocks = labs(atol(argv[1]));
	turns = atol(argv[2]);
	keeps = argc > 3 && *argv[3] == 'k';
	sites_begin(atol(argv[1]) < 0);
	if (argc > 3 && *argv[3] == 's')
		pthread_create(&thread, NULL, only_spin, NULL);
	allocates();
	is_done = true;
	return 0;
}
