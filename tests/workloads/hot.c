/* hot [SECONDS]: main() calls hot(), which spins for that much CPU time, or for ten minutes. */
#include <stdlib.h>

#include "spin.h"

static NOINLINE void hot(double seconds)
{
	SPIN(seconds);
}

NOINLINE int main(int argc, char **argv)
{
	say_ready();
	hot(argc > 1 ? strtod(argv[1], NULL) : 600);
	return 0;
}
