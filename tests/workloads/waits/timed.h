/* A program's own account of where its time went, by the wall clock. */
#pragma once

#include "spin.h"

static inline long long wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

#define TIMED(total_ns, call)                                                                      \
	do {                                                                                       \
		long long timed_start = wall_ns();                                                 \
		call;                                                                              \
		(total_ns) += wall_ns() - timed_start;                                             \
	} while (0)

static inline void say_time(const char *function, long long total_ns)
{
	fprintf(stderr, "time %s %lld\n", function, total_ns / 1000);
}
