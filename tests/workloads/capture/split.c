/* split SECONDS: spends 60, 30 and 10% of that CPU time in three functions. */
#include <stdlib.h>

#include "spin.h"

#define ROUNDS 3

static NOINLINE void sixty(double seconds)
{
	SPIN(seconds * 0.6);
}

static NOINLINE void thirty(double seconds)
{
	SPIN(seconds * 0.3);
}

static NOINLINE void ten(double seconds)
{
	SPIN(seconds * 0.1);
}

NOINLINE int main(int argc, char **argv)
{
	double seconds = (argc > 1 ? strtod(argv[1], NULL) : 1) / ROUNDS;

	for (int round = 0; round < ROUNDS; round++) {
		sixty(seconds);
		thirty(seconds);
		ten(seconds);
	}
	return 0;
}
