/*
 * Schema 2: rollups, which are sums of `samples` and `intervals` over windows of time (windows.h).
 *
 * A materialized view cannot keep such sums, because it would count a row that is sent twice two
 * times. So two views only count the rows that arrive, by the minute that they belong to, in
 * `arrivals`. The roller (roller.h) adds a window up from the raw rows, and notes in `rolled` how
 * many arrivals that covers. A rollup is used only while the two numbers are equal (coverage.h).
 * Thus any agent may write late or twice, and none needs to know of rollups.
 *
 * Each shard of a cluster rolls up its own rows. Replicas would differ in what they have rolled up,
 * so a cluster with replicas stays at schema 1.
 */
#pragma once

#include "store/clickhouse/schema.h"

/* In the order of writing. */
enum rollup_table_id {
	ROLLUP_ARRIVALS,
	ROLLUP_STACKS,	  /* `samples` without the labels below */
	ROLLUP_TOTALS,	  /* `samples` without stacks */
	ROLLUP_INTERVALS, /* by host */
	ROLLUP_ROLLED,
	ROLLUP_TABLE_COUNT,
};

extern const struct schema_table rollup_tables[ROLLUP_TABLE_COUNT];

/* The labels that tell instances of a service apart, which `rollup_stacks` sums over; then NULL. */
extern const char *const rollup_instance_labels[];
bool rollup_is_instance_label(const char *key);

/* Brings one server from schema 1 to 2. It may be repeated, also while it runs elsewhere. */
int rollup_schema_create(const struct sql_server *server, const struct schema *schema,
			 struct error *err);

/* When that was done, in seconds since 1970 by the server's clock. */
int rollup_schema_read_date(const struct sql_server *server, uint64_t *date, struct error *err);
