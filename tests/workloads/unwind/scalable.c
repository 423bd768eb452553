/* Keeps an SVE vector on its stack, so that its frame's size depends on the processor. */
#include "../spin.h"

static NOINLINE void hot(volatile void *vector)
{
	const double end = thread_cpu_seconds() + 0.3;

	while (vector && thread_cpu_seconds() < end)
		for (int turn = 0; turn < 200000; turn++)
			__asm__ volatile("");
}

static NOINLINE void scalable(void)
{
#ifdef __ARM_FEATURE_SVE
	__SVInt64_t vector;
#else
	long vector;
#endif

	hot(&vector);
	__asm__ volatile("" : : "r"(&vector));
}

int main(void)
{
	scalable();
	return 0;
}
