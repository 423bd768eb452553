/*
 * Upkeep is the work that keeps a back end's queries fast, such as ClickHouse's rollups. It has a
 * thread and a connection of its own, so that a long statement delays no push.
 */
#pragma once

#include "base/error.h"

struct upkeep;
struct upkeep_round;

/* For a URL whose type has `keep_up` (store/backend/backend.h). */
int upkeep_new(const char *url, struct upkeep **upkeep, struct error *err);
int upkeep_start(struct upkeep *upkeep, struct error *err);

/* Ends it at once, even in the middle of a request. NULL is allowed. */
void upkeep_free(struct upkeep *upkeep);

/* The wait after a round. `has_failed`: the server is down, or lacks its tables so far. */
uint64_t upkeep_rest_ns(const struct upkeep_round *round, bool has_failed);
