#include "store/clickhouse/query/query.h"

#include "profile/view/unnamed.h"
#include "store/clickhouse/query/intervals.h"
#include "store/clickhouse/query/stacks.h"
#include "store/clickhouse/row_binary.h"

struct sum_row {
	uint64_t stack_id, labels_hash;
	struct profile_sample sample;
};

struct search {
	const struct sql_server *server;
	struct sql_filter filter;
	struct profile *sum;
	VEC(struct sum_row) sums;
	struct hashmap label_sets; /* by the server's hash of the labels that are kept */
	struct stack_set stacks;
	struct buf rows, text;
};

static void search_free(struct search *search)
{
	sql_filter_free(&search->filter);
	profile_free(search->sum);
	vec_free(&search->sums);
	hashmap_free(&search->label_sets);
	stack_set_free(&search->stacks);
	buf_free(&search->rows);
	buf_free(&search->text);
}

static int read_labels(struct search *search, struct cursor *row, uint32_t *set)
{
	struct profile_label labels[SELECTION_LABELS_MAX + 2];
	size_t count = 0;
	const char *key;

	for (size_t i = 0; (key = selection_kept_key(&search->filter.selection, i)); i++) {
		const char *value = row_read_string(row, &search->text);

		if (!*value)
			continue;
		if (profile_add_string(search->sum, key, &labels[count].key) ||
		    profile_add_string(search->sum, value, &labels[count].value))
			return -ENOMEM;
		count++;
	}
	return profile_add_labels(search->sum, labels, count, set);
}

static int read_label_sets(struct search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);

	while (cursor_left(&row)) {
		uint64_t hash = cursor_u64(&row);
		uint32_t *set = hashmap_put(&search->label_sets, &hash, NULL);

		if (!set || read_labels(search, &row, set))
			return -ENOMEM;
	}
	return row_status(&row, &search->text, err);
}

static int read_sums(struct search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);

	while (cursor_left(&row)) {
		struct sum_row sum = { .stack_id = cursor_u64(&row) };

		sum.labels_hash = cursor_u64(&row);
		sum.stack_id ^= sum.labels_hash;
		sum.sample.count = (int64_t)cursor_u64(&row);
		sum.sample.weight = (int64_t)cursor_u64(&row);
		if (vec_push(&search->sums, sum) || stack_set_want(&search->stacks, sum.stack_id))
			return -ENOMEM;
	}
	return row_status(&row, &search->text, err);
}

/*
 * Sums the samples by stack and by kept labels, and then asks what those labels are.
 *
 * FINAL hides a row that was sent twice and has not yet been merged with its copy. The copies are
 * equal, so PREWHERE may drop rows before FINAL sees them.
 *
 * The server groups by one number faster than by strings. So the key is the stack's ID XORed with a
 * hash of the labels, which read_sums() undoes. The hash is named in PREWHERE so that it is
 * computed once for each row, before ARRAY JOIN makes a row of each stack. A subquery would do that
 * too, but the shards would then no longer add up their own rows.
 *
 * The order puts the stacks of one program together, as stack_set_want() likes them.
 */
static int sum_samples(struct search *search, struct error *err)
{
	const struct sql_filter *filter = &search->filter;
	const char *database = search->server->database, *key;
	size_t max_stacks = filter->selection.query->max_stacks ?: INT32_MAX;
	auto_buf struct buf keys = { 0 };
	auto_buf struct buf sql = { 0 };
	int ret;

	for (size_t i = 0; (key = selection_kept_key(&filter->selection, i)); i++) {
		buf_puts(&keys, i ? ", " : "");
		sql_add_label_value(&keys, key);
	}
	if (keys.failed)
		return -ENOMEM;
	buf_puts(&sql, "SELECT pair, any(hash), sum(part_count), sum(part_weight) FROM ");
	sql_filter_add_parts(
		filter, &sql,
		"WITH sipHash64(%s) AS labels_hash "
		"SELECT bitXor(stack_id, labels_hash) AS pair, any(labels_hash) AS hash, "
		"sum(n) AS part_count, sum(weight) AS part_weight "
		"FROM `%s`.{samples|rollup_stacks} FINAL "
		"ARRAY JOIN stack_ids AS stack_id, counts AS n, weights AS weight "
		"PREWHERE labels_hash >= 0 AND $%s GROUP BY pair",
		keys.data, database, buf_str(&filter->matching));
	buf_printf(&sql, " GROUP BY pair ORDER BY any(hash) LIMIT %zu", max_stacks + 1);
	ret = sql_filter_run(filter, &sql, &search->rows, err) ?: read_sums(search, err);
	if (!ret && search->sums.len > max_stacks)
		return -E2BIG;
	if (ret)
		return ret;
	buf_truncate(&sql, 0);
	buf_puts(&sql, "SELECT * FROM ");
	sql_filter_add_parts(filter, &sql,
			     "SELECT DISTINCT sipHash64(%s), %s FROM `%s`.{samples|rollup_stacks} "
			     "WHERE $%s",
			     keys.data, keys.data, database, buf_str(&filter->matching));
	ret = sql_filter_run(filter, &sql, &search->rows, err);
	return ret ?: read_label_sets(search, err);
}

static int add_samples(struct search *search, struct error *err)
{
	int ret = stack_set_fetch(&search->stacks, search->server, search->sum, err);

	for (size_t i = 0; !ret && i < search->sums.len; i++) {
		struct sum_row *sum = &search->sums.items[i];
		const uint32_t *labels = hashmap_get(&search->label_sets, &sum->labels_hash);

		if (!labels)
			return error_set(err, -EAGAIN,
					 "rows were removed from %s while they were read",
					 search->server->host);
		sum->sample.labels = *labels;
		sum->sample.stack = stack_set_get(&search->stacks, sum->stack_id);
		ret = profile_add_sample(search->sum, &sum->sample);
	}
	return ret;
}

int query_run(const struct sql_server *server, const struct store_query *query,
	      struct profile **profile, struct error *err)
{
	struct search search with_cleanup(search_free) = {
		.server = server,
		.sum = profile_new(),
		.stacks = STACK_SET_INIT,
		.label_sets = HASHMAP_INIT(uint64_t, uint32_t),
	};
	const struct sql_needs needs = { .stacks = true };
	int ret = search.sum ? sql_filter_init(&search.filter, server, query, needs, err) : -ENOMEM;

	ret = ret ?: sql_filter_choose_type(&search.filter, err);
	if (!ret && search.filter.selection.type)
		ret = sum_samples(&search, err) ?: intervals_describe(&search.filter, search.sum, err) ?: add_samples(&search, err);
	if (ret)
		return ret;
	selection_report_types(&search.filter.selection);
	unnamed_recount(search.sum);
	*profile = take_ptr(search.sum);
	return 0;
}
