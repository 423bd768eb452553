#include "store/clickhouse/query.h"

#include "profile/unnamed.h"
#include "store/clickhouse/filter.h"
#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/stacks.h"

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

static void set_measure(struct profile *sum, uint64_t min_period, uint64_t max_period)
{
	const char *type = profile_string(sum, sum->meta.sources[0].type);
	bool is_time = !strcmp(profile_string(sum, sum->meta.sources[0].unit), "nanoseconds");

	if (min_period == max_period && min_period) {
		sum->meta.sources[0].period = min_period;
		sum->meta.sources[0].frequency_hz =
			is_time ? (NS_PER_SEC + min_period / 2) / min_period : 0;
	}
	if (!profile_has_weights(sum))
		return;
	if (!sum->meta.sources[0].period || !strcmp(type, "wall") || !strcmp(type, "off_cpu"))
		sum->meta.sources[0].measure = is_time ? MEASURE_WEIGHT_US : MEASURE_WEIGHT;
}

static int read_description(struct search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);
	struct profile *sum = search->sum;
	uint64_t min_period;

	if (profile_add_string(sum, search->filter.selection.type, &sum->meta.sources[0].type) ||
	    profile_add_string(sum, row_read_string(&row, &search->text),
			       &sum->meta.sources[0].unit) ||
	    profile_add_string(sum, row_read_string(&row, &search->text), &sum->meta.host))
		return -ENOMEM;
	min_period = cursor_u64(&row);
	set_measure(sum, min_period, cursor_u64(&row));
	sum->meta.start_ns = cursor_u64(&row);
	sum->meta.duration_ns = cursor_u64(&row) - sum->meta.start_ns;
	sum->meta.has_health = true;
	sum->health.sampling_ns = cursor_u64(&row);
	sum->health.samples = cursor_u64(&row);
	sum->health.lost = cursor_u64(&row);
	sum->health.complete_stacks = cursor_u64(&row);
	sum->health.collector_cpu_ns = cursor_u64(&row);
	sum->health.peak_rss_bytes = cursor_u64(&row);
	sum->health.taken = sum->health.samples + sum->health.lost;
	return row_status(&row, &search->text, err);
}

static int read_causes(struct search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);

	while (cursor_left(&row)) {
		enum cause cause = cause_by_name(row_read_string(&row, &search->text));
		uint64_t count = cursor_u64(&row);

		if (cause)
			search->sum->health.causes[cause] = count;
	}
	return row_status(&row, &search->text, err);
}

/* The description and health of the intervals that have matching samples. */
static int describe(struct search *search, struct error *err)
{
	const char *database = search->server->database;
	auto_buf struct buf where = { 0 };
	int ret;

	buf_puts(&where, search->filter.in_range.data);
	if (search->filter.matching.len)
		buf_printf(&where,
			   " AND interval_id GLOBAL IN "
			   "(SELECT DISTINCT interval_id FROM `%s`.samples WHERE %s%s)",
			   database, search->filter.in_range.data, search->filter.matching.data);
	else
		buf_puts(&where, SQL_NOT_IDLE);
	if (where.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT max(unit), if(min(host) = max(host), max(host), ''), min(period), "
		      "max(period), min(start_ns), max(start_ns + duration_ns), sum(duration_ns), "
		      "sum(samples), sum(lost), sum(complete_stacks), sum(agent_cpu_ns), "
		      "max(agent_peak_rss_bytes) "
		      "FROM `%s`.intervals FINAL WHERE %s FORMAT RowBinary",
		      database, where.data);
	ret = ret ?: read_description(search, err);
	if (ret)
		return ret;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT cause, sum(n) FROM `%s`.intervals FINAL "
		      "ARRAY JOIN causes AS cause, cause_counts AS n WHERE %s "
		      "GROUP BY cause FORMAT RowBinary",
		      database, where.data);
	return ret ?: read_causes(search, err);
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
 */
static int sum_samples(struct search *search, struct error *err)
{
	const char *database = search->server->database, *key;
	size_t max_stacks = search->filter.selection.query->max_stacks ?: INT32_MAX;
	auto_buf struct buf keys = { 0 };
	int ret;

	for (size_t i = 0; (key = selection_kept_key(&search->filter.selection, i)); i++) {
		buf_puts(&keys, i ? ", " : "");
		sql_add_label_value(&keys, key);
	}
	if (keys.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "WITH sipHash64(%s) AS labels_hash "
		      "SELECT bitXor(stack_id, labels_hash) AS pair, any(labels_hash), sum(n), "
		      "sum(weight) FROM `%s`.samples FINAL "
		      "ARRAY JOIN stack_ids AS stack_id, counts AS n, weights AS weight "
		      "PREWHERE labels_hash >= 0 AND %s%s GROUP BY pair LIMIT %zu FORMAT RowBinary",
		      keys.data, database, search->filter.in_range.data,
		      buf_str(&search->filter.matching), max_stacks + 1);
	ret = ret ?: read_sums(search, err);
	if (!ret && search->sums.len > max_stacks)
		return -E2BIG;
	if (ret)
		return ret;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT DISTINCT sipHash64(%s), %s FROM `%s`.samples WHERE %s%s "
		      "FORMAT RowBinary",
		      keys.data, keys.data, database, search->filter.in_range.data,
		      buf_str(&search->filter.matching));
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
	int ret = search.sum ? sql_filter_init(&search.filter, query, err) : -ENOMEM;

	ret = ret ?: sql_filter_choose_type(&search.filter, server, err);
	if (!ret && search.filter.selection.type)
		ret = sum_samples(&search, err) ?: describe(&search, err) ?: add_samples(&search, err);
	if (ret)
		return ret;
	selection_report_types(&search.filter.selection);
	unnamed_recount(search.sum);
	*profile = take_ptr(search.sum);
	return 0;
}
