/*
 * What a capture tells of its uprobes (capture/uprobe/uprobes.h): what they cost the target, what
 * they could not cover, and how to make up for the time that they were off.
 */
#pragma once

#include "base/cause.h"
#include "wire/records.h"
#include "wire/uprobes.h"

/* Of --max-overhead. No slowdown is taken to pass the largest. */
#define PROBING_PERCENT_DEFAULT 10
#define PROBING_PERCENT_MAX 10000

#define PROBING_SUBJECTS_MAX 8

struct probing_note {
	enum cause cause;
	char subject[CAUSE_SUBJECT_BYTES];
};

/* Totals since the start. */
struct probing_report {
	uint64_t hits;
	uint64_t cost_ns;  /* of the target's CPU time */
	uint64_t delay_ns; /* by which that held the target up */
	uint64_t off_ns;   /* while the probes were off, to keep to the limit */
	/* If a source needs every call and the probes were given up: a limit that would do. */
	uint64_t needed_percent;
	union unseen_free unseen_free; /* if they were given up for that */
	uint64_t causes[CAUSE_COUNT];
	struct probing_note notes[PROBING_SUBJECTS_MAX]; /* the unused ones have no cause */
};

#define PROBE_GAP_THREADS_MAX 256

struct probe_gap_thread {
	uint32_t tid;
	double factor;
};

/*
 * RECORD_PROBE_GAP: the target has run on unprobed. Each sample of a probed source from `from_ns`
 * to `to_ns` stands for `factor` times its weight more. A busy thread has a factor of its own.
 */
struct probe_gap_record {
	struct record_header header;
	uint64_t from_ns, to_ns;
	double factor;
	size_t thread_count;
	struct probe_gap_thread threads[];
};
