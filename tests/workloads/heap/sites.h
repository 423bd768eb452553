/* Each site is a function that allocates a known total, and prints "NAME ALLOCATED LEAKED". */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "../spin.h"

#define MB 1000000UL

static void *volatile block;

/* `statements` allocate `bytes`, and leave `leaked` of them. */
#define SITE(name, times, bytes, leaked, ...)                                                      \
	static NOINLINE void name(void)                                                            \
	{                                                                                          \
		for (size_t turn = 0; turn < (times); turn++) {                                    \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		printf(#name " %zu %zu\n", (size_t)(times) * (bytes), (size_t)(times) * (leaked)); \
	}

static inline void sites_wait(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

/* The buffer of stdout would be an allocation of the first site's. */
static inline void sites_begin(bool waits)
{
	static char output[65536], input[16];

	setvbuf(stdout, output, _IOFBF, sizeof(output));
	setvbuf(stdin, input, _IOFBF, sizeof(input));
	if (waits)
		sites_wait();
}
