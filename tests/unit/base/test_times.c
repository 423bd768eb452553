#include "base/clock.h"
#include "base/text/parse.h"
#include "base/text/times.h"
#include "unit.h"

#define NOW_NS (1772359200 * NS_PER_SEC) /* date -ud '2026-03-01 10:00' +%s */
#define MINUTE INT64_C(60)
#define HOUR INT64_C(3600)
#define DAY INT64_C(86400)

TEST(moments_are_taken_in_every_form)
{
	static const struct {
		const char *text;
		int64_t seconds; /* from now, which is 12:00 in the local zone */
	} cases[] = {
		{ "now", 0 },
		{ " NOW\r\n", 0 },
		{ "5m", -5 * MINUTE },
		{ "5 min", -5 * MINUTE },
		{ "5m ago", -5 * MINUTE },
		{ " 1 hour 30 minutes  ago ", -90 * MINUTE },
		{ "-2h", -2 * HOUR },
		{ "30days", -30 * DAY },
		{ "@1772359201", 1 },
		{ "today", -12 * HOUR },
		{ "yesterday", -36 * HOUR },
		{ "yesterday 12:00", -DAY },
		{ "2026-03-01", -12 * HOUR },
		{ "2026-03-01 UTC", -10 * HOUR },
		{ "2026-03-01 11:06", -54 * MINUTE },
		{ "2026-03-01T11:06:30", -54 * MINUTE + 30 },
		{ "2026-03-01  10:00:00 +0000", 0 },
		{ "2026-03-01T11:00:00+01:00", 0 },
		{ "2026-03-01T11:00:00 01:00", 0 },
		{ "2026-02-28t23:00:00-00:30", -10 * HOUR - 30 * MINUTE },
		{ "2026-07-01 13:00", 122 * DAY }, /* summer time */
		{ "04:06", -8 * HOUR + 6 * MINUTE },
		{ "4:06:07", -8 * HOUR + 6 * MINUTE + 7 },
		{ "10:00Z", 0 },
		{ "23:00 -11", 0 }, /* still 28 February there */
	};
	uint64_t time_ns;

	REQUIRE_OK(setenv("TZ", "EET-2EEST,M3.5.0/3,M10.5.0/4", 1));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_MSG(!times_parse_moment(cases[i].text, NOW_NS, &time_ns, NULL) &&
				  time_ns == NOW_NS + (uint64_t)cases[i].seconds * NS_PER_SEC,
			  "%s", cases[i].text);
	CHECK_OK(times_parse_moment("2026-03-01T10:00:01.5Z", NOW_NS, &time_ns, NULL));
	CHECK_EQ(time_ns, NOW_NS + 1500 * NS_PER_MS);
	CHECK_OK(times_parse_moment("1969-01-01T00:00:00Z", NOW_NS, &time_ns, NULL));
	CHECK_EQ(time_ns, 1);
}

TEST(doubtful_moments_are_refused_with_their_likely_meanings)
{
	static const char *const cases[][2] = {
		{ "20261229", "2026-12-29 for that day" },
		{ "202612290406", "2026-12-29T04:06 " },
		{ "0200", "02:00" },
		{ "1772359200", "@1772359200," },
		{ "1772359200000", "@1772359200," },
		{ "@1772359200000", "@1772359200," },
		{ "30", "30m minutes" },
		{ "30 ago", "30m minutes" },
		{ "3M", "3m or 90d" },
		{ "2 months ago", "60d" },
		{ "@", "after the @" },
		{ "", "such as" },
		{ "2026-02-29", "such as" },
		{ "2026-00-10", "such as" },
		{ "2026-13-01T00:00:00Z", "such as" },
		{ "2026-03-01T24:00:00Z", "such as" },
		{ "2026-03-01T00:00:00.Z", "such as" },
		{ "2026-03-01T", "such as" },
		{ "9999-03-01T00:00:00Z", "such as" },
		{ "04:06 05:00", "such as" },
		{ "04:06 PM", "such as" },
		{ "04:06 CET", "such as" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err = { 0 };
		uint64_t time_ns = 7;

		CHECK_MSG(times_parse_moment(cases[i][0], NOW_NS, &time_ns, &err) == -EINVAL, "%s",
			  cases[i][0]);
		CHECK_CONTAINS(err.text, cases[i][1]);
		CHECK_EQ(time_ns, 7);
	}
}

TEST(an_age_needs_a_unit_and_a_duration_does_not)
{
	struct error err = { 0 };
	uint64_t ns;

	CHECK(!times_parse_duration(" 10 ", &ns, NULL) && ns == 10 * NS_PER_SEC);
	CHECK(!times_parse_duration("1.5s", &ns, NULL) && ns == 1500 * NS_PER_MS);
	CHECK(!times_parse_duration("500MS", &ns, NULL) && ns == 500 * NS_PER_MS);
	CHECK(!times_parse_age("30 Days", &ns, NULL) && ns == 30 * NS_PER_DAY);
	CHECK(!times_parse_age("0", &ns, NULL) && ns == 0);
	CHECK_ERR(times_parse_age("30 ", &ns, &err), -EINVAL);
	CHECK_CONTAINS(err.text, "30d is days");
	CHECK_ERR(times_parse_age("1y", &ns, &err), -EINVAL);
	CHECK_CONTAINS(err.text, "365d");
	CHECK_ERR(times_parse_duration("1h 3M", &ns, &err), -EINVAL);
	CHECK_CONTAINS(err.text, "3m or 90d");
}

TEST(every_way_to_write_a_size_is_a_power_of_1024)
{
	static const char *const texts[] = { "5G", "5Gi", "5GB", "5GiB", " 5 gb ", "5120M" };
	uint64_t bytes;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		CHECK_MSG(parse_size(texts[i], &bytes) && bytes == 5 * GIB, "%s", texts[i]);
	CHECK(parse_size("512B", &bytes) && bytes == 512);
	CHECK(!parse_size("5i", &bytes) && !parse_size("5G 3", &bytes));
}
