/* Spins at the end of ever new call paths, each of 900 frames. */
#include <stdlib.h>

#include "spin.h"

#define DEPTH 900

static void left(int depth);
static void right(int depth);

#define WANDER(depth)                                                                              \
	do {                                                                                       \
		if (depth)                                                                         \
			(random() & 1 ? left : right)((depth)-1);                                  \
		else                                                                               \
			SPIN(0.001);                                                               \
	} while (0)

static NOINLINE void left(int depth)
{
	WANDER(depth);
}

static NOINLINE void right(int depth)
{
	WANDER(depth);
}

NOINLINE int main(void)
{
	say_ready();
	for (;;)
		left(DEPTH);
}
