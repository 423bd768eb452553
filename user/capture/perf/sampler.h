/* A sampler: the perf events, alike on each CPU, that make a source take its samples. */
#pragma once

#include "capture/perf/event.h"

#define SAMPLER_EVENTS_MAX 2

struct sampler {
	const struct perf_event_kind *event; /* NULL if the source has no sampler */
	const struct perf_event_kind
		*second; /* for the second period, if that is of another kind */
	/* One perf event is opened for each that is not 0. If all are, one aims at `frequency_hz`.
	 */
	uint64_t periods[SAMPLER_EVENTS_MAX];
	uint64_t frequency_hz; /* of them together; 0 if it is not known */
	bool excludes_idle;
};
