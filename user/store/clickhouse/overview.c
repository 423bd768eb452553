#include "store/clickhouse/overview.h"

#include <inttypes.h>

#include "store/clickhouse/filter.h"
#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"

/* A question about series, while it is answered. */
struct series_search {
	const struct sql_server *server;
	const struct question *question;
	struct sql_filter filter;
	struct buf split;	    /* an expression for the value that splits the series */
	VEC(const char *) heaviest; /* values, in `strings` */
	struct arena strings;
	struct series_sums sums;
	struct buf rows, text;
};

static void series_search_free(struct series_search *search)
{
	sql_filter_free(&search->filter);
	buf_free(&search->split);
	vec_free(&search->heaviest);
	arena_free(&search->strings);
	series_sums_free(&search->sums);
	buf_free(&search->rows);
	buf_free(&search->text);
}

static int find_heaviest_values(struct series_search *search, struct error *err)
{
	const struct series_options *options = search->question->series_options;
	struct cursor row;
	int ret;

	if (!options->split_by || !strcmp(options->split_by, LABEL_TYPE)) {
		const char *only = options->split_by ? search->filter.selection.type : "";

		sql_add_string(&search->split, only);
		return buf_status(&search->split) ?: vec_push(&search->heaviest, only);
	}
	sql_add_label_value(&search->split, options->split_by);
	if (search->split.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT %s AS value FROM `%s`.samples FINAL WHERE %s%s GROUP BY value "
		      "ORDER BY sum(arraySum(weights)) DESC, value LIMIT %zu FORMAT RowBinary",
		      search->split.data, search->server->database, search->filter.in_range.data,
		      buf_str(&search->filter.matching), options->max_series);
	for (row = cursor_over(search->rows.data, search->rows.len); !ret && cursor_left(&row);) {
		const char *value = row_read_string(&row, &search->text);

		value = arena_copy(&search->strings, value, strlen(value));
		ret = value ? vec_push(&search->heaviest, value) : -ENOMEM;
	}
	return ret ?: row_status(&row, &search->text, err);
}

static int read_points(struct series_search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);
	int ret = 0;

	while (!ret && cursor_left(&row)) {
		uint64_t rank = cursor_u64(&row), step = cursor_u64(&row);
		struct series_point amount = { .count = cursor_u64(&row) };

		amount.weight = cursor_u64(&row);
		if (rank > search->heaviest.len || step >= search->question->series->point_count)
			return error_set(err, -EPROTO,
					 "ClickHouse's answer does not fit the query");
		ret = series_sums_add(&search->sums, rank ? search->heaviest.items[rank - 1] : NULL,
				      (uint32_t)step, amount);
	}
	return ret ?: row_status(&row, &search->text, err);
}

/* Values are grouped by their rank among the heaviest, which is 0 for all the others. */
static int sum_points(struct series_search *search, struct error *err)
{
	const struct question *question = search->question;
	auto_buf struct buf values = { 0 };
	int ret;

	if (!search->heaviest.len)
		return 0;
	vec_for_each(value, &search->heaviest) {
		buf_puts(&values, values.len ? ", " : "");
		sql_add_string(&values, *value);
	}
	if (values.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT toUInt64(indexOf([%s], materialize(%s))) AS place, "
		      "intDiv(toUInt64(start_ns - %" PRIu64 "), toUInt64(%" PRIu64 ")) AS step, "
		      "sum(arraySum(counts)), sum(arraySum(weights)) FROM `%s`.samples FINAL "
		      "WHERE %s%s GROUP BY place, step FORMAT RowBinary",
		      values.data, search->split.data, question->query->since_ns,
		      question->series_options->step_ns, search->server->database,
		      search->filter.in_range.data, buf_str(&search->filter.matching));
	return ret ?: read_points(search, err);
}

static int describe_series(struct series_search *search, struct error *err)
{
	const struct selection *selection = &search->filter.selection;
	const char *unit;
	struct cursor row;
	int ret = sql_run(search->server, &search->rows, err,
			  "SELECT unit FROM `%s`.intervals WHERE %s LIMIT 1 FORMAT RowBinary",
			  search->server->database, search->filter.in_range.data);

	if (ret)
		return ret;
	row = cursor_over(search->rows.data, search->rows.len);
	unit = row_read_string(&row, &search->text);
	return row_status(&row, &search->text, err)
		       ?: series_set_describe(search->question->series, selection->type, unit,
					      selection->other_type);
}

int overview_series(const struct sql_server *server, const struct question *question,
		    struct error *err)
{
	struct series_search search with_cleanup(series_search_free) = {
		.server = server, .question = question, .sums = series_sums_new()
	};
	int ret = sql_filter_init(&search.filter, question->query, err)
			  ?: sql_filter_choose_type(&search.filter, server, err);

	if (ret || !search.filter.selection.type)
		return ret;
	ret = find_heaviest_values(&search, err) ?: sum_points(&search, err);
	ret = ret ?: describe_series(&search, err);
	return ret
		       ?: series_set_build(question->series, &search.sums,
					   question->series_options->max_series);
}

/* An array of every label's key or of its value: those that have a column, and then the others. */
static void add_label_array(struct buf *sql, const char *quote, const char *others)
{
	buf_printf(sql, "arrayConcat([%s" LABEL_TYPE "%s", quote, quote);
	for (const char *const *column = schema_label_columns; *column; column++)
		buf_printf(sql, ", %s%s%s", quote, *column, quote);
	buf_printf(sql, "], %s)", others);
}

static int read_label_sums(const struct buf *rows, struct label_sums *sums, struct error *err)
{
	struct cursor row = cursor_over(rows->data, rows->len);
	auto_buf struct buf key = { 0 };
	auto_buf struct buf value = { 0 };
	int ret = 0;

	while (!ret && cursor_left(&row)) {
		row_read_string(&row, &key);
		row_read_string(&row, &value);
		ret = label_sums_add(sums, buf_str(&key), buf_str(&value), cursor_u64(&row));
	}
	return ret ?: buf_status(&key) ?: row_status(&row, &value, err);
}

/* It asks for one value and one key more than are wanted, to learn whether there are more. */
int overview_labels(const struct sql_server *server, const struct question *question,
		    struct error *err)
{
	const struct label_list_options *options = question->label_options;
	struct label_sums sums with_cleanup(label_sums_free) = label_sums_new();
	struct sql_filter filter with_cleanup(sql_filter_free) = { 0 };
	size_t values = options->max_values + 1;
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf rows = { 0 };
	int ret = sql_filter_init(&filter, question->query, err) ?: sql_filter_allow_types(&filter);

	if (ret)
		return ret;
	buf_printf(&sql,
		   "SELECT name, value, sum(arraySum(counts)) AS total FROM `%s`.samples FINAL "
		   "ARRAY JOIN ",
		   server->database);
	add_label_array(&sql, "'", "label_keys");
	buf_puts(&sql, " AS name, ");
	add_label_array(&sql, "", "label_values");
	buf_printf(&sql, " AS value WHERE %s%s AND value != ''", filter.in_range.data,
		   buf_str(&filter.matching));
	if (options->key) {
		buf_puts(&sql, " AND name = ");
		sql_add_string(&sql, options->key);
	}
	buf_printf(&sql,
		   " GROUP BY name, value ORDER BY name, total DESC, value LIMIT %zu BY name "
		   "LIMIT %zu FORMAT RowBinary",
		   values, MIN(values * (LABEL_LIST_KEYS_MAX + 1), LABEL_SUMS_MAX + 1));
	ret = buf_status(&sql) ?: sql_run(server, &rows, err, "%s", sql.data);
	ret = ret ?: read_label_sums(&rows, &sums, err);
	return ret ?: label_list_build(question->labels, &sums, options->max_values);
}

int overview_span(const struct sql_server *server, const struct question *question,
		  struct error *err)
{
	struct sql_filter filter with_cleanup(sql_filter_free) = { 0 };
	auto_buf struct buf rows = { 0 };
	struct cursor row;
	int ret = sql_filter_init(&filter, question->query, err);

	if (!ret)
		ret = sql_run(server, &rows, err,
			      "SELECT min(start_ns), max(start_ns) FROM `%s`.intervals WHERE %s "
			      "FORMAT RowBinary",
			      server->database, filter.in_range.data);
	if (ret || !rows.len)
		return ret;
	row = cursor_over(rows.data, rows.len);
	question->span->first_ns = cursor_u64(&row);
	question->span->last_ns = cursor_u64(&row);
	return row_status(&row, &rows, err);
}
