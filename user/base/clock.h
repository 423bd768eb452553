/*
 * Time in nanoseconds.
 *
 * Samples and the side band carry the kernel's own monotonic time. In a time namespace,
 * clock_gettime() adds an offset to that, so every reading here takes the offset off again, and can
 * be compared with a sample's time. Do not pass one to the kernel as an absolute deadline.
 *
 * The code that processes a recording is given a `struct clock`, which a test can replace. Code
 * that only times its own waiting calls monotonic_ns() and realtime_ns().
 */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SEC UINT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_SEC)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };
}

/* What a time namespace adds to the kernel's clocks. */
struct clock_offsets {
	int64_t monotonic_ns, boot_ns;
};

/* Of the process whose directory in /proc is `process_dir`. Zero if they cannot be read. */
struct clock_offsets clock_offsets_read(int dir_fd, const char *process_dir);
struct clock_offsets clock_own_offsets(void);

/* A reading of any clock that clock_gettime() knows, without the namespace's offset. */
uint64_t clock_ns(clockid_t id);

static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t realtime_ns(void)
{
	return clock_ns(CLOCK_REALTIME);
}

struct clock {
	/* For CLOCK_MONOTONIC, CLOCK_BOOTTIME and CLOCK_REALTIME. Any thread may call it. */
	uint64_t (*read_ns)(const struct clock *clock, clockid_t id);
};

/* Reads as clock_ns() does. */
extern const struct clock clock_live;

static inline uint64_t clock_monotonic_ns(const struct clock *clock)
{
	return clock->read_ns(clock, CLOCK_MONOTONIC);
}

/* The monotonic time, plus the time that the machine was suspended. */
static inline uint64_t clock_boot_ns(const struct clock *clock)
{
	return clock->read_ns(clock, CLOCK_BOOTTIME);
}

/* Since 1970. */
static inline uint64_t clock_realtime_ns(const struct clock *clock)
{
	return clock->read_ns(clock, CLOCK_REALTIME);
}
