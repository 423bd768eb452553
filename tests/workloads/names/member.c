/* A library that needs no relocation, so it runs wherever it is mapped. -DHOT names its hot part.
 */
static __attribute__((noinline)) void HOT(void)
{
	for (volatile long i = 0; i < 100000; i++)
		;
}

void work(void);

void work(void)
{
	volatile char pad[64];

	HOT();
	pad[0] = 1;
	(void)pad[0];
}
