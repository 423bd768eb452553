/*
 * A query's choice of samples, as conditions in SQL. Every question to ClickHouse starts with
 * sql_filter_init(), settles which profile types count, and puts the two conditions after WHERE.
 */
#pragma once

#include "store/clickhouse/sql.h"
#include "store/selection.h"

/* On `intervals`: one in which nothing ran has no say in the type or the rate of a sum. */
#define SQL_NOT_IDLE " AND samples + lost > 0"

struct sql_filter {
	struct selection selection;
	struct buf in_range; /* the time and the type: a condition on `intervals` or `samples` */
	struct buf matching; /* the labels: one more on `samples`, after an AND; may be empty */
};

/* The query is borrowed. Free the filter after a failure, too. */
int sql_filter_init(struct sql_filter *filter, const struct store_query *query, struct error *err);
void sql_filter_free(struct sql_filter *filter);

/* Asks which types match, and narrows `in_range` to `selection.type`; that is NULL if none do. */
int sql_filter_choose_type(struct sql_filter *filter, const struct sql_server *server,
			   struct error *err);

/* In place of that, narrows `in_range` to all the types that the query allows. 0 or -ENOMEM. */
int sql_filter_allow_types(struct sql_filter *filter);

/* Adds an expression on `samples` for a label's value, which is empty where it is missing. */
void sql_add_label_value(struct buf *sql, const char *key);
