#include "store/clickhouse/query/overview.h"

#include <inttypes.h>

#include "store/clickhouse/query/filter.h"
#include "store/clickhouse/query/frame_choice.h"
#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"

/* A question about series, while it is answered. */
struct series_search {
	const struct question *question;
	struct sql_filter filter;
	struct series_sums sums;
	VEC(struct series_point) others; /* by step: the sum of all values, less those in `sums` */
	struct buf frames;		 /* a condition on them, if the series is of some code */
	struct buf rows, text;
};

static void series_search_free(struct series_search *search)
{
	sql_filter_free(&search->filter);
	series_sums_free(&search->sums);
	vec_free(&search->others);
	buf_free(&search->frames);
	buf_free(&search->rows);
	buf_free(&search->text);
}

/* A template for the rest of a part: the chosen samples' count `n` and weight `x`, and their rows.
 */
static void add_chosen_samples(const struct series_search *search, struct buf *sql)
{
	const struct series_code *code = &search->question->series_options->code;
	const struct sql_filter *filter = &search->filter;
	const char *database = filter->server->database;

	if (!series_code_is_set(code)) {
		buf_printf(sql,
			   "sum({arraySum(counts)|total_count}) AS n, "
			   "sum({arraySum(weights)|total_weight}) AS x "
			   "FROM `%s`.{samples|%s} FINAL PREWHERE $%s",
			   database, filter->rollup, buf_str(&filter->matching));
		return;
	}
	buf_printf(sql,
		   "sum(c) AS n, sum(weight) AS x FROM `%s`.{samples|rollup_stacks} FINAL "
		   "ARRAY JOIN stack_ids AS stack_id, counts AS c, weights AS weight "
		   "PREWHERE $%s WHERE stack_id GLOBAL IN (SELECT id FROM `%s`.stacks "
		   "ARRAY JOIN frame_ids AS frame_id WHERE frame_id GLOBAL IN "
		   "(SELECT id FROM `%s`.frames WHERE ",
		   database, buf_str(&filter->matching), database, database);
	buf_printf(sql, "%s))", search->frames.data);
}

/* A row holds the points of one value, or of all values together. */
static int read_points(struct series_search *search, struct cursor *row, struct error *err)
{
	bool is_all = cursor_u8(row);
	const char *value = row_read_string(row, &search->text);
	int ret = 0;

	for (uint64_t left = cursor_uleb(row); !ret && left && !row->failed; left--) {
		uint64_t step = cursor_u64(row);
		struct series_point amount = { .count = cursor_u64(row) }, *others;

		amount.weight = cursor_u64(row);
		if (step >= search->others.len)
			return error_set(err, -EPROTO,
					 "ClickHouse's answer does not fit the query");
		others = &search->others.items[step];
		others->count += is_all ? amount.count : -amount.count;
		others->weight += is_all ? amount.weight : -amount.weight;
		if (!is_all)
			ret = series_sums_add(&search->sums, value, (uint32_t)step, amount);
	}
	return ret ?: row_status(row, &search->text, err);
}

static int read_series(struct series_search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);
	int ret = vec_resize(&search->others, search->question->series->point_count);

	while (!ret && cursor_left(&row))
		ret = read_points(search, &row, err);
	for (uint32_t step = 0; !ret && step < search->others.len; step++)
		if (search->others.items[step].count || search->others.items[step].weight)
			ret = series_sums_add(&search->sums, NULL, step,
					      search->others.items[step]);
	return ret;
}

/* One pass gives the sum of all values, and then the heaviest values. */
static int sum_points(struct series_search *search, struct error *err)
{
	const struct series_options *options = search->question->series_options;
	auto_buf struct buf part = { 0 };
	auto_buf struct buf sql = { 0 };

	buf_puts(&part, "SELECT ");
	if (!options->split_by)
		buf_puts(&part, "substring(profile_type, 1, 0)"); /* empty, but not a constant */
	else if (!strcmp(options->split_by, LABEL_TYPE))
		buf_puts(&part, "profile_type");
	else
		sql_add_label_value(&part, options->split_by);
	buf_printf(&part,
		   " AS value, intDiv(toUInt64({start_ns|toUInt64(time) * 1000000000} - %" PRIu64
		   "), toUInt64(%" PRIu64 ")) AS step, ",
		   search->question->query->since_ns, options->step_ns);
	add_chosen_samples(search, &part);
	if (part.failed)
		return -ENOMEM;
	buf_puts(&sql,
		 "SELECT is_all, shown, groupArray((step, point_count, point_weight)) FROM ("
		 "SELECT is_all, if(is_all, '', value) AS shown, step, sum(n) AS point_count, "
		 "sum(x) AS point_weight FROM ");
	sql_filter_add_parts(&search->filter, &sql, "%s GROUP BY value, step", part.data);
	buf_printf(
		&sql,
		" ARRAY JOIN [0, 1] AS is_all GROUP BY is_all, shown, step) GROUP BY is_all, shown "
		"ORDER BY is_all DESC, sum(point_weight) DESC, shown LIMIT %zu",
		options->max_series + 1);
	return sql_filter_run(&search->filter, &sql, &search->rows, err)
		       ?: read_series(search, err);
}

static int describe_series(struct series_search *search, struct error *err)
{
	const struct selection *selection = &search->filter.selection;
	auto_buf struct buf sql = { 0 };
	const char *unit;
	struct cursor row;
	int ret;

	buf_puts(&sql, "SELECT max(unit) FROM ");
	sql_filter_add_parts(&search->filter, &sql,
			     "SELECT unit FROM `%s`.{intervals|rollup_intervals} WHERE $ LIMIT 1",
			     search->filter.server->database);
	ret = sql_filter_run(&search->filter, &sql, &search->rows, err);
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
	const struct series_options *options = question->series_options;
	const struct sql_needs needs = { series_code_is_set(&options->code), options->split_by,
					 options->step_ns };
	struct series_search search with_cleanup(
		series_search_free) = { .question = question, .sums = series_sums_new() };
	int ret = sql_filter_init(&search.filter, server, question->query, needs, err)
			  ?: sql_filter_choose_type(&search.filter, err);

	if (ret || !search.filter.selection.type)
		return ret;
	if (needs.stacks)
		ret = frame_choice_write(server, question->query, &options->code, &search.frames,
					 err);
	ret = ret ?: sum_points(&search, err) ?: describe_series(&search, err);
	return ret ?: series_set_build(question->series, &search.sums, options->max_series);
}

/* An array of every label's key or of its value: those that have a column, and then the others. */
static void add_label_array(struct buf *sql, bool of_keys)
{
	buf_printf(sql, "arrayConcat([%s", of_keys ? "'" LABEL_TYPE "'" : LABEL_TYPE);
	for (const char *const *column = schema_label_columns; *column; column++)
		buf_printf(sql, ", %s%s%s", of_keys ? "'" : "any(", *column, of_keys ? "'" : ")");
	buf_printf(sql, "], any(%s))", of_keys ? "label_keys" : "label_values");
}

/* A subquery of the distinct sets of labels, which are far fewer than the rows, and their samples.
 */
static void add_label_sets(const struct sql_filter *filter, struct buf *sql)
{
	auto_buf struct buf arrays = { 0 };

	add_label_array(&arrays, true);
	buf_puts(&arrays, " AS names, ");
	add_label_array(&arrays, false);
	sql_filter_add_parts(filter, sql,
			     "SELECT %s AS texts, sum({arraySum(counts)|total_count}) AS n "
			     "FROM `%s`.{samples|rollup_totals} FINAL PREWHERE $%s "
			     "GROUP BY profile_type, labels_id",
			     buf_str(&arrays), filter->server->database,
			     buf_str(&filter->matching));
	sql->failed |= arrays.failed;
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
	int ret = sql_filter_init(&filter, server, question->query, (struct sql_needs){ 0 }, err)
			  ?: sql_filter_allow_types(&filter);

	if (ret)
		return ret;
	buf_puts(&sql, "SELECT name, value, sum(n) AS total FROM ");
	add_label_sets(&filter, &sql);
	buf_puts(&sql, " ARRAY JOIN names AS name, texts AS value WHERE value != ''");
	if (options->key) {
		buf_puts(&sql, " AND name = ");
		sql_add_string(&sql, options->key);
	}
	buf_printf(&sql,
		   " GROUP BY name, value ORDER BY name, total DESC, value LIMIT %zu BY name LIMIT "
		   "%zu",
		   values, MIN(values * (LABEL_LIST_KEYS_MAX + 1), LABEL_SUMS_MAX + 1));
	ret = sql_filter_run(&filter, &sql, &rows, err) ?: read_label_sums(&rows, &sums, err);
	return ret ?: label_list_build(question->labels, &sums, options->max_values);
}
