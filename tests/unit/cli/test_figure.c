#include "base/clock.h"
#include "cli/terminal/figure.h"
#include "unit.h"

TEST(only_all_and_none_are_round_shares)
{
	CHECK_STR(figure_share(7, 7).text, "100%");
	CHECK_STR(figure_share(99999, 100000).text, "99.9%");
	CHECK_STR(figure_share(1, 100000).text, "<0.1%");
	CHECK_STR(figure_share(0, 0).text, "0%");
}

TEST(counts_and_times_are_easy_to_read)
{
	CHECK_STR(figure_count(1002003).text, "1,002,003");
	CHECK_STR(figure_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
	CHECK_STR(figure_time(400 * NS_PER_US).text, "0.4 ms");
	CHECK_STR(figure_time(1500 * NS_PER_MS).text, "1.5 s");
	CHECK_STR(figure_time(125 * NS_PER_SEC).text, "2m05s");
	CHECK_STR(figure_time(3720 * NS_PER_SEC).text, "1h02m");
}
