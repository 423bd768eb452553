/*
 * calls COUNT [naps]: thrice() calls step() 3 * COUNT times and once() calls it COUNT times, in
 * turns. Each step makes one getppid(). Then slow() and quick() each call nap() five times, which
 * sleeps for 100 ms or not at all. It prints the microseconds that slow()'s naps took.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "../spin.h"

static volatile long sink;

NOINLINE static void step(void)
{
	sink += getppid();
}

NOINLINE static void thrice(void)
{
	for (int i = 0; i < 3; i++)
		step();
	sink++;
}

NOINLINE static void once(void)
{
	step();
	sink++;
}

NOINLINE static void nap(long ms)
{
	/* A call that does not sleep cannot be made slow by waiting for a CPU afterwards. */
	sink += nanosleep(&(struct timespec){ .tv_nsec = ms ? ms * 1000000 : -1 }, NULL);
}

NOINLINE static void slow(void)
{
	nap(100);
	sink++;
}

NOINLINE static void quick(void)
{
	nap(0);
	sink++;
}

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	long slow_us = 0;

	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 10; i > 0; i--) {
		thrice();
		once();
	}
	for (int i = 0; argc > 2 && i < 5; i++) {
		slow_us -= now_us();
		slow();
		slow_us += now_us();
		quick();
	}
	fprintf(stderr, "slow %ld\n", slow_us);
	return 0;
}
