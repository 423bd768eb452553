/*
 * kprof's tables in ClickHouse; docs/fleet.md describes them. Every row's key follows from its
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

/* Makes the tables if they are missing, across `cluster` unless that is NULL. */
int schema_create(const struct sql_server *server, const char *cluster, struct error *err);

/* `rows` has every column of the table, in order. */
int schema_insert(const struct sql_server *server, enum table_id table, const struct buf *rows,
		  struct error *err);

/* Removes this server's share of the days that ended over `retention_ns` ago, by its own clock. */
int schema_expire(const struct sql_server *server, uint64_t retention_ns, struct error *err);
