/*
 * bare c|assembly: spins where only unwind tables can tell the caller: in a loop of computed jumps,
 * as interpreters have, or in bare.S.
 */
#include <string.h>

#include "spin.h"

void count_down(long count);

static NOINLINE void interpret(long count)
{
	volatile long locals[8] = { count };

	/* The traps keep anyone from reading on behind the jumps. */
	__asm__ volatile("lea 1f(%%rip), %%rax; lea 2f(%%rip), %%rdx; jmp *%%rax; ud2\n"
			 "1: decq %0; cmovz %%rdx, %%rax; jmp *%%rax; ud2; 2:"
			 : "+m"(locals[0])
			 :
			 : "rax", "rdx", "cc");
}

NOINLINE int main(int argc, char **argv)
{
	void (*work)(long) = argc > 1 && !strcmp(argv[1], "c") ? interpret : count_down;

	while (thread_cpu_seconds() < 0.1)
		work(1000016);
	return 0;
}
