#include "store/clickhouse/upkeep/removal.h"

#include <inttypes.h>

#include "store/clickhouse/rollup_schema.h"
#include "store/clickhouse/row_binary.h"

struct removal {
	const struct sql_server *server;
	const char *suffix; /* of the server's own tables */
	unsigned int first_day;
};

/*
 * By default a server refuses to drop a partition of over 50 GB, which is a day of 1,600 hosts.
 * Only releases since 23.12 let a statement lift that limit, so the plain form is tried first, and
 * its refusal is the one to report.
 */
static int drop_day(const struct removal *removal, const char *table, uint32_t day,
		    struct error *err)
{
	const struct sql_server *server = removal->server;
	struct error refusal = { 0 };
	char statement[512];
	int ret;

	snprintf(statement, sizeof(statement), "%s%s DROP PARTITION %" PRIu32, table,
		 removal->suffix, day);
	ret = sql_run(server, NULL, &refusal, "ALTER TABLE `%s`.%s", server->database, statement);
	if (ret == -EREMOTEIO &&
	    !sql_run(server, NULL, NULL,
		     "ALTER TABLE `%s`.%s SETTINGS max_partition_size_to_drop = 0",
		     server->database, statement))
		return 0;
	return ret ? error_set(err, ret, "%s", error_text(&refusal, ret)) : 0;
}

/* Whether more statements are worth sending: the server has at most refused one. */
static bool can_go_on(int ret)
{
	return !ret || ret == -EREMOTEIO;
}

static int drop_days(const struct removal *removal, const char *table, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	int ret = sql_run(removal->server, &rows, err,
			  "SELECT DISTINCT toYYYYMMDD(day) FROM `%s`.%s%s WHERE day < toDate(%u) "
			  "FORMAT RowBinary",
			  removal->server->database, table, removal->suffix, removal->first_day);
	struct cursor row = cursor_over(rows.data, rows.len);

	while (can_go_on(ret) && cursor_left(&row) >= sizeof(uint32_t))
		ret = drop_day(removal, table, cursor_u32(&row), err) ?: ret;
	return ret;
}

/*
 * Removes the frames or stacks that were last sent before the first day. That rewrites the whole
 * table, so it is started only if there are such rows and no other agent has started it already.
 * A user who may not read `system.mutations` cannot know the latter, and starts one anyway.
 */
static int delete_unused(const struct removal *removal, const char *table, struct error *err)
{
	const struct sql_server *server = removal->server;
	uint64_t found;

	if (!sql_read_number(server, &found, NULL,
			     "SELECT count() FROM system.mutations WHERE database = '%s' AND "
			     "`table` = '%s%s' AND is_done = 0 FORMAT RowBinary",
			     server->database, table, removal->suffix) &&
	    found)
		return 0;
	int ret = sql_read_number(
		server, &found, err,
		"SELECT toUInt64(1) FROM `%s`.%s%s WHERE day < toDate(%u) LIMIT 1 FORMAT RowBinary",
		server->database, table, removal->suffix, removal->first_day);

	if (ret || !found)
		return ret;
	return sql_run(server, NULL, err, "ALTER TABLE `%s`.%s%s DELETE WHERE day < toDate(%u)",
		       server->database, table, removal->suffix, removal->first_day);
}

/* In the reverse order of writing, so that no window is ever marked as rolled up without its rows.
 */
static int drop_rollups(const struct removal *removal, struct error *err)
{
	int ret = 0;

	for (size_t i = ROLLUP_TABLE_COUNT; !ret && i--;)
		ret = drop_days(removal, rollup_tables[i].name, err);
	return ret;
}

int removal_run(const struct sql_server *server, unsigned int first_day, struct error *err)
{
	struct schema schema;
	int ret = schema_read(server, &schema, err);
	struct removal removal = { server, schema_local_suffix(&schema), first_day };

	if (ret)
		return ret;
	for (size_t i = TABLE_COUNT; can_go_on(ret) && i--;) {
		const struct schema_table *table = &schema_tables[i];

		ret = (table->by_day ? drop_days : delete_unused)(&removal, table->name, err)
			      ?: ret;
	}
	return can_go_on(ret) && schema.has_rollups ? drop_rollups(&removal, err) ?: ret : ret;
}

int removal_follow_intervals(const struct sql_server *server, const struct schema *schema,
			     struct error *err)
{
	struct removal removal = { server, schema_local_suffix(schema), 0 };

	for (;;) {
		uint64_t day_after, is_kept = 0;
		int ret = sql_read_number(
			server, &day_after, err,
			"SELECT toUInt64(toUInt16(min(day)) + 1) FROM `%s`.arrivals%s "
			"HAVING count() > 0 FORMAT RowBinary",
			server->database, removal.suffix);

		if (ret || day_after <= removal.first_day)
			return ret;
		removal.first_day = (unsigned int)day_after;
		ret = sql_read_number(
			server, &is_kept, err,
			"SELECT toUInt64(1) FROM `%s`.intervals%s WHERE day < toDate(%u) "
			"LIMIT 1 FORMAT RowBinary",
			server->database, removal.suffix, removal.first_day);
		if (!ret && !is_kept)
			ret = drop_rollups(&removal, err);
		if (ret || is_kept)
			return ret;
	}
}
