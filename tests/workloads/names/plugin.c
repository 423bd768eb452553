/* A library whose work() calls a spinning static function, named by -DHOT=NAME. */
#include "spin.h"

void work(double seconds);

static NOINLINE void HOT(double seconds)
{
	SPIN(seconds);
}

NOINLINE void work(double seconds)
{
	HOT(seconds);
}
