#include "agent/upkeep.h"
#include "store/backend/backend.h"
#include "store/clickhouse/upkeep/roller.h"
#include "unit.h"

#define NOW 1772366400 /* noon */

/* The rest after a round that finds so many rows in each of the last few minutes. */
static uint64_t rest_seconds(uint32_t minutes, uint64_t rows)
{
	struct hashmap stale with_cleanup(hashmap_free) = STALE_WINDOWS_INIT;
	struct upkeep_round round = { 0 };

	for (uint32_t start = NOW - 60 * minutes; start < NOW; start += 60) {
		for (size_t level = 0; level < WINDOW_LEVELS; level++) {
			const uint32_t span = window_spans[level];
			struct window_state *state = hashmap_put(
				&stale, &(struct window){ start / span * span, span }, NULL);

			REQUIRE(state);
			state->arrived += rows;
		}
	}
	round.has_backlog = roller_is_backlog(&stale, NOW);
	return upkeep_rest_ns(&round, false) / NS_PER_SEC;
}

TEST(upkeep_rests_two_minutes_unless_many_or_old_rows_wait)
{
	CHECK_EQ(rest_seconds(0, 0), 120);
	CHECK_EQ(rest_seconds(10, 499), 120);
	CHECK_EQ(rest_seconds(10, 500), 15);
	CHECK_EQ(rest_seconds(11, 1), 15);
}

TEST(upkeep_returns_soon_to_unfinished_work_and_to_a_server_that_was_down)
{
	CHECK_EQ(upkeep_rest_ns(&(struct upkeep_round){ .has_more = true }, false), NS_PER_SEC);
	CHECK_EQ(upkeep_rest_ns(&(struct upkeep_round){ 0 }, true), 15 * NS_PER_SEC);
}
