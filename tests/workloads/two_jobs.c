/* Does a fixed amount of two jobs: two_jobs PARSE_SECONDS DRAW_SECONDS. */
#include <stdlib.h>

#include "spin.h"

#ifdef WITH_EXTRA
__attribute__((used)) static NOINLINE void extra(double seconds)
{
	SPIN(seconds);
}
#endif

static NOINLINE void parse(double seconds)
{
	SPIN(seconds);
}

static NOINLINE void draw(double seconds)
{
	SPIN(seconds);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	parse(atof(argv[1]));
	draw(atof(argv[2]));
	return 0;
}
