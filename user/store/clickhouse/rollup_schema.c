#include "store/clickhouse/rollup_schema.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"

/* `revision` rises with each arrival in the day, so a window's later sum replaces its earlier one.
 */
#define WINDOW_COLUMNS                                                                             \
	"day Date, time DateTime, span UInt32, revision UInt64, profile_type String, "
#define LABEL_COLUMNS                                                                              \
	"service_name String, process String, state String, label_keys Array(String), "            \
	"label_values Array(String), total_count Int64, total_weight Int64, "
#define LABELS_KEY "(profile_type, span, service_name, time, labels_id)"

const struct schema_table rollup_tables[ROLLUP_TABLE_COUNT] = {
	[ROLLUP_ARRIVALS] = {
		.name = "arrivals",
		.columns = "day Date, minute DateTime, arrived UInt64",
		.engine = "SummingMergeTree()",
		.key = "(day, minute)",
		.by_day = true,
	},
	[ROLLUP_STACKS] = {
		.name = "rollup_stacks",
		.columns = WINDOW_COLUMNS "labels_id UInt64, " LABEL_COLUMNS
			   "stack_ids Array(UInt64), counts Array(Int64), weights Array(Int64)",
		.engine = "ReplacingMergeTree(revision)",
		.key = LABELS_KEY,
		.granule_rows = 16,
		.by_day = true,
	},
	[ROLLUP_TOTALS] = {
		.name = "rollup_totals",
		.columns = WINDOW_COLUMNS "labels_id UInt64, host String, " LABEL_COLUMNS
			   "start_ns UInt64, last_ns UInt64, recordings UInt64",
		.engine = "ReplacingMergeTree(revision)",
		.key = LABELS_KEY,
		.by_day = true,
	},
	[ROLLUP_INTERVALS] = {
		.name = "rollup_intervals",
		.columns = WINDOW_COLUMNS "host String, is_idle UInt8, unit String, "
			   "min_period UInt64, max_period UInt64, start_ns UInt64, last_ns UInt64, "
			   "end_ns UInt64, recordings UInt64, duration_ns UInt64, samples UInt64, "
			   "lost UInt64, complete_stacks UInt64, agent_cpu_ns UInt64, "
			   "agent_peak_rss_bytes UInt64, causes Array(String), "
			   "cause_counts Array(UInt64)",
		.engine = "ReplacingMergeTree(revision)",
		.key = "(profile_type, span, time, host, is_idle)",
		.by_day = true,
	},
	[ROLLUP_ROLLED] = {
		.name = "rolled",
		.columns = "day Date, time DateTime, span UInt32, arrived UInt64",
		.engine = "ReplacingMergeTree(arrived)",
		.key = "(span, time)",
		.by_day = true,
	},
};

/* Rollups are stored, so this list can change only with the schema. */
const char *const rollup_instance_labels[] = { LABEL_HOST, "cgroup",  "container_id",
					       "pod",	   "pod_uid", NULL };

bool rollup_is_instance_label(const char *key)
{
	for (const char *const *label = rollup_instance_labels; *label; label++)
		if (!strcmp(key, *label))
			return true;
	return false;
}

#define COUNT_BY_MINUTE                                                                            \
	"SELECT day, toDateTime(intDiv(toUInt32(time), 60) * 60) AS minute, count() AS arrived "   \
	"FROM `%s`.%s%s"

static int watch_table(const struct sql_server *server, const char *table, const char *suffix,
		       struct error *err)
{
	const char *database = server->database;

	return sql_run(server, NULL, err,
		       "CREATE MATERIALIZED VIEW IF NOT EXISTS `%s`.%s_watch TO `%s`.arrivals%s "
		       "AS " COUNT_BY_MINUTE " GROUP BY day, minute",
		       database, table, database, suffix, database, table, suffix);
}

/*
 * Counts the rows from before the views as arrivals. An interval is written before its samples, so
 * the smaller table shows every minute. Servers limit the days in one insert, hence the loop.
 */
static int count_earlier_rows(const struct sql_server *server, const char *suffix,
			      struct error *err)
{
	const char *database = server->database;
	auto_buf struct buf rows = { 0 };
	int ret = sql_run(server, &rows, err,
			  "SELECT DISTINCT toUInt32(toUInt16(day)) FROM `%s`.intervals%s "
			  "FORMAT RowBinary",
			  database, suffix);
	struct cursor row = cursor_over(rows.data, rows.len);

	while (!ret && cursor_left(&row) >= sizeof(uint32_t))
		ret = sql_run(server, NULL, err,
			      "INSERT INTO `%s`.arrivals%s " COUNT_BY_MINUTE
			      " WHERE day = toDate(%" PRIu32 ") GROUP BY day, minute",
			      database, suffix, database, "intervals", suffix, cursor_u32(&row));
	return ret;
}

/* An operator has the rollups made again by dropping the marker. */
static int forget_rollups(const struct sql_server *server, const char *suffix, struct error *err)
{
	int ret = 0;

	for (size_t i = ROLLUP_ROLLED; !ret && i > ROLLUP_ARRIVALS; i--)
		ret = sql_run(server, NULL, err, "TRUNCATE TABLE IF EXISTS `%s`.%s%s",
			      server->database, rollup_tables[i].name, suffix);
	return ret;
}

/*
 * `rolled` is made last of the tables. Until each shard has it, no server can answer which windows
 * are stale, and so none takes a shard whose arrivals are not counted yet for an empty one.
 */
int rollup_schema_create(const struct sql_server *server, const struct schema *schema,
			 struct error *err)
{
	const char *suffix = schema_local_suffix(schema);
	uint64_t now = 0;
	int ret = forget_rollups(server, suffix, err);

	for (size_t i = 0; !ret && i < ROLLUP_ROLLED; i++)
		ret = schema_create_table(server, schema, &rollup_tables[i], err);
	ret = ret ?: watch_table(server, "intervals", suffix, err);
	ret = ret ?: watch_table(server, "samples", suffix, err);
	ret = ret ?: sql_read_number(server, &now, err, SQL_NOW);
	ret = ret ?: count_earlier_rows(server, suffix, err);
	ret = ret ?: schema_create_table(server, schema, &rollup_tables[ROLLUP_ROLLED], err);
	if (ret)
		return ret;
	return sql_run(server, NULL, err,
		       "CREATE VIEW IF NOT EXISTS `%s`." SCHEMA_ROLLUP_MARKER
		       " AS SELECT toDateTime(%" PRIu64 ") AS since",
		       server->database, now);
}

int rollup_schema_read_date(const struct sql_server *server, uint64_t *date, struct error *err)
{
	return sql_read_number(server, date, err,
			       "SELECT toUInt64(since) FROM `%s`." SCHEMA_ROLLUP_MARKER
			       " FORMAT RowBinary",
			       server->database);
}
