/*
 * Time that has surely passed, for code that deletes data by age.
 *
 * The wall clock can be set to anything. The boot clock cannot be set, but starts again at each
 * boot, and differs between machines. So both are read together, and only as much time counts
 * between two readings as both clocks show. That may be too little, as across a reboot, but a jump
 * of the wall clock never makes it too much.
 */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

struct clock_reading {
	uint64_t wall_ns; /* since 1970 */
	uint64_t boot_ns; /* since the boot, with time in suspend */
};

static inline struct clock_reading clock_reading_now(void)
{
	return (struct clock_reading){ realtime_ns(), clock_ns(CLOCK_BOOTTIME) };
}

static inline uint64_t surely_elapsed_ns(struct clock_reading from, struct clock_reading to)
{
	if (to.wall_ns < from.wall_ns || to.boot_ns < from.boot_ns)
		return 0;
	return MIN(to.wall_ns - from.wall_ns, to.boot_ns - from.boot_ns);
}
