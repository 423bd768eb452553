/*
 * The table of perf events that -e can name: clocks, the kernel's software events, and hardware
 * counters. It gives each one's name as perf spells it, and what perf_event_open() needs for it.
 */
#pragma once

#include "base/macros.h"

#define PERF_CLOCK_PERIOD_MIN_NS 10000 /* the kernel's own floor */

struct perf_event_kind {
	const char *name, *alias; /* the alias may be NULL */
	uint64_t config;	  /* these two as in perf_event_attr */
	uint32_t type;
	bool is_clock; /* it counts nanoseconds */
};

/* Whether the processor counts it, and interrupts at each sample. */
bool perf_event_kind_is_counter(const struct perf_event_kind *kind);

/* Whether it never occurs in user code. */
bool perf_event_kind_is_of_kernel(const struct perf_event_kind *kind);

/* The shortest period that keeps a counter's interrupts to about ten thousand a second. */
uint64_t perf_event_kind_period_min(const struct perf_event_kind *kind);

/* NULL if there is none. A NULL name gives cpu-clock. */
const struct perf_event_kind *perf_event_kind_by_name(const char *name);
const struct perf_event_kind *perf_event_kind_at(size_t index);
