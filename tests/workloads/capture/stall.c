/* A busy server of small requests, which once flushes its cache for 50 ms. */
#include "spin.h"

#define REQUESTS 600

NOINLINE static void parse(void)
{
	SPIN(0.0005);
}

NOINLINE static void render(void)
{
	SPIN(0.001);
}

NOINLINE static void flush_cache(void)
{
	SPIN(0.04); /* scan */
	SPIN(0.01); /* write back */
}

int main(void)
{
	for (int request = 0; request < REQUESTS; request++) {
		parse();
		render();
		if (request == REQUESTS / 2)
			flush_cache();
	}
	return 0;
}
