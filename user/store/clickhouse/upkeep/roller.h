/*
 * The roller keeps one server's rollups (rollup_schema.h) up to date, in rounds.
 *
 * A round migrates the tables if need be, lists the stale windows, and rolls up those that have
 * ended and have had no arrival since the round before. The server does the adding up. Any number
 * of rollers may work at once with the same result, so the lease that picks one agent of a fleet
 * only saves work, and needs no lock.
 */
#pragma once

#include "store/clickhouse/windows.h"

/* No agent waits longer for an insert. One that takes longer is sent again. */
#define ROLLER_INSERT_SECONDS_MAX 60

struct roller {
	struct hashmap stale;	/* the windows of the last round */
	uint64_t next_claim_ns; /* by monotonic_ns(): when to ask for the lease again */
	bool has_listed;
};

#define ROLLER_INIT ((struct roller){ .stale = STALE_WINDOWS_INIT })

/* Adds to `round`. */
int roller_run(struct roller *roller, const struct sql_server *server, struct upkeep_round *round,
	       struct error *err);
void roller_free(struct roller *roller);

/* Whether these stale windows slow queries. `now` is the server's, in seconds. */
bool roller_is_backlog(const struct hashmap *stale, uint64_t now);
