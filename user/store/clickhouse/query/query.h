/*
 * store_query() for ClickHouse. The server adds up the samples, so that only one row for each
 * distinct stack and set of labels crosses the network. stacks.h then fetches those stacks' frames.
 */
#pragma once

#include "store/clickhouse/sql.h"

int query_run(const struct sql_server *server, const struct store_query *query,
	      struct profile **profile, struct error *err);
