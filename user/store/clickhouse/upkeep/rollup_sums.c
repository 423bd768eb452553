#include "store/clickhouse/upkeep/rollup_sums.h"

#include <inttypes.h>

#include "store/clickhouse/rollup_schema.h"

/* The pieces that a job's statements share. They are templates (sql_add_template()). */
struct statements {
	const struct sql_server *server;
	const char *suffix;
	enum sql_side side;
	struct buf start;   /* of the window that a row belongs to */
	struct buf chosen;  /* the condition on the rows to sum */
	struct buf leading; /* a rollup's first columns, given the window's start as `w` */
};

static void statements_free(struct statements *statements)
{
	buf_free(&statements->start);
	buf_free(&statements->chosen);
	buf_free(&statements->leading);
}

static int statements_init(struct statements *statements, const struct rollup_job *job)
{
	uint32_t span = window_spans[job->level], first = vec_last(&job->windows)->start;
	struct buf *chosen = &statements->chosen;

	buf_printf(&statements->start, "intDiv(toUInt32(time), %" PRIu32 ") * %" PRIu32, span,
		   span);
	buf_printf(&statements->leading,
		   "toDate(%" PRIu32 "), toDateTime(w), %" PRIu32 ", %" PRIu64,
		   first / WINDOW_DAY_SECONDS, span, job->revision);
	if (job->level)
		buf_printf(chosen, "span = %" PRIu32 " AND ", window_spans[job->level - 1]);
	buf_printf(chosen,
		   "day = toDate(%" PRIu32 ") AND time >= toDateTime(%" PRIu32
		   ") AND time < toDateTime(%" PRIu32 ") AND %s IN ",
		   first / WINDOW_DAY_SECONDS, first, job->windows.items[0].start + span,
		   buf_str(&statements->start));
	vec_for_each(window, &job->windows)
		buf_printf(chosen, "%c%" PRIu32, window == job->windows.items ? '(' : ',',
			   window->start);
	buf_putc(chosen, ')');
	return buf_status(&statements->start)
		       ?: buf_status(&statements->leading)
		       ?: buf_status(chosen);
}

/* Inserts what a template selects, in which `$` is the condition on the rows. */
static PRINTF_LIKE(4) int insert(const struct statements *statements, enum rollup_table_id table,
				 struct error *err, const char *format, ...)
{
	auto_buf struct buf template = { 0 };
	auto_buf struct buf select = { 0 };
	va_list args;

	va_start(args, format);
	sql_add_formatted(&template, format, args);
	va_end(args);
	sql_add_template(&select, buf_str(&template), statements->side, statements->chosen.data);
	if (template.failed || select.failed)
		return -ENOMEM;
	return sql_run(statements->server, NULL, err, "INSERT INTO `%s`.%s%s %s",
		       statements->server->database, rollup_tables[table].name, statements->suffix,
		       select.data);
}

/* Expressions for the labels that `rollup_stacks` keeps, and for a hash that no upgrade changes. */
static void add_kept_labels(struct buf *sql)
{
	auto_buf struct buf is_kept = { 0 };

	for (const char *const *key = rollup_instance_labels; *key; key++)
		buf_printf(&is_kept, "%sk != '%s'", is_kept.len ? " AND " : "", *key);
	buf_printf(sql,
		   "arrayFilter(k -> %s, label_keys) AS kept_keys, "
		   "arrayFilter((v, k) -> %s, label_values, label_keys) AS kept_values, "
		   "sipHash64(concat(service_name, '\\0', process, '\\0', state, '\\0', "
		   "arrayStringConcat(kept_keys, '\\0'), '\\0', "
		   "arrayStringConcat(kept_values, '\\0'))) AS kept_id",
		   buf_str(&is_kept), buf_str(&is_kept));
	sql->failed |= is_kept.failed;
}

/*
 * As in query.c, the key of the large sum is one number: a stack's ID XORed with a hash of the row
 * that it will be in. The labels are joined to the rows afterwards.
 */
static int sum_stacks(const struct statements *statements, struct error *err)
{
	auto_buf struct buf rows = { 0 };

	buf_printf(&rows, "(SELECT %s AS start, profile_type, service_name, process, state, ",
		   statements->start.data);
	add_kept_labels(&rows);
	buf_printf(&rows,
		   ", sipHash64(start, profile_type, kept_id) AS hash, stack_ids, counts, weights "
		   "FROM `%s`.{samples|rollup_stacks}%s",
		   statements->server->database, statements->suffix);
	if (rows.failed)
		return -ENOMEM;
	return insert(
		statements, ROLLUP_STACKS, err,
		"SELECT %s, t, id, service, program, st, ks, vs, arraySum(ns), arraySum(xs), "
		"ids, ns, xs FROM ("
		"SELECT target, groupArray(bitXor(pair, target)) AS ids, groupArray(n) AS ns, "
		"groupArray(x) AS xs FROM ("
		"SELECT bitXor(stack_id, hash) AS pair, any(hash) AS target, sum(c) AS n, "
		"sum(weight) AS x FROM %s FINAL PREWHERE $) "
		"ARRAY JOIN stack_ids AS stack_id, counts AS c, weights AS weight GROUP BY pair"
		") GROUP BY target) AS sums ALL INNER JOIN ("
		"SELECT hash AS target, any(start) AS w, any(profile_type) AS t, "
		"any(kept_id) AS id, any(service_name) AS service, any(process) AS program, "
		"any(state) AS st, any(kept_keys) AS ks, any(kept_values) AS vs "
		"FROM %s WHERE $) GROUP BY target) AS labels USING target",
		statements->leading.data, rows.data, rows.data);
}

static int sum_totals(const struct statements *statements, struct error *err)
{
	return insert(statements, ROLLUP_TOTALS, err,
		      "WITH %s AS w SELECT %s, profile_type, labels_id, any(host), "
		      "any(service_name), any(process), any(state), any(label_keys), "
		      "any(label_values), sum({arraySum(counts)|total_count}), "
		      "sum({arraySum(weights)|total_weight}), min(start_ns), "
		      "max({start_ns|last_ns}), sum({1|recordings}) "
		      "FROM `%s`.{samples|rollup_totals}%s FINAL PREWHERE $ "
		      "GROUP BY w, profile_type, labels_id",
		      statements->start.data, statements->leading.data,
		      statements->server->database, statements->suffix);
}

/*
 * Release 18.16 has no sumMap() for keys that are strings, so the rows are first summed by cause.
 * Every row is given the empty cause too, whose sums are thus the whole ones, and the largest.
 */
static int sum_intervals(const struct statements *statements, struct error *err)
{
	return insert(
		statements, ROLLUP_INTERVALS, err,
		"SELECT %s, profile_type, host, idle, max(u), min(low), max(high), min(first), "
		"max(last), max(stop), max(n), max(time_ns), max(kept), max(dropped), "
		"max(whole), max(cpu), max(rss), groupArrayIf(cause, cause != ''), "
		"groupArrayIf(cause_total, cause != '') FROM ("
		"SELECT %s AS w, profile_type, host, samples + lost = 0 AS idle, cause, "
		"sum(amount) AS cause_total, max(unit) AS u, min({period|min_period}) AS low, "
		"max({period|max_period}) AS high, min(start_ns) AS first, "
		"max({start_ns|last_ns}) AS last, max({start_ns + duration_ns|end_ns}) AS stop, "
		"sum({1|recordings}) AS n, sum(duration_ns) AS time_ns, sum(samples) AS kept, "
		"sum(lost) AS dropped, sum(complete_stacks) AS whole, sum(agent_cpu_ns) AS cpu, "
		"max(agent_peak_rss_bytes) AS rss FROM `%s`.{intervals|rollup_intervals}%s FINAL "
		"ARRAY JOIN arrayPushBack(causes, '') AS cause, "
		"arrayPushBack(cause_counts, 0) AS amount WHERE $ "
		"GROUP BY w, profile_type, host, idle, cause) "
		"GROUP BY w, profile_type, host, idle",
		statements->leading.data, statements->start.data, statements->server->database,
		statements->suffix);
}

static int mark_rolled(const struct statements *statements, const struct rollup_job *job,
		       struct error *err)
{
	auto_buf struct buf marks = { 0 };

	vec_for_each(window, &job->windows)
		buf_printf(&marks, "%s(%" PRIu32 ", %" PRIu64 ")", marks.len ? ", " : "",
			   window->start, window->arrived);
	if (marks.failed)
		return -ENOMEM;
	return insert(statements, ROLLUP_ROLLED, err,
		      "SELECT toDate(%" PRIu32 "), toDateTime(mark.1), %" PRIu32
		      ", mark.2 FROM (SELECT arrayJoin([%s]) AS mark)",
		      job->windows.items[0].start / WINDOW_DAY_SECONDS, window_spans[job->level],
		      marks.data);
}

int rollup_sums_write(const struct sql_server *server, const char *suffix,
		      const struct rollup_job *job, struct error *err)
{
	struct statements statements with_cleanup(
		statements_free) = { server, suffix, .side = job->level ? SQL_ROLLED : SQL_RAW };
	int ret = statements_init(&statements, job) ?: sum_stacks(&statements, err);

	ret = ret ?: sum_totals(&statements, err);
	ret = ret ?: sum_intervals(&statements, err);
	return ret ?: mark_rolled(&statements, job, err);
}
