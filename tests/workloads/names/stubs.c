/* stubs SECONDS: calls tiny functions of libc through the PLT, and of the vdso. */
#include <stdlib.h>

#include "spin.h"

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 600;
	struct timespec now;

	while (thread_cpu_seconds() < seconds) {
		for (long i = 0; i < 200000; i++)
			__asm__ volatile("" : : "r"(labs(i)));
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
	}
	return 0;
}
