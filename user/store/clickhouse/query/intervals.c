#include "store/clickhouse/query/intervals.h"

#include "store/clickhouse/row_binary.h"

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

/* The six numbers that both a description and a host end with. */
static void read_health(struct cursor *row, struct health *health)
{
	health->sampling_ns = cursor_u64(row);
	health->samples = cursor_u64(row);
	health->lost = cursor_u64(row);
	health->complete_stacks = cursor_u64(row);
	health->collector_cpu_ns = cursor_u64(row);
	health->peak_rss_bytes = cursor_u64(row);
	health->taken = health->samples + health->lost;
}

/* For those: in a part, over rows that each count by `share`; and then over the parts. */
#define PART_OF_HEALTH                                                                             \
	"sum(" SHARE_OF("duration_ns") ") AS time_ns, sum(" SHARE_OF(                              \
		"samples") ") AS kept, "                                                           \
			   "sum(" SHARE_OF("lost") ") AS dropped, sum(" SHARE_OF(                  \
				   "complete_stacks") ") AS whole, "                               \
						      "sum(" SHARE_OF(                             \
							      "agent_cpu_ns") ") AS cpu, "         \
									      "max(agent_peak_"    \
									      "rss_bytes) AS rss"
#define SHARE_OF(column) "{" column "|toUInt64(round(" column " * share))}"
#define HEALTH "sum(time_ns), sum(kept), sum(dropped), sum(whole), sum(cpu), max(rss)"

static int read_description(const struct buf *rows, const char *type, struct profile *sum,
			    struct error *err)
{
	struct cursor row = cursor_over(rows->data, rows->len);
	auto_buf struct buf text = { 0 };
	uint64_t min_period;

	if (profile_add_string(sum, type, &sum->meta.sources[0].type) ||
	    profile_add_string(sum, row_read_string(&row, &text), &sum->meta.sources[0].unit) ||
	    profile_add_string(sum, row_read_string(&row, &text), &sum->meta.host))
		return -ENOMEM;
	min_period = cursor_u64(&row);
	set_measure(sum, min_period, cursor_u64(&row));
	sum->meta.start_ns = cursor_u64(&row);
	sum->meta.duration_ns = cursor_u64(&row) - sum->meta.start_ns;
	sum->meta.has_health = true;
	read_health(&row, &sum->health);
	return row_status(&row, &text, err);
}

static void read_cause(struct cursor *row, struct buf *text, struct health *health)
{
	enum cause cause = cause_by_name(row_read_string(row, text));
	uint64_t count = cursor_u64(row);

	if (cause)
		health->causes[cause] = count;
}

static int read_causes(const struct buf *rows, struct health *health, struct error *err)
{
	struct cursor row = cursor_over(rows->data, rows->len);
	auto_buf struct buf text = { 0 };

	while (cursor_left(&row))
		read_cause(&row, &text, health);
	return row_status(&row, &text, err);
}

/* Templates for the intervals that count: what follows FROM, and a WHERE that may be empty. */
struct chosen {
	struct buf from, where;
};

static void chosen_free(struct chosen *chosen)
{
	buf_free(&chosen->from);
	buf_free(&chosen->where);
}

static void choose_all(const char *database, const char *condition, struct chosen *chosen)
{
	buf_printf(&chosen->from,
		   "{`%s`.intervals FINAL|(SELECT *, 1 AS share, start_ns AS first_ns, "
		   "end_ns AS stop_ns FROM `%s`.rollup_intervals FINAL WHERE $%s)}",
		   database, database, condition);
	buf_printf(&chosen->where, "{WHERE $%s|}", condition);
}

/*
 * `rollup_totals` tells for each set of labels in how many intervals it had samples, and the first
 * and last of them. The intervals that have any of the matching sets are at least as many as those
 * of one set. They are at most the sum over the sets, and what fits between the first and the last.
 * The upper bound is taken. It is too high only if several sets have samples in the same intervals,
 * and there is a pause between their first and last.
 */
static void choose_matching(const char *database, const char *matching, struct chosen *chosen)
{
	buf_printf(
		&chosen->from,
		"{`%s`.intervals FINAL|(SELECT profile_type, host, unit, min_period, max_period, "
		"duration_ns, samples, lost, complete_stacks, agent_cpu_ns, "
		"agent_peak_rss_bytes, causes, cause_counts, seen_first AS first_ns, "
		"greatest(intDiv(duration_ns, recordings), toUInt64(1)) AS each_ns, "
		"if(seen_last = last_ns, end_ns, seen_last + each_ns) AS stop_ns, "
		"least(toFloat64(least(recordings, seen_sum)), greatest(toFloat64(seen_most), "
		"round((seen_last - seen_first) / each_ns) + 1)) / recordings AS share FROM "
		"(SELECT * FROM `%s`.rollup_intervals FINAL WHERE $" SQL_NOT_IDLE ") AS every "
		"ALL INNER JOIN (SELECT host, span, time, min(start_ns) AS seen_first, "
		"max(last_ns) AS seen_last, sum(recordings) AS seen_sum, "
		"max(recordings) AS seen_most FROM `%s`.rollup_totals FINAL WHERE $%s "
		"GROUP BY host, span, time) AS seen USING (host, span, time))}",
		database, database, database, matching);
	buf_printf(&chosen->where,
		   "{WHERE $ AND interval_id GLOBAL IN "
		   "(SELECT DISTINCT interval_id FROM `%s`.samples WHERE $%s)|}",
		   database, matching);
}

int intervals_describe(const struct sql_filter *filter, struct profile *sum, struct error *err)
{
	struct chosen chosen with_cleanup(chosen_free) = { 0 };
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf rows = { 0 };
	int ret;

	if (filter->matching.len)
		choose_matching(filter->server->database, filter->matching.data, &chosen);
	else
		choose_all(filter->server->database, SQL_NOT_IDLE, &chosen);
	if (chosen.from.failed || chosen.where.failed)
		return -ENOMEM;
	buf_puts(&sql, "SELECT max(u), if(min(first_host) = max(last_host), max(last_host), ''), "
		       "min(low), max(high), min(first), max(stop), " HEALTH " FROM ");
	sql_filter_add_parts(
		filter, &sql,
		"SELECT max(unit) AS u, min(host) AS first_host, max(host) AS last_host, "
		"min({period|min_period}) AS low, max({period|max_period}) AS high, "
		"min({start_ns|first_ns}) AS first, max({start_ns + duration_ns|stop_ns}) AS "
		"stop, " PART_OF_HEALTH " FROM %s %s GROUP BY profile_type",
		chosen.from.data, chosen.where.data);
	ret = sql_filter_run(filter, &sql, &rows, err)
		      ?: read_description(&rows, filter->selection.type, sum, err);
	if (ret)
		return ret;
	buf_truncate(&sql, 0);
	buf_puts(&sql, "SELECT cause, sum(part) FROM ");
	sql_filter_add_parts(
		filter, &sql,
		"SELECT cause, sum(" SHARE_OF(
			"n") ") AS part FROM %s "
			     "ARRAY JOIN causes AS cause, cause_counts AS n %s GROUP BY cause",
		chosen.from.data, chosen.where.data);
	buf_puts(&sql, " GROUP BY cause");
	return sql_filter_run(filter, &sql, &rows, err) ?: read_causes(&rows, &sum->health, err);
}

static int filter_by_range(struct sql_filter *filter, const struct sql_server *server,
			   const struct store_query *query, struct store_query *range,
			   struct error *err)
{
	*range = (struct store_query){ .since_ns = query->since_ns, .until_ns = query->until_ns };
	return sql_filter_init(filter, server, range, (struct sql_needs){ 0 }, err);
}

static int read_hosts(const struct buf *host_rows, const struct buf *cause_rows,
		      struct host_list *list, struct error *err)
{
	struct cursor row = cursor_over(host_rows->data, host_rows->len);
	auto_buf struct buf name = { 0 };
	auto_buf struct buf text = { 0 };
	int ret = 0;

	while (!ret && cursor_left(&row)) {
		struct listed_host host = { .name = row_read_string(&row, &name) };

		host.first_ns = cursor_u64(&row);
		host.last_ns = cursor_u64(&row);
		host.recordings = cursor_u64(&row);
		read_health(&row, &host.health);
		ret = row_status(&row, &name, err) ?: host_list_add(list, &host);
	}
	for (row = cursor_over(cause_rows->data, cause_rows->len); !ret && cursor_left(&row);) {
		struct listed_host host = { row_read_string(&row, &name), .first_ns = UINT64_MAX };

		read_cause(&row, &text, &host.health);
		ret = buf_status(&name) ?: row_status(&row, &text, err) ?: host_list_add(list, &host);
	}
	return ret;
}

/*
 * The causes are read first, so that each of their hosts is also among the hosts. An interval has a
 * row for each type, so a window's recordings and time are those of the type that has the most.
 */
int intervals_hosts(const struct sql_server *server, const struct question *question,
		    struct error *err)
{
	struct sql_filter filter with_cleanup(sql_filter_free) = { 0 };
	struct chosen chosen with_cleanup(chosen_free) = { 0 };
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf host_rows = { 0 };
	auto_buf struct buf cause_rows = { 0 };
	struct store_query range;
	int ret = filter_by_range(&filter, server, question->query, &range, err);

	choose_all(server->database, "", &chosen);
	ret = ret ?: buf_status(&chosen.from) ?: buf_status(&chosen.where);
	if (ret)
		return ret;
	buf_puts(&sql, "SELECT host, cause, sum(part) FROM ");
	sql_filter_add_parts(
		&filter, &sql,
		"SELECT host, cause, sum(n) AS part FROM %s "
		"ARRAY JOIN causes AS cause, cause_counts AS n %s GROUP BY host, cause",
		chosen.from.data, chosen.where.data);
	buf_puts(&sql, " GROUP BY host, cause");
	ret = sql_filter_run(&filter, &sql, &cause_rows, err);
	buf_truncate(&sql, 0);
	buf_puts(&sql,
		 "SELECT host, min(a), max(b), sum(c), sum(d), sum(e), sum(f), sum(g), sum(h), "
		 "max(i) FROM (SELECT host, min(first) AS a, max(stop) AS b, max(part) AS c, "
		 "max(time_ns) AS d, sum(kept) AS e, sum(dropped) AS f, sum(whole) AS g, "
		 "sum(cpu) AS h, max(rss) AS i FROM ");
	sql_filter_add_parts(&filter, &sql,
			     "SELECT host, {intDiv(toUInt32(time), 600)|toUInt32(time)} AS w, "
			     "min(start_ns) AS first, "
			     "max({start_ns + duration_ns|end_ns}) AS stop, "
			     "sum({1|recordings}) AS part, " PART_OF_HEALTH
			     " FROM %s %s GROUP BY host, w, profile_type",
			     chosen.from.data, chosen.where.data);
	buf_printf(&sql, " GROUP BY host, w) GROUP BY host LIMIT %d", HOST_LIST_MAX + 1);
	ret = ret ?: sql_filter_run(&filter, &sql, &host_rows, err);
	return ret ?: read_hosts(&host_rows, &cause_rows, question->hosts, err);
}

/* The usual interval is the median in the part that has the most recordings. */
int intervals_span(const struct sql_server *server, const struct question *question,
		   struct error *err)
{
	struct sql_filter filter with_cleanup(sql_filter_free) = { 0 };
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf rows = { 0 };
	struct store_query range;
	struct cursor row;
	int ret = filter_by_range(&filter, server, question->query, &range, err);

	if (ret)
		return ret;
	buf_puts(&sql, "SELECT min(first), max(last), toUInt64(argMax(usual, part)) FROM ");
	sql_filter_add_parts(&filter, &sql,
			     "SELECT min(start_ns) AS first, max({start_ns|last_ns}) AS last, "
			     "median(duration_ns / {1|recordings}) AS usual, "
			     "sum({1|recordings}) AS part FROM `%s`.{intervals|rollup_intervals} "
			     "WHERE $ GROUP BY profile_type",
			     server->database);
	ret = sql_filter_run(&filter, &sql, &rows, err);
	if (ret || !rows.len)
		return ret;
	row = cursor_over(rows.data, rows.len);
	question->span->first_ns = cursor_u64(&row);
	question->span->last_ns = cursor_u64(&row);
	question->span->interval_ns = cursor_u64(&row);
	return row_status(&row, &rows, err);
}
