/*
 * Makes up for the time that uprobes were off (capture/uprobe/pacer.h).
 *
 * A sample from a probe is counted at once, with its own weight. What more it stands for is known
 * only as the gap after it goes by, so the latest walks are kept, and each RECORD_PROBE_GAP gives
 * the sink further weight for those of its window.
 */
#pragma once

#include "capture/probing.h"
#include "recorder/walk.h"

/* Of walks that are kept. If a window has more, its latest stand for all. */
#define GAPS_WALKS_MAX 4096
#define GAPS_AGE_MAX_NS 1000000000 /* before the latest */

typedef void gap_sink_fn(void *ctx, const struct walk *walk, uint64_t time_ns, int64_t weight);

/* The first two are set before the first call, and the rest starts as zeros. */
struct gaps {
	gap_sink_fn *sink;
	void *ctx;

	struct walk **walks; /* a ring, made on first use */
	size_t first, count;
	uint64_t dropped_ns;		 /* the time of the latest that is no longer kept */
	double remainders[SOURCE_COUNT]; /* of rounding */
};

void gaps_free(struct gaps *gaps);

/* 0 or -ENOMEM. */
int gaps_add_walk(struct gaps *gaps, const struct walk *walk);

void gaps_fill(struct gaps *gaps, const struct probe_gap_record *gap);
