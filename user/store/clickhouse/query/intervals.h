/* What the recordings say of themselves, in `intervals` and its rollup: a sum's health, and hosts'.
 */
#pragma once

#include "store/clickhouse/query/filter.h"

/*
 * Gives a sum the description and health of the intervals that have matching samples. A rollup does
 * not list its intervals. There each host's window counts by the share of its intervals that match.
 */
int intervals_describe(const struct sql_filter *filter, struct profile *sum, struct error *err);

/* These two go by the query's range alone. */
int intervals_hosts(const struct sql_server *server, const struct question *question,
		    struct error *err);
int intervals_span(const struct sql_server *server, const struct question *question,
		   struct error *err);
