/*
 * kprof's tables in ClickHouse; docs/clickhouse.md describes them. Every row's key follows from its
 * content, so a row that is sent twice replaces itself.
 *
 * These are the tables of schema 1, which agents write. Schema 2 adds rollups (rollup_schema.h) and
 * changes none of them. So `schema_version` still says 1, as agents of 0.1 demand, and a second
 * view marks schema 2.
 */
#pragma once

#include "store/clickhouse/sql.h"

#define SCHEMA_ROLLUP_MARKER "schema_2"

/* In the order of writing: a row refers only to rows of the tables before it. */
enum table_id {
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_INTERVALS,
	TABLE_SAMPLES,
	TABLE_COUNT,
};

struct schema_table {
	const char *name;
	const char *columns; /* "NAME TYPE", separated by ", " */
	const char *engine, *key;
	const char *sharding_key;  /* NULL if each shard fills its own table */
	unsigned int granule_rows; /* the least that a query reads; 0 for the usual */
	bool by_day; /* partitioned by day; else `day` is when the row was last sent */
};

extern const struct schema_table schema_tables[TABLE_COUNT];

/* The labels that have a column of the same name in `samples`, in order; then NULL. */
extern const char *const schema_label_columns[];
bool schema_label_has_column(const char *key);

/* What the `kind` column of `frames` holds: by enum frame_kind, or this for an inlined call. */
#define SCHEMA_KIND_INLINED "inlined"
const char *schema_kind_name(enum frame_kind kind);
enum frame_kind schema_kind_by_name(const char *name);

/* What one server's database holds. */
struct schema {
	char cluster[256]; /* that its tables are sharded over, or "" */
	bool has_rollups;
};

/* -ENOENT if the server has no tables, and -EPROTO if they are of an unknown version. */
int schema_read(const struct sql_server *server, struct schema *schema, struct error *err);

/* What follows a table's name to mean the server's own share of it. */
const char *schema_local_suffix(const struct schema *schema);

/* The most replicas that one of the cluster's shards has. -EINVAL if there is no such cluster. */
int schema_count_replicas(const struct sql_server *server, const char *cluster, uint64_t *replicas,
			  struct error *err);

/* Makes one table if it is missing; on a cluster, both the local and the Distributed one. */
int schema_create_table(const struct sql_server *server, const struct schema *schema,
			const struct schema_table *table, struct error *err);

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
