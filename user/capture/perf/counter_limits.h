/*
 * Limits on walks within a hardware counter's interrupt.
 *
 * The kernel times each such interrupt, and keeps a mean over about 128 of them. If that passes
 * `allowed_ns`, it lowers kernel.perf_event_max_sample_rate for the whole host and never raises it
 * again (perf_sample_event_took() in kernel/events/core.c). Together, the two limits keep kprof's
 * part of the mean under half, also when two walks come in a row.
 */
#pragma once

#include <stdint.h>

/* What walks may take for each interrupt, on average. Thinning keeps to it. */
static inline uint64_t counter_mean_ns_max(uint64_t allowed_ns)
{
	return (allowed_ns + 3) / 4;
}

/* What one walk may take. It stops there. */
static inline uint64_t counter_walk_ns_max(uint64_t allowed_ns)
{
	return allowed_ns * 128 / 8;
}
