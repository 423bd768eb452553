/* annotated SECONDS: work() spends that much CPU time: half on one line, a quarter on each of two.
 */
#include <stdlib.h>

#include "spin.h"

static inline __attribute__((always_inline)) void inner(double seconds)
{
	SPIN(seconds); /* inlined */
}

static NOINLINE void callee(double seconds)
{
	SPIN(seconds);
}

static NOINLINE void work(double seconds)
{
	SPIN(seconds / 2);   /* half */
	callee(seconds / 4); /* call */
	inner(seconds / 4);  /* quarter */
}

int main(int argc, char **argv)
{
	work(argc > 1 ? strtod(argv[1], NULL) : 1);
	return 0;
}
