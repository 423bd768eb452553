/* brief: spins for 5 ms, in a function whose name has room for a number to be patched in. */
#include "spin.h"

static NOINLINE void work_00000000(void)
{
	SPIN(0.005);
}

NOINLINE int main(void)
{
	work_00000000();
	return 0;
}
