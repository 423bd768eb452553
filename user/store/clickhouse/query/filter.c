#include "store/clickhouse/query/filter.h"

#include "base/log.h"
#include "store/clickhouse/rollup_schema.h"
#include "store/clickhouse/row_binary.h"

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

static bool tells_instances_apart(const struct selection *selection, struct sql_needs needs)
{
	const char *key;

	vec_for_each(label, &selection->labels)
		if (rollup_is_instance_label(label->key))
			return true;
	for (size_t i = 0; (key = selection_kept_key(selection, i)); i++)
		if (rollup_is_instance_label(key))
			return true;
	return needs.split_by && rollup_is_instance_label(needs.split_by);
}

static uint32_t seconds_of(uint64_t time_ns)
{
	return (uint32_t)MIN(time_ns / NS_PER_SEC, WINDOW_TIME_END - 1);
}

static int divide_range(struct sql_filter *filter, struct sql_needs needs, struct error *err)
{
	const struct store_query *query = filter->selection.query;
	struct hashmap stale with_cleanup(hashmap_free) = STALE_WINDOWS_INIT;
	bool by_instance = tells_instances_apart(&filter->selection, needs);
	struct error why = { 0 };
	int ret;

	filter->rollup = rollup_tables[by_instance ? ROLLUP_TOTALS : ROLLUP_STACKS].name;
	if (!filter->server->has_rollups || (by_instance && needs.stacks))
		return coverage_init(&filter->coverage, query, 0, NULL);
	ret = windows_read_stale(filter->server, "", seconds_of(query->since_ns),
				 seconds_of(query->until_ns ?: UINT64_MAX), &stale, &why);
	/* A cluster is refused this until all its shards are migrated. */
	if (ret == -EREMOTEIO)
		log_debug("no rollups are used: %s", error_text(&why, ret));
	else if (ret)
		return error_set(err, ret, "%s", error_text(&why, ret));
	return coverage_init(&filter->coverage, query, needs.step_ns, ret ? NULL : &stale);
}

int sql_filter_init(struct sql_filter *filter, const struct sql_server *server,
		    const struct store_query *query, struct sql_needs needs, struct error *err)
{
	int ret;

	*filter = (struct sql_filter){ .server = server };
	ret = selection_init(&filter->selection, query, err);
	if (ret)
		return ret;
	write_matching(&filter->matching, &filter->selection.labels);
	return buf_status(&filter->matching) ?: divide_range(filter, needs, err);
}

void sql_filter_free(struct sql_filter *filter)
{
	selection_free(&filter->selection);
	coverage_free(&filter->coverage);
	buf_free(&filter->types);
	buf_free(&filter->matching);
}

static void add_part(const struct sql_filter *filter, struct buf *sql, const struct buf *template,
		     enum sql_side side, const struct buf *times)
{
	auto_buf struct buf condition = { 0 };

	if (!times->len)
		return;
	buf_printf(&condition, "(%s)%s", times->data, buf_str(&filter->types));
	sql_add_template(sql, buf_str(template), side, buf_str(&condition));
	sql->failed |= template->failed || condition.failed;
}

void sql_filter_add_parts(const struct sql_filter *filter, struct buf *sql, const char *format, ...)
{
	const struct coverage *coverage = &filter->coverage;
	auto_buf struct buf template = { 0 };
	va_list args;

	va_start(args, format);
	sql_add_formatted(&template, format, args);
	va_end(args);
	buf_putc(sql, '(');
	add_part(filter, sql, &template, SQL_RAW, &coverage->raw);
	if (coverage->raw.len && coverage->rolled.len)
		buf_puts(sql, " UNION ALL ");
	add_part(filter, sql, &template, SQL_ROLLED, &coverage->rolled);
	buf_putc(sql, ')');
}

int sql_filter_run(const struct sql_filter *filter, const struct buf *sql, struct buf *rows,
		   struct error *err)
{
	return buf_status(sql)
		       ?: sql_run(filter->server, rows, err, "%s FORMAT RowBinary", sql->data);
}

int sql_filter_choose_type(struct sql_filter *filter, struct error *err)
{
	bool by_samples = filter->matching.len > 0;
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf rows = { 0 };
	auto_buf struct buf text = { 0 };
	struct cursor row;
	int ret;

	buf_puts(&sql, "SELECT DISTINCT profile_type FROM ");
	sql_filter_add_parts(filter, &sql,
			     "SELECT DISTINCT profile_type FROM `%s`.{%s|%s} WHERE $%s",
			     filter->server->database, by_samples ? "samples" : "intervals",
			     by_samples ? filter->rollup : "rollup_intervals",
			     by_samples ? filter->matching.data : SQL_NOT_IDLE);
	ret = sql_filter_run(filter, &sql, &rows, err);
	for (row = cursor_over(rows.data, rows.len); !ret && cursor_left(&row);)
		ret = selection_offer_type(&filter->selection, row_read_string(&row, &text));
	ret = ret ?: row_status(&row, &text, err);
	if (ret || !filter->selection.type)
		return ret;
	buf_puts(&filter->types, " AND profile_type = ");
	sql_add_string(&filter->types, filter->selection.type);
	return buf_status(&filter->types);
}

int sql_filter_allow_types(struct sql_filter *filter)
{
	const label_vec *types = &filter->selection.types;

	vec_for_each(type, types) {
		buf_puts(&filter->types, type == types->items ? " AND profile_type IN (" : ", ");
		sql_add_string(&filter->types, type->value);
		buf_puts(&filter->types, type == vec_last(types) ? ")" : "");
	}
	return buf_status(&filter->types);
}
