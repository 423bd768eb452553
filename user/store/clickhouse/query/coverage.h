/*
 * Divides a query's range of time between the rollups and the raw rows, so that each recording is
 * read once. It takes the longest windows that lie within the range and are not stale. Raw rows
 * fill the rest: the range's ends, the latest minutes, and those with late arrivals.
 */
#pragma once

#include "store/clickhouse/windows.h"

/* Past this many runs of windows, the earlier part of the range is read raw. */
#define COVERAGE_RUNS_MAX 200

/* Two conditions on time. At most one is empty, which stands for false. */
struct coverage {
	struct buf raw;	   /* on `samples` and `intervals` */
	struct buf rolled; /* on the rollups */
};

/*
 * The range is the query's. `stale` is from windows_read_stale(), or NULL to use no rollups. Unless
 * `step_ns` is 0, no window crosses the end of a step. 0 or -ENOMEM.
 */
int coverage_init(struct coverage *coverage, const struct store_query *query, uint64_t step_ns,
		  const struct hashmap *stale);
void coverage_free(struct coverage *coverage);
