/* epilogues SECONDS: outer() calls brief(), which is mostly its prologue and epilogue. */
#include <stdlib.h>
#include <time.h>

#include "spin.h"

static NOINLINE void nothing(void)
{
	__asm__ volatile("" ::: "memory");
}

static NOINLINE void brief(void)
{
	nothing();
	__asm__ volatile("" ::: "memory");
}

static NOINLINE void outer(void)
{
	for (int i = 0; i < 100000; i++)
		brief();
}

NOINLINE int main(int argc, char **argv)
{
	const double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		outer();
	return 0;
}
