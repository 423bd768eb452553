#include "base/clock.h"
#include "serve/range.h"
#include "unit.h"

TEST(step_is_round_and_holds_whole_intervals)
{
	static const uint64_t cases[][3] = {
		/* length in seconds, interval in milliseconds, step in seconds */
		{ 60, 200, 1 },
		{ 900, 10003, 10 },
		{ 900, 15000, 30 },
		{ 900, 7000, 7 },
		{ 3600, 10000, 60 },
		{ 86400, 9998, 600 },
		{ 86400, 7000, 364 },
		{ 7 * 86400, 10000, 3600 },
		{ 60, 3600000, 3600 },
		{ 3600, 0, 60 },
		{ 400 * 86400, 10000, 2 * 86400 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_EQ(range_choose_step_ns(cases[i][0] * NS_PER_SEC, RANGE_POINTS_DEFAULT,
					      cases[i][1] * NS_PER_MS),
			 cases[i][2] * NS_PER_SEC);
}
