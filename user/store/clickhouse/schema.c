#include "store/clickhouse/schema.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"

#define SCHEMA_VERSION 1

const struct schema_table schema_tables[TABLE_COUNT] = {
	[TABLE_FRAMES] = {
		.name = "frames",
		.columns = "day Date, id UInt64, name String, system_name String, file String, "
			   "line UInt32, kind String, module String, build_id String, "
			   "segments String, file_offset UInt64, cause String",
		.engine = "ReplacingMergeTree(day)",
		.key = "id",
		.sharding_key = "id",
	},
	[TABLE_STACKS] = {
		.name = "stacks",
		.columns = "day Date, id UInt64, frame_ids Array(UInt64)",
		.engine = "ReplacingMergeTree(day)",
		.key = "id",
		.sharding_key = "id",
	},
	[TABLE_INTERVALS] = {
		.name = "intervals",
		.columns = "day Date, time DateTime, start_ns UInt64, interval_id UInt64, "
			   "profile_type String, host String, unit String, period UInt64, "
			   "duration_ns UInt64, samples UInt64, lost UInt64, "
			   "complete_stacks UInt64, agent_cpu_ns UInt64, agent_peak_rss_bytes UInt64, "
			   "causes Array(String), cause_counts Array(UInt64)",
		.engine = "ReplacingMergeTree()",
		.key = "(profile_type, time, interval_id)",
		.sharding_key = "cityHash64(host)",
		.by_day = true,
	},
	[TABLE_SAMPLES] = {
		.name = "samples",
		.columns = "day Date, time DateTime, start_ns UInt64, interval_id UInt64, "
			   "profile_type String, labels_id UInt64, host String, service_name String, "
			   "process String, state String, label_keys Array(String), "
			   "label_values Array(String), stack_ids Array(UInt64), "
			   "counts Array(Int64), weights Array(Int64)",
		.engine = "ReplacingMergeTree()",
		.key = "(profile_type, service_name, time, interval_id, labels_id)",
		.sharding_key = "cityHash64(host)",
		.by_day = true,
	},
};

const char *const schema_label_columns[] = { LABEL_HOST, LABEL_SERVICE, LABEL_PROCESS, LABEL_STATE,
					     NULL };

bool schema_label_has_column(const char *key)
{
	for (const char *const *column = schema_label_columns; *column; column++)
		if (!strcmp(key, *column))
			return true;
	return false;
}

static const char *const kind_names[] = {
	[FRAME_USER] = "user",		[FRAME_KERNEL] = "kernel", [FRAME_JIT] = "jit",
	[FRAME_INTERP] = "interpreted", [FRAME_MARK] = "mark",
};

const char *schema_kind_name(enum frame_kind kind)
{
	return kind_names[kind < ARRAY_SIZE(kind_names) ? kind : FRAME_USER];
}

enum frame_kind schema_kind_by_name(const char *name)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
		if (!strcmp(name, kind_names[kind]))
			return (enum frame_kind)kind;
	return FRAME_USER;
}

/* The markers are views, not tables, so no other agent can find one made but still empty. */
static int find_markers(const struct sql_server *server, struct schema *schema, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	auto_buf struct buf name = { 0 };
	bool has_version = false;
	struct cursor row;
	int ret = sql_run(server, &rows, err,
			  "SELECT name FROM system.tables WHERE database = '%s' AND "
			  "name IN ('schema_version', '" SCHEMA_ROLLUP_MARKER "') FORMAT RowBinary",
			  server->database);

	for (row = cursor_over(rows.data, rows.len); cursor_left(&row);) {
		if (!strcmp(row_read_string(&row, &name), SCHEMA_ROLLUP_MARKER))
			schema->has_rollups = true;
		else
			has_version = true;
	}
	ret = ret ?: row_status(&row, &name, err);
	if (ret || has_version)
		return ret;
	return error_set(err, -ENOENT,
			 "%s has no tables of kprof's in the database %s: push to it with "
			 "kprof agent first",
			 server->host, server->database);
}

int schema_read(const struct sql_server *server, struct schema *schema, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	auto_buf struct buf cluster = { 0 };
	struct cursor row;
	uint32_t version;
	int ret;

	*schema = (struct schema){ 0 };
	ret = find_markers(server, schema, err);
	if (ret)
		return ret;
	ret = sql_run(server, &rows, err,
		      "SELECT toUInt32(version), cluster FROM `%s`.schema_version FORMAT RowBinary",
		      server->database);
	if (ret)
		return ret;
	row = cursor_over(rows.data, rows.len);
	version = cursor_u32(&row);
	snprintf(schema->cluster, sizeof(schema->cluster), "%s", row_read_string(&row, &cluster));
	if (row.failed || version != SCHEMA_VERSION || !sql_is_plain_name(schema->cluster, "_-"))
		return error_set(err, -EPROTO,
				 "the database %s on %s has tables of a version that this kprof "
				 "does not know",
				 server->database, server->host);
	return buf_status(&cluster);
}

const char *schema_local_suffix(const struct schema *schema)
{
	return *schema->cluster ? "_local" : "";
}

int schema_create_table(const struct sql_server *server, const struct schema *schema,
			const struct schema_table *table, struct error *err)
{
	const char *database = server->database, *suffix = schema_local_suffix(schema);
	int ret = sql_run(server, NULL, err,
			  "CREATE TABLE IF NOT EXISTS `%s`.%s%s (%s) ENGINE = %s%s "
			  "ORDER BY %s SETTINGS index_granularity = %u",
			  database, table->name, suffix, table->columns, table->engine,
			  table->by_day ? " PARTITION BY toYYYYMMDD(day)" : "", table->key,
			  table->granule_rows ?: 1024);

	if (ret || !*schema->cluster)
		return ret;
	return sql_run(server, NULL, err,
		       "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) "
		       "ENGINE = Distributed('%s', '%s', '%s%s'%s%s)",
		       database, table->name, table->columns, schema->cluster, database,
		       table->name, suffix, table->sharding_key ? ", " : "",
		       table->sharding_key ?: "");
}

int schema_add_retention(const struct sql_server *server, struct retention_setting setting,
			 struct error *err)
{
	int ret = sql_run(
		server, NULL, err,
		"CREATE TABLE IF NOT EXISTS `%s`.retention (revision UInt64, "
		"seconds UInt64) ENGINE = ReplacingMergeTree() ORDER BY (revision, seconds)",
		server->database);

	if (ret)
		return ret;
	return sql_run(server, NULL, err,
		       "INSERT INTO `%s`.retention (revision, seconds) VALUES (%" PRIu64
		       ", %" PRIu64 ")",
		       server->database, setting.revision, setting.keep_ns / NS_PER_SEC);
}

int schema_count_replicas(const struct sql_server *server, const char *cluster, uint64_t *replicas,
			  struct error *err)
{
	int ret = sql_read_number(server, replicas, err,
				  "SELECT toUInt64(max(replica_num)) FROM system.clusters "
				  "WHERE cluster = '%s' FORMAT RowBinary",
				  cluster);

	if (!ret && !*replicas)
		return error_set(err, -EINVAL, "%s has no cluster %s in its remote_servers",
				 server->host, cluster);
	return ret;
}

int schema_create(const struct sql_server *server, const char *cluster,
		  struct retention_setting retention, struct error *err)
{
	struct schema schema;
	uint64_t replicas;
	int ret = schema_read(server, &schema, err);

	if (!ret && cluster && !*schema.cluster)
		return error_set(err, -EINVAL,
				 "the database %s on %s was made without cluster=: name a new one",
				 server->database, server->host);
	if (ret != -ENOENT)
		return ret;
	snprintf(schema.cluster, sizeof(schema.cluster), "%s", cluster ?: "");
	/* A misspelt cluster would otherwise leave tables behind that nothing can be written to. */
	ret = cluster ? schema_count_replicas(server, cluster, &replicas, err) : 0;
	if (!ret)
		ret = sql_run(server, NULL, err, "CREATE DATABASE IF NOT EXISTS `%s`",
			      server->database);
	for (size_t i = 0; !ret && i < TABLE_COUNT; i++)
		ret = schema_create_table(server, &schema, &schema_tables[i], err);
	ret = ret ?: schema_add_retention(server, retention, err);
	if (ret)
		return ret;
	return sql_run(server, NULL, err,
		       "CREATE VIEW IF NOT EXISTS `%s`.schema_version AS "
		       "SELECT %d AS version, '%s' AS cluster",
		       server->database, SCHEMA_VERSION, cluster ?: "");
}

/* Columns are named, so that the operator or a later release can add more. */
int schema_insert(const struct sql_server *server, enum table_id table, const struct buf *rows,
		  struct error *err)
{
	auto_buf struct buf names = { 0 };

	for (const char *column = schema_tables[table].columns; column;) {
		buf_printf(&names, "%s%.*s", names.len ? "," : "", (int)strcspn(column, " "),
			   column);
		column = strchr(column, ',');
		column = column ? column + strlen(", ") : NULL;
	}
	return buf_status(&names)
		       ?: sql_insert(server, schema_tables[table].name, names.data, rows, err);
}
