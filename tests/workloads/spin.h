/* Work that is measured in CPU time, so that a busy host changes no proportion. */
#pragma once

#include <stdio.h>
#include <time.h>

/* A function that keeps its own frame and name. */
#if defined(__clang__)
#define NOINLINE __attribute__((noinline, disable_tail_calls))
#else
#define NOINLINE __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

/* With -DSTEP_SECONDS_MAX, it goes on by at most that much from one call to the next. */
static inline double thread_cpu_seconds(void)
{
	struct timespec now;
	double seconds;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	seconds = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
#ifdef STEP_SECONDS_MAX
	static _Thread_local double last, skipped;

	if (seconds - last > STEP_SECONDS_MAX)
		skipped += seconds - last - STEP_SECONDS_MAX;
	last = seconds;
	seconds -= skipped;
#endif
	return seconds;
}

/* Burns CPU time in the function that uses it. A macro, so that it adds no inlined frame. */
#define SPIN(seconds)                                                                              \
	do {                                                                                       \
		double spin_end = thread_cpu_seconds() + (seconds);                                \
		while (thread_cpu_seconds() < spin_end)                                            \
			for (int spin_turn = 0; spin_turn < 500000; spin_turn++)                   \
				__asm__ volatile("");                                              \
	} while (0)

/* For spawn(..., ready="ready"). */
static inline void say_ready(void)
{
	puts("ready");
	fflush(stdout);
}
