/* A `struct series_code` as a condition on the table `frames`. */
#pragma once

#include "store/clickhouse/sql.h"

/* Separate stretches of code that can be chosen by names that were found after recording. */
#define FRAME_CHOICE_RANGES_MAX 1000

/*
 * The condition agrees with series_code_matches(). If `code` can add names, the frames that are
 * stored without one, and were in use since the query's start, are fetched and named first.
 */
int frame_choice_write(const struct sql_server *server, const struct store_query *query,
		       const struct series_code *code, struct buf *sql, struct error *err);
