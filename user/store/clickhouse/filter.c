#include "store/clickhouse/filter.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"

void sql_add_label_value(struct buf *sql, const char *key)
{
	if (schema_label_has_column(key)) {
		buf_puts(sql, key);
		return;
	}
	buf_puts(sql, "label_values[indexOf(label_keys, ");
	sql_add_string(sql, key);
	buf_puts(sql, ")]");
}

static void write_matching(struct buf *sql, const label_vec *labels)
{
	for (size_t i = 0; i < labels->len; i++) {
		const char *key = labels->items[i].key, *separator = " IN (";

		if (labels_get(&(label_vec){ labels->items, i, i }, key))
			continue; /* its values have been listed */
		buf_puts(sql, " AND ");
		sql_add_label_value(sql, key);
		vec_for_each(label, labels) {
			if (strcmp(label->key, key) != 0)
				continue;
			buf_puts(sql, separator);
			sql_add_string(sql, label->value);
			separator = ", ";
		}
		buf_putc(sql, ')');
	}
}

/* `day` prunes partitions and `time` uses the index, but only `start_ns` is exact. */
static void write_bound(struct buf *sql, uint64_t time_ns, const char *loose, const char *exact)
{
	uint64_t seconds = MIN(time_ns / NS_PER_SEC, (uint64_t)INT32_MAX * 2);

	if (time_ns)
		buf_printf(sql,
			   " AND day %s toDate(%" PRIu64 ") AND time %s toDateTime(%" PRIu64
			   ") AND start_ns %s %" PRIu64,
			   loose, seconds * NS_PER_SEC / NS_PER_DAY, loose, seconds, exact,
			   time_ns);
}

int sql_filter_init(struct sql_filter *filter, const struct store_query *query, struct error *err)
{
	int ret;

	*filter = (struct sql_filter){ 0 };
	ret = selection_init(&filter->selection, query, err);
	if (ret)
		return ret;
	buf_puts(&filter->in_range, "1");
	write_bound(&filter->in_range, query->since_ns, ">=", ">=");
	write_bound(&filter->in_range, query->until_ns, "<=", "<");
	write_matching(&filter->matching, &filter->selection.labels);
	return buf_status(&filter->in_range) ?: buf_status(&filter->matching);
}

void sql_filter_free(struct sql_filter *filter)
{
	selection_free(&filter->selection);
	buf_free(&filter->in_range);
	buf_free(&filter->matching);
}

int sql_filter_choose_type(struct sql_filter *filter, const struct sql_server *server,
			   struct error *err)
{
	auto_buf struct buf rows = { 0 };
	auto_buf struct buf text = { 0 };
	struct cursor row;
	int ret = sql_run(server, &rows, err,
			  "SELECT DISTINCT profile_type FROM `%s`.%s WHERE %s%s FORMAT RowBinary",
			  server->database, filter->matching.len ? "samples" : "intervals",
			  filter->in_range.data,
			  filter->matching.len ? filter->matching.data : SQL_NOT_IDLE);

	for (row = cursor_over(rows.data, rows.len); !ret && cursor_left(&row);)
		ret = selection_offer_type(&filter->selection, row_read_string(&row, &text));
	ret = ret ?: row_status(&row, &text, err);
	if (ret || !filter->selection.type)
		return ret;
	buf_puts(&filter->in_range, " AND profile_type = ");
	sql_add_string(&filter->in_range, filter->selection.type);
	return buf_status(&filter->in_range);
}

int sql_filter_allow_types(struct sql_filter *filter)
{
	const label_vec *types = &filter->selection.types;

	vec_for_each(type, types) {
		buf_puts(&filter->in_range, type == types->items ? " AND profile_type IN (" : ", ");
		sql_add_string(&filter->in_range, type->value);
		buf_puts(&filter->in_range, type == vec_last(types) ? ")" : "");
	}
	return buf_status(&filter->in_range);
}
