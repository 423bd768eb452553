#include "store/clickhouse/windows.h"

#include <inttypes.h>

#include "store/clickhouse/row_binary.h"

#define SPANS 60, 600, 3600, 86400
#define TEXT_OF(...) #__VA_ARGS__
#define LIST_OF(...) "[" TEXT_OF(__VA_ARGS__) "]"

const uint32_t window_spans[WINDOW_LEVELS] = { SPANS };

/* No shard has rolled up more than has arrived there, so the sums are equal only if all agree. */
int windows_read_stale(const struct sql_server *server, const char *suffix, uint32_t since,
		       uint32_t until, struct hashmap *stale, struct error *err)
{
	auto_buf struct buf rows = { 0 };
	struct cursor row;
	char days[64];
	int ret;

	snprintf(days, sizeof(days), "day >= toDate(%" PRIu32 ") AND day <= toDate(%" PRIu32 ")",
		 since / WINDOW_DAY_SECONDS, until / WINDOW_DAY_SECONDS);
	ret = sql_run(server, &rows, err,
		      "SELECT start, seconds, sum(present) AS a, sum(summed) AS b FROM ("
		      "SELECT toUInt32(intDiv(toUInt32(minute), width) * width) AS start, "
		      "toUInt32(width) AS seconds, sum(arrived) AS present, toUInt64(0) AS summed "
		      "FROM `%s`.arrivals%s ARRAY JOIN " LIST_OF(
			      SPANS) " AS width WHERE %s "
				     "GROUP BY start, seconds UNION ALL "
				     "SELECT toUInt32(time) AS start, span AS seconds, toUInt64(0) "
				     "AS present, "
				     "arrived AS summed FROM `%s`.rolled%s FINAL WHERE %s"
				     ") GROUP BY start, seconds HAVING a != b FORMAT RowBinary",
		      server->database, suffix, days, server->database, suffix, days);
	for (row = cursor_over(rows.data, rows.len); !ret && cursor_left(&row);) {
		struct window window = { .start = cursor_u32(&row) };
		struct window_state *state;

		window.span = cursor_u32(&row);
		state = hashmap_put(stale, &window, NULL);
		if (!state)
			return -ENOMEM;
		state->arrived = cursor_u64(&row);
		state->rolled = cursor_u64(&row);
	}
	return ret ?: row_status(&row, &rows, err);
}
