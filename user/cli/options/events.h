/*
 * What -e names. It may be given several times, or hold a list with commas: a clock, one other perf
 * event, and probes. Probes are only spelled out here; the capture looks their names up.
 */
#pragma once

#include "capture/options.h"
#include "cli/options/option.h"

struct event_args {
	const char *clock, *event; /* names in the table of perf events, or NULL */
	struct probe probes[PROBES_MAX];
	uint32_t probe_count;
};

extern const struct option_type option_events; /* struct event_args */

/* The names of the perf events. */
const char *event_name_at(size_t index);
