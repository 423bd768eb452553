#include "store/clickhouse/query/coverage.h"

#include <inttypes.h>

#define NO_END UINT64_MAX

/* The windows are chosen from the latest to the earliest, and neighbours of one span form a run. */
struct planner {
	struct coverage *coverage;
	const struct hashmap *stale;
	uint64_t since_ns, until_ns, step_ns;
	uint64_t raw_end_ns;	 /* all from here on is in a condition, or in the open run */
	struct window run_start; /* the earliest window of the open run; its span is 0 if none */
	uint64_t run_end, run_count;
};

/* `day` prunes partitions and `time` uses the index, but only `start_ns` is exact. */
static void write_bound(struct buf *sql, uint64_t time_ns, const char *loose, const char *exact)
{
	uint64_t seconds = MIN(time_ns / NS_PER_SEC, (uint64_t)INT32_MAX * 2);

	buf_printf(sql,
		   " AND day %s toDate(%" PRIu64 ") AND time %s toDateTime(%" PRIu64
		   ") AND start_ns %s %" PRIu64,
		   loose, seconds / WINDOW_DAY_SECONDS, loose, seconds, exact, time_ns);
}

static void add_raw_range(struct buf *sql, uint64_t since_ns, uint64_t until_ns)
{
	buf_puts(sql, sql->len ? " OR (1" : "(1");
	if (since_ns)
		write_bound(sql, since_ns, ">=", ">=");
	if (until_ns != NO_END)
		write_bound(sql, until_ns, "<=", "<");
	buf_putc(sql, ')');
}

static void close_run(struct planner *planner)
{
	struct buf *sql = &planner->coverage->rolled;
	struct window first = planner->run_start;

	if (!first.span)
		return;
	buf_printf(sql,
		   "%s(span = %" PRIu32 " AND day >= toDate(%" PRIu32 ") AND day <= toDate(%" PRIu64
		   ") AND time >= toDateTime(%" PRIu32 ") AND time < toDateTime(%" PRIu64 "))",
		   sql->len ? " OR " : "", first.span, first.start / WINDOW_DAY_SECONDS,
		   (planner->run_end - 1) / WINDOW_DAY_SECONDS, first.start, planner->run_end);
	planner->run_count++;
	planner->run_start.span = 0;
}

static void take_window(struct planner *planner, struct window window)
{
	uint64_t end = (uint64_t)window.start + window.span;
	bool leaves_gap = end * NS_PER_SEC < planner->raw_end_ns;

	if (leaves_gap || window.span != planner->run_start.span) {
		close_run(planner);
		if (planner->run_count == COVERAGE_RUNS_MAX)
			return;
		if (leaves_gap)
			add_raw_range(&planner->coverage->raw, end * NS_PER_SEC,
				      planner->raw_end_ns);
		planner->run_end = end;
	}
	planner->run_start = window;
	planner->raw_end_ns = window.start * NS_PER_SEC;
}

static bool fits_steps(const struct planner *planner, uint64_t span_ns)
{
	return !planner->step_ns ||
	       (planner->step_ns % span_ns == 0 && planner->since_ns % span_ns == 0);
}

/* Covers what it can from `start` to `end` with windows of this level, or else of lower ones. */
/* NOLINTNEXTLINE(misc-no-recursion): once for each level */
static void cover(struct planner *planner, size_t level, uint32_t start, uint32_t end)
{
	uint32_t span = window_spans[level];

	for (; end > start && planner->run_count < COVERAGE_RUNS_MAX; end -= span) {
		struct window window = { end - span, span };
		uint64_t start_ns = window.start * NS_PER_SEC, end_ns = end * NS_PER_SEC;

		if (end_ns <= planner->since_ns || start_ns >= planner->until_ns)
			continue;
		if (start_ns >= planner->since_ns && end_ns <= planner->until_ns &&
		    fits_steps(planner, span * NS_PER_SEC) && !hashmap_get(planner->stale, &window))
			take_window(planner, window);
		else if (level)
			cover(planner, level - 1, window.start, end);
	}
}

int coverage_init(struct coverage *coverage, const struct store_query *query, uint64_t step_ns,
		  const struct hashmap *stale)
{
	uint64_t until_ns = query->until_ns ?: NO_END;
	struct planner planner = { coverage, stale,   query->since_ns,
				   until_ns, step_ns, .raw_end_ns = until_ns };

	*coverage = (struct coverage){ 0 };
	if (stale && fits_steps(&planner, window_spans[0] * NS_PER_SEC))
		cover(&planner, WINDOW_LEVELS - 1, 0, WINDOW_TIME_END);
	close_run(&planner);
	if (planner.since_ns < planner.raw_end_ns || !coverage->rolled.len)
		add_raw_range(&coverage->raw, planner.since_ns, planner.raw_end_ns);
	return buf_status(&coverage->raw) ?: buf_status(&coverage->rolled);
}

void coverage_free(struct coverage *coverage)
{
	buf_free(&coverage->raw);
	buf_free(&coverage->rolled);
}
