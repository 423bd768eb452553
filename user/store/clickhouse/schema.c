#include "store/clickhouse/schema.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"

#define SCHEMA_VERSION 1
#define LOCAL_SUFFIX "_local"

static const struct table {
	const char *name;
	const char *columns; /* "NAME TYPE", separated by ", " */
	const char *key;
	const char *sharding_key;
	bool by_day; /* partitioned by day; else `day` is when the row was last sent */
} tables[TABLE_COUNT] = {
	[TABLE_FRAMES] = {
		.name = "frames",
		.columns = "day Date, id UInt64, name String, system_name String, file String, "
			   "line UInt32, kind String, module String, build_id String, "
			   "segments String, file_offset UInt64, cause String",
		.key = "id",
		.sharding_key = "id",
	},
	[TABLE_STACKS] = {
		.name = "stacks",
		.columns = "day Date, id UInt64, frame_ids Array(UInt64)",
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

/* `schema_version` is a view, not a table, so no other agent can find it made but still empty. */
static int read_version(const struct sql_server *server, bool *clustered, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	struct cursor row;
	uint32_t version;
	bool exists;
	int ret = sql_has_table(server, "schema_version", &exists, err);

	if (ret)
		return ret;
	if (!exists)
		return error_set(err, -ENOENT,
				 "%s has no tables of kprof's in the database %s: push to it with "
				 "kprof agent first",
				 server->host, server->database);
	ret = sql_run(server, &rows, err,
		      "SELECT toUInt32(version), cluster FROM `%s`.schema_version FORMAT RowBinary",
		      server->database);
	if (ret)
		return ret;
	row = cursor_over(rows.data, rows.len);
	version = cursor_u32(&row);
	*clustered = cursor_uleb(&row) > 0;
	if (row.failed || version != SCHEMA_VERSION)
		return error_set(err, -EPROTO,
				 "the database %s on %s has tables of a version that this kprof "
				 "does not know",
				 server->database, server->host);
	return 0;
}

int schema_check(const struct sql_server *server, struct error *err)
{
	bool clustered;

	return read_version(server, &clustered, err);
}

static int create_table(const struct sql_server *server, const struct table *table,
			const char *cluster, struct error *err)
{
	const char *database = server->database;
	int ret = sql_run(server, NULL, err,
			  "CREATE TABLE IF NOT EXISTS `%s`.%s%s (%s) ENGINE = ReplacingMergeTree%s "
			  "ORDER BY %s SETTINGS index_granularity = 1024",
			  database, table->name, cluster ? LOCAL_SUFFIX : "", table->columns,
			  table->by_day ? "() PARTITION BY toYYYYMMDD(day)" : "(day)", table->key);

	if (ret || !cluster)
		return ret;
	return sql_run(server, NULL, err,
		       "CREATE TABLE IF NOT EXISTS `%s`.%s (%s) "
		       "ENGINE = Distributed('%s', '%s', '%s" LOCAL_SUFFIX "', %s)",
		       database, table->name, table->columns, cluster, database, table->name,
		       table->sharding_key);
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

/* A misspelt cluster would otherwise leave tables behind that nothing can be written to. */
static int check_cluster(const struct sql_server *server, const char *cluster, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	int ret =
		sql_run(server, &rows, err,
			"SELECT cluster FROM system.clusters WHERE cluster = '%s' FORMAT RowBinary",
			cluster);

	if (!ret && !rows.len)
		return error_set(err, -EINVAL, "%s has no cluster %s in its remote_servers",
				 server->host, cluster);
	return ret;
}

int schema_create(const struct sql_server *server, const char *cluster,
		  struct retention_setting retention, struct error *err)
{
	bool clustered = false;
	int ret = read_version(server, &clustered, err);

	if (!ret && cluster && !clustered)
		return error_set(err, -EINVAL,
				 "the database %s on %s was made without cluster=: name a new one",
				 server->database, server->host);
	if (ret != -ENOENT)
		return ret;
	ret = cluster ? check_cluster(server, cluster, err) : 0;
	if (!ret)
		ret = sql_run(server, NULL, err, "CREATE DATABASE IF NOT EXISTS `%s`",
			      server->database);
	for (size_t i = 0; !ret && i < TABLE_COUNT; i++)
		ret = create_table(server, &tables[i], cluster, err);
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

	for (const char *column = tables[table].columns; column;) {
		buf_printf(&names, "%s%.*s", names.len ? "," : "", (int)strcspn(column, " "),
			   column);
		column = strchr(column, ',');
		column = column ? column + strlen(", ") : NULL;
	}
	return buf_status(&names) ?: sql_insert(server, tables[table].name, names.data, rows, err);
}

static int drop_days(const struct sql_server *server, const char *table, unsigned int first_day,
		     struct error *err)
{
	auto_buf struct buf rows = { 0 };
	int ret = sql_run(server, &rows, err,
			  "SELECT DISTINCT toYYYYMMDD(day) FROM `%s`.%s WHERE day < toDate(%u) "
			  "FORMAT RowBinary",
			  server->database, table, first_day);

	for (struct cursor row = cursor_over(rows.data, rows.len); !ret && cursor_left(&row) >= 4;)
		ret = sql_run(server, NULL, err, "ALTER TABLE `%s`.%s DROP PARTITION %" PRIu32,
			      server->database, table, cursor_u32(&row));
	return ret;
}

/*
 * Removes the frames or stacks that were last sent before `first_day`. That rewrites the whole
 * table, so it is started only if there are such rows and no other agent has started it already.
 */
static int delete_unused(const struct sql_server *server, const char *table, unsigned int first_day,
			 struct error *err)
{
	const char *database = server->database;
	auto_buf struct buf rows = { 0 };
	int ret = sql_run(server, &rows, err,
			  "SELECT 1 FROM system.mutations WHERE database = '%s' AND `table` = '%s' "
			  "AND is_done = 0 FORMAT RowBinary",
			  database, table);

	if (ret || rows.len)
		return ret;
	ret = sql_run(server, &rows, err,
		      "SELECT 1 FROM `%s`.%s WHERE day < toDate(%u) LIMIT 1 FORMAT RowBinary",
		      database, table, first_day);
	if (ret || !rows.len)
		return ret;
	return sql_run(server, NULL, err, "ALTER TABLE `%s`.%s DELETE WHERE day < toDate(%u)",
		       database, table, first_day);
}

int schema_remove_days(const struct sql_server *server, unsigned int first_day, struct error *err)
{
	bool clustered = false;
	int ret = read_version(server, &clustered, err);

	for (size_t i = TABLE_COUNT; !ret && i--;) {
		char name[32];

		snprintf(name, sizeof(name), "%s%s", tables[i].name, clustered ? LOCAL_SUFFIX : "");
		ret = (tables[i].by_day ? drop_days : delete_unused)(server, name, first_day, err);
	}
	return ret;
}
