#include "store/clickhouse/query.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"
#include "store/clickhouse/stacks.h"
#include "store/selection.h"

/* An interval in which nothing ran has no say in the type or the rate of a sum. */
#define NOT_IDLE " AND samples + lost > 0"

struct sum_row {
	uint64_t stack_id, labels_hash;
	struct profile_sample sample;
};

struct search {
	const struct sql_server *server;
	struct selection selection;
	struct buf in_range; /* a condition on `intervals` or `samples` */
	struct buf matching; /* one more on `samples`, starting with AND; may be empty */
	struct profile *sum;
	VEC(struct sum_row) sums;
	struct hashmap label_sets; /* by the server's hash of the labels that are kept */
	struct stack_set stacks;
	struct buf rows, text;
};

static void search_free(struct search *search)
{
	selection_free(&search->selection);
	buf_free(&search->in_range);
	buf_free(&search->matching);
	profile_free(search->sum);
	vec_free(&search->sums);
	hashmap_free(&search->label_sets);
	stack_set_free(&search->stacks);
	buf_free(&search->rows);
	buf_free(&search->text);
}

/* An expression for a label's value, which is empty where it is missing. */
static void add_label_value(struct buf *sql, const char *key)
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
		add_label_value(sql, key);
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

static int choose_type(struct search *search, struct error *err)
{
	const struct store_query *query = search->selection.query;
	struct cursor row;
	int ret;

	buf_puts(&search->in_range, "1");
	write_bound(&search->in_range, query->since_ns, ">=", ">=");
	write_bound(&search->in_range, query->until_ns, "<=", "<");
	write_matching(&search->matching, &search->selection.labels);
	if (search->in_range.failed || search->matching.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT DISTINCT profile_type FROM `%s`.%s WHERE %s%s FORMAT RowBinary",
		      search->server->database, search->matching.len ? "samples" : "intervals",
		      search->in_range.data,
		      search->matching.len ? search->matching.data : NOT_IDLE);
	for (row = cursor_over(search->rows.data, search->rows.len); !ret && cursor_left(&row);)
		ret = selection_offer_type(&search->selection,
					   row_read_string(&row, &search->text));
	if (ret || !search->selection.type)
		return ret;
	buf_puts(&search->in_range, " AND profile_type = ");
	sql_add_string(&search->in_range, search->selection.type);
	return buf_status(&search->in_range) ?: row_status(&row, &search->text, err);
}

static void set_measure(struct profile *sum, uint64_t min_period, uint64_t max_period)
{
	const char *type = profile_string(sum, sum->meta.type);
	bool is_time = !strcmp(profile_string(sum, sum->meta.unit), "nanoseconds");

	if (min_period == max_period && min_period) {
		sum->meta.period = min_period;
		sum->meta.frequency_hz = is_time ? (NS_PER_SEC + min_period / 2) / min_period : 0;
	}
	if (!profile_has_weights(sum))
		return;
	if (!sum->meta.period || !strcmp(type, "wall") || !strcmp(type, "off_cpu"))
		sum->meta.measure = is_time ? MEASURE_WEIGHT_US : MEASURE_WEIGHT;
}

static int read_description(struct search *search, struct error *err)
{
	struct cursor row = cursor_over(search->rows.data, search->rows.len);
	struct profile *sum = search->sum;
	uint64_t min_period;

	if (profile_add_string(sum, search->selection.type, &sum->meta.type) ||
	    profile_add_string(sum, row_read_string(&row, &search->text), &sum->meta.unit) ||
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

	buf_puts(&where, search->in_range.data);
	if (search->matching.len)
		buf_printf(&where,
			   " AND interval_id GLOBAL IN "
			   "(SELECT DISTINCT interval_id FROM `%s`.samples WHERE %s%s)",
			   database, search->in_range.data, search->matching.data);
	else
		buf_puts(&where, NOT_IDLE);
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

	for (size_t i = 0; (key = selection_kept_key(&search->selection, i)); i++) {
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
 * FINAL hides a row that was sent twice and has not been merged with its twin yet. Twins are equal,
 * so PREWHERE may drop rows before that.
 *
 * The server groups by one number faster than by strings, so labels are hashed, and asked for
 * afterwards. Naming the hash in PREWHERE has it worked out once a row, and not once a stack. A
 * subquery would too, but would take the adding up away from the shards. The one number is the
 * stack's ID XORed with that hash, which read_sums() undoes.
 */
static int sum_samples(struct search *search, struct error *err)
{
	const char *database = search->server->database, *key;
	auto_buf struct buf keys = { 0 };
	int ret;

	for (size_t i = 0; (key = selection_kept_key(&search->selection, i)); i++) {
		buf_puts(&keys, i ? ", " : "");
		add_label_value(&keys, key);
	}
	if (keys.failed)
		return -ENOMEM;
	ret = sql_run(search->server, &search->rows, err,
		      "WITH sipHash64(%s) AS labels_hash "
		      "SELECT bitXor(stack_id, labels_hash) AS pair, any(labels_hash), sum(n), "
		      "sum(weight) FROM `%s`.samples FINAL "
		      "ARRAY JOIN stack_ids AS stack_id, counts AS n, weights AS weight "
		      "PREWHERE labels_hash >= 0 AND %s%s GROUP BY pair FORMAT RowBinary",
		      keys.data, database, search->in_range.data, buf_str(&search->matching));
	ret = ret ?: read_sums(search, err);
	if (ret)
		return ret;
	ret = sql_run(search->server, &search->rows, err,
		      "SELECT DISTINCT sipHash64(%s), %s FROM `%s`.samples WHERE %s%s "
		      "FORMAT RowBinary",
		      keys.data, keys.data, database, search->in_range.data,
		      buf_str(&search->matching));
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
	int ret = search.sum ? selection_init(&search.selection, query, err) : -ENOMEM;

	ret = ret ?: choose_type(&search, err);
	if (!ret && search.selection.type)
		ret = sum_samples(&search, err) ?: describe(&search, err) ?: add_samples(&search, err);
	if (ret)
		return ret;
	selection_report_types(&search.selection);
	profile_count_names(search.sum);
	*profile = take_ptr(search.sum);
	return 0;
}
