/*
 * The windows of time that rollups sum over: minutes, tens of minutes, hours and days, in UTC. Each
 * lies within one window of the next level. Times here are seconds since 1970.
 *
 * A window is stale if rows have arrived for it since it was last rolled up. All other windows,
 * the empty ones among them, can be read from the rollups.
 */
#pragma once

#include "store/clickhouse/sql.h"

#define WINDOW_LEVELS 4
#define WINDOW_DAY_SECONDS UINT32_C(86400)

/* The end of the last whole day that ClickHouse's DateTime holds. */
#define WINDOW_TIME_END (UINT32_MAX / WINDOW_DAY_SECONDS * WINDOW_DAY_SECONDS)

/* Their lengths, the shortest first. */
extern const uint32_t window_spans[WINDOW_LEVELS];

struct window {
	uint32_t start, span;
};

struct window_state {
	uint64_t arrived; /* rows, with repeats */
	uint64_t rolled;  /* as many had arrived when it was last rolled up */
};

#define STALE_WINDOWS_INIT HASHMAP_INIT(struct window, struct window_state)

/*
 * Fills an empty map with the stale windows of the days from `since` to `until`. `suffix` follows
 * the tables' names (schema_local_suffix()). Without it a window is stale if it is on any shard.
 */
int windows_read_stale(const struct sql_server *server, const char *suffix, uint32_t since,
		       uint32_t until, struct hashmap *stale, struct error *err);
