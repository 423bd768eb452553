#include "store/clickhouse/inventory.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"

#define VALUES_MAX 100000 /* of one label */

/* The first and last starts, and those on either side of the range's beginning. Each may be 0. */
static int add_starts(const struct sql_server *server, struct inventory *inventory,
		      struct error *err)
{
	struct buf rows auto_buf = { 0 };
	int ret = sql_run(server, &rows, err,
			  "SELECT min(start_ns), max(start_ns), maxIf(start_ns, start_ns < %" PRIu64
			  "), minIf(start_ns, start_ns >= %" PRIu64
			  ") FROM `%s`.intervals FORMAT RowBinary",
			  inventory->since_ns, inventory->since_ns, server->database);
	struct cursor row = cursor_over(rows.data, rows.len);

	while (!ret && cursor_left(&row) >= sizeof(uint64_t))
		inventory_add_start(inventory, cursor_u64(&row));
	return ret;
}

static int add_labels(const struct sql_server *server, struct inventory *inventory,
		      struct error *err)
{
	struct buf keys auto_buf = { 0 }, values auto_buf = { 0 }, rows auto_buf = { 0 };
	uint64_t until_ns = MIN(inventory->until_ns ?: UINT64_MAX, UINT32_MAX * NS_PER_SEC);
	struct cursor row;
	int ret;

	for (const char *const *column = schema_label_columns; *column; column++) {
		buf_printf(&keys, "'%s', ", *column);
		buf_printf(&values, "%s, ", *column);
	}
	if (keys.failed || values.failed)
		return -ENOMEM;
	ret = sql_run(server, &rows, err,
		      "SELECT DISTINCT label_key, label_value FROM `%s`.samples ARRAY JOIN "
		      "arrayConcat([%s'" LABEL_TYPE "'], label_keys) AS label_key, "
		      "arrayConcat([%s" LABEL_TYPE "], label_values) AS label_value "
		      "WHERE day >= toDate(%" PRIu64 ") AND day <= toDate(%" PRIu64
		      ") AND start_ns >= %" PRIu64 " AND start_ns < %" PRIu64
		      " AND label_value != '' ORDER BY label_key, label_value "
		      "LIMIT %d BY label_key FORMAT RowBinary",
		      server->database, keys.data, values.data,
		      MIN(inventory->since_ns, until_ns) / NS_PER_DAY, until_ns / NS_PER_DAY,
		      inventory->since_ns, until_ns, VALUES_MAX);
	for (row = cursor_over(rows.data, rows.len); !ret && cursor_left(&row) && !row.failed;) {
		const char *key = row_read_string(&row, &keys);

		ret = inventory_add_label(inventory, key, row_read_string(&row, &values));
	}
	return ret ?: row_status(&row, &values, err);
}

int inventory_ask_server(const struct sql_server *server, struct inventory *inventory,
			 struct error *err)
{
	return add_starts(server, inventory, err) ?: add_labels(server, inventory, err);
}
