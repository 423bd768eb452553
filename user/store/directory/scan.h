/*
 * One pass over what a directory holds of a query's range. It hands out pieces: single recordings,
 * and in a store, a block's summary (summary.h) wherever that gives the same answer.
 */
#pragma once

#include "store/directory/summary.h"
#include "store/store.h"

struct piece {
	struct profile *profile;	  /* the visitor may change it */
	uint64_t start_ns, last_start_ns; /* of its first and its last recording */
	size_t intervals; /* distinct starts; 0 for a further recording of the one before */
	bool is_totals; /* its timeline has the amounts, of which some may lie outside the range */
	const struct profile *totals; /* of the same block, with SCAN_DATED_STACKS; else NULL */
};

/* What a piece may be, beside one recording. */
enum scan_grain {
	SCAN_RECORDINGS,
	SCAN_STACKS,	   /* the stacks of a block that lies within one step */
	SCAN_DATED_STACKS, /* those, and the totals beside them */
	SCAN_WHOLE_TOTALS, /* the totals of such a block */
	SCAN_TOTALS,	   /* the totals of any block */
};

struct scan {
	const char *path;
	const struct store_query *query;
	enum scan_grain grain;
	uint64_t step_ns; /* 0 if the range is one step */

	/* Anything but 0 ends the scan, and is its result. */
	int (*visit)(void *ctx, const struct piece *piece, struct error *err);
	void *ctx;
};

int scan_run(const struct scan *scan, struct error *err);

/* Answers store_span(). Only the path and the query are used. */
int scan_span(const struct scan *scan, struct store_span *span, struct error *err);

static inline bool scan_covers(const struct store_query *query, uint64_t start_ns)
{
	return start_ns >= query->since_ns && (!query->until_ns || start_ns < query->until_ns);
}
