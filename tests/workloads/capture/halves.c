/*
 * halves spin|fault|nap SECONDS: works for SECONDS of CPU time in a stack 8,000 frames deep, and
 * then for as long in a shallow one. It prints how many steps of work each half did.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../spin.h"

#define DEPTH 8000

static void spin(void)
{
	for (int i = 0; i < 20000; i++)
		__asm__ volatile("");
}

static NOINLINE void fault(void)
{
	static _Alignas(65536) volatile char page[65536];

	madvise((void *)page, sizeof(page), MADV_DONTNEED);
	page[0] = 1;
}

static NOINLINE void nap(void)
{
	usleep(1);
}

static void (*step)(void);

static NOINLINE long work(int depth, double seconds)
{
	volatile long steps = 0; /* so that the recursion stays one */
	double end;

	if (depth) {
		steps = work(depth - 1, seconds);
		return steps;
	}
	for (end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end; steps++)
		step();
	return steps;
}

static NOINLINE long shallow(double seconds)
{
	return work(1, seconds);
}

static NOINLINE long deep(double seconds)
{
	return work(DEPTH, seconds);
}

int main(int argc, char **argv)
{
	long shallow_steps, deep_steps;

	if (argc != 3)
		return 2;
	step = !strcmp(argv[1], "fault") ? fault : !strcmp(argv[1], "nap") ? nap : spin;
	deep_steps = deep(strtod(argv[2], NULL));
	shallow_steps = shallow(strtod(argv[2], NULL));
	fprintf(stderr, "steps: %ld shallow, %ld deep\n", shallow_steps, deep_steps);
	return 0;
}
