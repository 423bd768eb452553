#include "store/clickhouse/query/coverage.h"
#include "unit.h"

#define MIDNIGHT 1772323200U
#define SECONDS (3 * WINDOW_DAY_SECONDS)

/* For each second from MIDNIGHT: how often the conditions read it, and in a window of which span.
 */
struct reads {
	uint8_t count[SECONDS];
	uint32_t span[SECONDS];
	size_t runs;
};

static uint64_t number_after(const char **text, const char *prefix)
{
	*text = strstr(*text, prefix) + strlen(prefix);
	return strtoull(*text, NULL, 10);
}

static void note(struct reads *reads, uint64_t start, uint64_t end, uint32_t span)
{
	for (uint64_t second = start; second < end; second++) {
		reads->count[second - MIDNIGHT]++;
		reads->span[second - MIDNIGHT] = span;
	}
}

static struct reads *plan(uint32_t since, uint32_t until, uint32_t step,
			  const struct hashmap *stale)
{
	const struct store_query query = { (MIDNIGHT + since) * NS_PER_SEC,
					   .until_ns = (MIDNIGHT + until) * NS_PER_SEC };
	struct coverage coverage with_cleanup(coverage_free) = { 0 };
	static struct reads reads;

	memset(&reads, 0, sizeof(reads));
	CHECK_EQ(coverage_init(&coverage, &query, step * NS_PER_SEC, stale), 0);
	for (const char *text = buf_str(&coverage.raw); strstr(text, "start_ns >= ");) {
		uint64_t start = number_after(&text, "start_ns >= ") / NS_PER_SEC;

		note(&reads, start, number_after(&text, "start_ns < ") / NS_PER_SEC, 0);
	}
	for (const char *text = buf_str(&coverage.rolled); strstr(text, "span = "); reads.runs++) {
		uint32_t span = (uint32_t)number_after(&text, "span = ");
		uint64_t start = number_after(&text, "time >= toDateTime(");

		note(&reads, start, number_after(&text, "time < toDateTime("), span);
	}
	return &reads;
}

static void make_stale(struct hashmap *stale, uint32_t second)
{
	for (size_t level = 0; level < WINDOW_LEVELS; level++) {
		uint32_t span = window_spans[level];

		CHECK(hashmap_put(stale, &(struct window){ MIDNIGHT + second / span * span, span },
				  NULL));
	}
}

TEST(each_second_is_read_once_and_never_from_a_stale_window)
{
	for (int round = 0; round < 20; round++) {
		struct hashmap stale with_cleanup(hashmap_free) = STALE_WINDOWS_INIT;
		uint32_t since = (uint32_t)unit_random_below(SECONDS / 2);
		uint32_t until = since + 1 + (uint32_t)unit_random_below(SECONDS / 2);
		const struct reads *reads;
		size_t wrong = 0;

		for (int left = round * round * 2; left; left--)
			make_stale(&stale, (uint32_t)unit_random_below(SECONDS));
		reads = plan(since, until, 0, &stale);
		for (uint32_t second = 0; second < SECONDS; second++) {
			const struct window minute = { MIDNIGHT + second / 60 * 60, 60 };

			wrong += reads->count[second] != (second >= since && second < until);
			wrong += second % 60 == 0 && reads->span[second] &&
				 hashmap_get(&stale, &minute);
		}
		CHECK_EQ(wrong, 0);
		CHECK(reads->runs <= COVERAGE_RUNS_MAX);
	}
}

TEST(the_longest_windows_are_taken_that_fit_the_range_and_its_steps)
{
	const uint32_t day = WINDOW_DAY_SECONDS;
	const struct hashmap stale = STALE_WINDOWS_INIT;
	const struct reads *reads = plan(day - 4290, 2 * day + 5, 0, &stale);

	CHECK_EQ(reads->span[day - 4261], 0);
	CHECK_EQ(reads->span[day - 4260], 60);
	CHECK_EQ(reads->span[day - 4200], 600);
	CHECK_EQ(reads->span[day - 3600], 3600);
	CHECK_EQ(reads->span[day], day);
	CHECK_EQ(reads->span[2 * (size_t)day], 0);
	CHECK_EQ(plan(0, 2 * day, 1800, &stale)->span[day], 600);
	CHECK_EQ(plan(60, 2 * day, 3600, &stale)->span[day], 60);
	CHECK_EQ(plan(0, 2 * day, 90, &stale)->runs, 0);
}
