/* stall SECONDS: serves requests, and once, halfway, flushes a cache for 50 ms. */
#include <stdlib.h>

#include "spin.h"

static unsigned int state = 1;

#define WORK(turns)                                                                                \
	for (int turn = 0; turn < (turns); turn++)                                                 \
	__asm__ volatile("")

NOINLINE static void parse(void)
{
	WORK(200000);
}

NOINLINE static void render(void)
{
	WORK(200000);
}

NOINLINE static void flush_cache(void)
{
	SPIN(0.05);
}

NOINLINE static void serve(double seconds)
{
	for (double end = thread_cpu_seconds() + seconds; thread_cpu_seconds() < end;)
		(rand_r(&state) % 3 ? parse : render)();
}

int main(int argc, char **argv)
{
	const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	serve(seconds / 2);
	flush_cache();
	serve(seconds / 2);
	return 0;
}
