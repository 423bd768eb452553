/* Removes old days from one server's share of the tables. retention.h decides which days. */
#pragma once

#include "store/clickhouse/schema.h"

/*
 * Removes all rows from before `first_day`, which counts days since 1970. A failure does not stop
 * the removal of other days and tables; the last one is returned.
 */
int removal_run(const struct sql_server *server, unsigned int first_day, struct error *err);

/*
 * Removes the rollups of the oldest days, if their intervals are gone. Agents of 0.1 remove old
 * days from the tables of schema 1 only.
 */
int removal_follow_intervals(const struct sql_server *server, const struct schema *schema,
			     struct error *err);
