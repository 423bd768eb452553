/*
 * Programs and libraries that differ only in the name of their hot function, -DHOT.
 * `twin MILLISECONDS [PROGRAM...]` spins for that much CPU time, and then runs the program.
 */
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

static volatile long sink;

static __attribute__((noinline)) void HOT(void)
{
	for (long i = 0; i < 100000; i++)
		sink++;
}

int main(int argc, char **argv)
{
	const double end = thread_cpu_seconds() + atof(argv[1]) / 1000;

	while (thread_cpu_seconds() < end)
		HOT();
	return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
