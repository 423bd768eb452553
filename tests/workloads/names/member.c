/*
 * A library that needs no relocation, so it runs wherever it is mapped. -DHOT names its hot part,
 * and -DPAD sizes its caller's frame. With -DCALLS_BACK, work()'s argument does the work.
 */
#ifndef PAD
#define PAD 64
#endif

static __attribute__((noinline, used)) void HOT(void (*back)(void))
{
#ifdef CALLS_BACK
	back();
	__asm__ volatile("");
#else
	__asm__ volatile("" : : "r"(back));
	for (volatile long i = 0; i < 100000; i++)
		;
#endif
}

void work(void (*back)(void));

void work(void (*back)(void))
{
	volatile char pad[PAD];

	HOT(back);
	pad[0] = 1;
	(void)pad[0];
}
