/*
 * A query's choice of samples, as SQL. Every question to ClickHouse starts with sql_filter_init(),
 * settles which profile types count, and then builds its statements with sql_filter_add_parts().
 */
#pragma once

#include "store/clickhouse/query/coverage.h"
#include "store/selection.h"

/* On intervals: one in which nothing ran has no say in the type or the rate of a sum. */
#define SQL_NOT_IDLE " AND samples + lost > 0"

/* What a question reads, which decides whether rollups can answer it. */
struct sql_needs {
	bool stacks;
	const char *split_by; /* a label that it tells apart, besides the query's; or NULL */
	uint64_t step_ns;     /* if it tells times apart; else 0 */
};

struct sql_filter {
	const struct sql_server *server;
	struct selection selection;
	struct coverage coverage;
	struct buf types;    /* a condition on any table, after an AND; may be empty */
	struct buf matching; /* the labels: one on samples, after an AND; may be empty */

	/* The smaller rollup of `samples` that has the labels of the query and of its needs. */
	const char *rollup;
};

/* The server and the query are borrowed. Free the filter after a failure, too. */
int sql_filter_init(struct sql_filter *filter, const struct sql_server *server,
		    const struct store_query *query, struct sql_needs needs, struct error *err);
void sql_filter_free(struct sql_filter *filter);

/* Asks which types match, and narrows the filter to `selection.type`; that is NULL if none do. */
int sql_filter_choose_type(struct sql_filter *filter, struct error *err);

/* In place of that, narrows the filter to all the types that the query allows. 0 or -ENOMEM. */
int sql_filter_allow_types(struct sql_filter *filter);

/*
 * Adds a subquery: the union of a SELECT on the raw rows and one on the rollups, both from one
 * template (sql_add_template()). Its `$` is the condition on time and type. Each SELECT should do
 * its own adding up, which the shards of a cluster then share.
 */
void sql_filter_add_parts(const struct sql_filter *filter, struct buf *sql, const char *format, ...)
	PRINTF_LIKE(3);

/* Runs `sql`, which lacks only its FORMAT. */
int sql_filter_run(const struct sql_filter *filter, const struct buf *sql, struct buf *rows,
		   struct error *err);

/* Adds an expression on samples for a label's value, which is empty where it is missing. */
void sql_add_label_value(struct buf *sql, const char *key);
