/* The events of a perf recording, each as a source of the profile, under the name kprof gives it.
 */
#pragma once

#include "format/reader.h"

struct perf_events {
	struct profile *profile;
	const char *wanted; /* the only type or event to keep; NULL for all */
	size_t count;
	struct perf_event_use {
		uint32_t name, type; /* strings */
		uint32_t source;
		bool is_kept;
	} uses[64];
};

/* 1 and the source of a sample, 0 if its event is not wanted, or -errno. `period` may be NULL. */
int perf_events_find(struct perf_events *events, const char *name, const uint64_t *period,
		     uint32_t *source, struct error *err);

/* After the last sample: fails if none was kept, and makes CPU time or cycles the main source. */
int perf_events_finish(struct perf_events *events, struct error *err);
