/*
 * bare c|assembly: spins where only unwind tables can tell the caller: in a loop of computed jumps,
 * as interpreters have, or in bare.S.
 */
#include <string.h>

#include "spin.h"

void count_down(long count);

static NOINLINE void interpret(long count)
{
	static void *const steps[] = { &&again, &&done };
	volatile long locals[8] = { count };

again:
	goto *steps[--locals[0] <= 0];
done:;
}

NOINLINE int main(int argc, char **argv)
{
	void (*work)(long) = argc > 1 && !strcmp(argv[1], "c") ? interpret : count_down;

	while (thread_cpu_seconds() < 0.1)
		work(1000016);
	return 0;
}
