/* inlined [SECONDS]: main() calls hot(), into which outer() and within that inner() are inlined. */
#include <stdlib.h>

#include "spin.h"

#define INLINE static inline __attribute__((always_inline))

INLINE void inner(double seconds)
{
	SPIN(seconds); /* in inner */
}

INLINE void outer(double seconds)
{
	inner(seconds); /* in outer */
}

static NOINLINE void hot(double seconds)
{
	outer(seconds); /* in hot */
}

NOINLINE int main(int argc, char **argv)
{
	say_ready();
	hot(argc > 1 ? strtod(argv[1], NULL) : 600);
	return 0;
}
