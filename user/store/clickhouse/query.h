/* Summing samples in the server, so that only distinct stacks cross the network. */
#pragma once

#include "store/clickhouse/sql.h"

/* As store_query(). */
int query_run(const struct sql_server *server, const struct store_query *query,
	      struct profile **profile, struct error *err);
