/* Many busy processes with large stacks: crowd COUNT KILOBYTES SECONDS, of CPU time for each. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../spin.h"

static NOINLINE void hot(double seconds)
{
	while (thread_cpu_seconds() < seconds)
		for (int turn = 0; turn < 200000; turn++)
			__asm__ volatile("");
}

static NOINLINE void descend(long kilobytes, double seconds)
{
	volatile char frame[8192];

	frame[0] = 0;
	if (kilobytes > 8)
		descend(kilobytes - 8, seconds);
	else
		hot(seconds);
	frame[1] = frame[0];
}

int main(int argc, char **argv)
{
	for (long i = 0; argc == 4 && i < atol(argv[1]); i++) {
		if (!fork()) {
			descend(atol(argv[2]), atof(argv[3]));
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
