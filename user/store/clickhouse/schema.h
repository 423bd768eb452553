/*
 * kprof's tables in ClickHouse; docs/clickhouse.md describes them. Every row's key follows from its
 * content, so a row that is sent twice replaces itself.
 */
#pragma once

#include "store/clickhouse/sql.h"

/* In the order of writing: a row refers only to rows of the tables before it. */
enum table_id {
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_INTERVALS,
	TABLE_SAMPLES,
	TABLE_COUNT,
};

/* The labels that have a column of the same name in `samples`, in order; then NULL. */
extern const char *const schema_label_columns[];
bool schema_label_has_column(const char *key);

/* What the `kind` column of `frames` holds: by enum frame_kind, or this for an inlined call. */
#define SCHEMA_KIND_INLINED "inlined"
const char *schema_kind_name(enum frame_kind kind);
enum frame_kind schema_kind_by_name(const char *name);

/* -ENOENT if the server has no tables, and -EPROTO if they are of an unknown version. */
int schema_check(const struct sql_server *server, struct error *err);

/* A row of the table `retention`; retention.h tells how they are used. */
struct retention_setting {
	uint64_t revision;
	uint64_t keep_ns; /* 0 keeps everything */
};

/*
 * Makes the tables if they are missing, across `cluster` unless that is NULL. Only new tables get
 * `retention`.
 */
int schema_create(const struct sql_server *server, const char *cluster,
		  struct retention_setting retention, struct error *err);

/* Adds a row to one server's table `retention`, which is made if it is missing. */
int schema_add_retention(const struct sql_server *server, struct retention_setting setting,
			 struct error *err);

/* `rows` has every column of the table, in order. */
int schema_insert(const struct sql_server *server, enum table_id table, const struct buf *rows,
		  struct error *err);

/* Removes one server's share of the rows from before `first_day`, which counts days since 1970. */
int schema_remove_days(const struct sql_server *server, unsigned int first_day, struct error *err);
