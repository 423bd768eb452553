/* The statements that add windows up: minutes from the raw rows, and longer ones from shorter. */
#pragma once

#include "store/clickhouse/windows.h"

struct due_window {
	uint32_t start;
	uint64_t arrived;
};

/* Windows of one level and one day, which are summed together. */
struct rollup_job {
	size_t level;
	uint64_t revision;		/* the rows that have arrived in that day */
	VEC(struct due_window) windows; /* the latest first; not empty */
};

/* Writes their rollups, and then marks them as rolled up. `suffix` is schema_local_suffix(). */
int rollup_sums_write(const struct sql_server *server, const char *suffix,
		      const struct rollup_job *job, struct error *err);
