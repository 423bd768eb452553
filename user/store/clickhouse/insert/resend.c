#include "store/clickhouse/insert/resend.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"

static void write_condition(const struct batch *batch, struct buf *sql)
{
	uint64_t first = UINT32_MAX, last = 0;

	buf_puts(sql, "interval_id IN ");
	vec_for_each(entry, &batch->entries) {
		buf_printf(sql, "%c%" PRIu64, entry == batch->entries.items ? '(' : ',',
			   entry->interval_id);
		first = MIN(first, entry->start_ns / NS_PER_SEC);
		last = MAX(last, (uint64_t)(uint32_t)(entry->start_ns / NS_PER_SEC));
	}
	buf_printf(sql,
		   ") AND day BETWEEN toDate(%" PRIu64 ") AND toDate(%" PRIu64
		   ") AND time BETWEEN toDateTime(%" PRIu64 ") AND toDateTime(%" PRIu64 ")",
		   first * NS_PER_SEC / NS_PER_DAY, last * NS_PER_SEC / NS_PER_DAY, first, last);
}

/* A recording's rows in one table have one host and one day, so a shard takes all or none. */
static int leave_out_known(const struct sql_server *server, struct batch *batch, bool *had_some)
{
	auto_buf struct buf condition = { 0 };
	auto_buf struct buf rows = { 0 };
	int ret;

	write_condition(batch, &condition);
	ret = buf_status(&condition);
	/* An interval is written before its samples. */
	for (enum table_id table = TABLE_INTERVALS; !ret && table <= TABLE_SAMPLES; table++) {
		struct cursor row;

		ret = sql_run(server, &rows, NULL,
			      "SELECT DISTINCT interval_id FROM `%s`.%s WHERE %s FORMAT RowBinary",
			      server->database, schema_tables[table].name, condition.data);
		if (ret || !rows.len)
			return ret;
		*had_some = true;
		for (row = cursor_over(rows.data, rows.len); cursor_left(&row) >= sizeof(uint64_t);)
			batch_leave_out(batch, table, cursor_u64(&row));
	}
	return ret;
}

bool resend_leave_out(const struct sql_server *server, const char *cluster, struct batch *batch)
{
	bool had_some = false;
	uint64_t replicas;

	if (schema_count_replicas(server, cluster, &replicas, NULL) || replicas > 1)
		return false;
	return leave_out_known(server, batch, &had_some) || had_some;
}
