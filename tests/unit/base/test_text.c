#include <fcntl.h>

#include "base/clock.h"
#include "base/io/cursor.h"
#include "base/io/lines.h"
#include "base/text/parse.h"
#include "base/text/pattern.h"
#include "base/text/text.h"
#include "unit.h"

TEST(durations_and_sizes_parse_or_are_refused)
{
	static const char *const bad[] = { "", "s", "-1", "1x", "1 2s", "1s2", "99999999999999w" };
	uint64_t value;

	CHECK(parse_duration("10", &value) && value == 10 * NS_PER_SEC);
	CHECK(parse_duration("1.5s", &value) && value == 1500 * NS_PER_MS);
	CHECK(parse_duration("500ms", &value) && value == 500 * NS_PER_MS);
	CHECK(parse_duration("1h30m", &value) && value == 5400 * NS_PER_SEC);
	CHECK(parse_size("1.5G", &value) && value == 1536 * MIB);
	CHECK(parse_size("2MiB", &value) && value == 2 * MIB);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK_MSG(!parse_duration(bad[i], &value) && !parse_size(bad[i], &value), "%s",
			  bad[i]);
}

TEST(cpu_lists_are_sorted_without_repeats)
{
	static const char *const bad[] = { "", "1,", "3-1", "1-", "a", "9000", "1 2" };
	u32_vec cpus auto_vec = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		CHECK_MSG(parse_cpu_list(bad[i], &cpus) == -EINVAL, "%s", bad[i]);
	REQUIRE_OK(parse_cpu_list("5,0-1,1", &cpus));
	REQUIRE_EQ(cpus.len, 3);
	CHECK_MEM(cpus.items, ((const uint32_t[]){ 0, 1, 5 }), 3 * sizeof(uint32_t));
}

TEST(a_pattern_is_as_large_as_its_repetitions_make_it)
{
	static const char *const small[] = { "",	   "^(a|b)+.*$",	"a{8192}",
					     "(ab){2048}", "a{90}{90}",		"[{]9999}",
					     "\\{9999}",   "[[:alpha:]{9999}]", ")[\\" };
	static const char *const large[] = { "a{8193}",	       "(ab){2049}", "a{91}{91}",
					     "a{,9999}",       "a{8192,}",   "(a{99}[)]){99}",
					     "a++++++++++++++" };

	for (size_t i = 0; i < ARRAY_SIZE(small); i++)
		CHECK_MSG(pattern_is_small(small[i]), "%s", small[i]);
	for (size_t i = 0; i < ARRAY_SIZE(large); i++)
		CHECK_MSG(!pattern_is_small(large[i]), "%s", large[i]);
}

TEST(any_bytes_become_clean_text)
{
	auto_buf struct buf text = { 0 };

	text_add_clean(&text, "a\x1b[1m\xc2\x9b\xc3\xa9\xe2\x82", 11);
	CHECK_STR(buf_str(&text), "a [1m \xc3\xa9\xef\xbf\xbd\xef\xbf\xbd");
	for (int i = 0; i < 2000; i++) {
		char bytes[12];

		unit_random_bytes(bytes, sizeof(bytes));
		buf_truncate(&text, 0);
		text_add_clean(&text, bytes, sizeof(bytes));
		REQUIRE(text_is_clean(text.data, text.len));
	}
}

TEST(an_unclean_byte_is_found_at_any_place_in_long_text)
{
	for (int byte = 0; byte < 256; byte++)
		for (size_t place = 0; place < 20; place++) {
			char text[] = " ~ ~~  ~~~  ~ ~~ ~ ~";

			text[place] = (char)byte;
			REQUIRE_EQ(text_is_clean(text, 20), byte >= ' ' && byte <= '~');
		}
}

TEST(lines_read_alike_however_they_were_saved_and_a_long_one_costs_only_itself)
{
	const char *path = unit_write_text("lines", unit_format("\xef\xbb\xbf"
								"one\r\n\n%0200000d\nlast",
								0));
	auto_close int fd = open(path, O_RDONLY);
	struct line_reader reader with_cleanup(line_reader_free) = line_reader_over(fd, 100);
	char *line;

	CHECK(line_reader_next(&reader, &line, NULL) == 1 && !strcmp(line, "one"));
	CHECK(line_reader_next(&reader, &line, NULL) == 1 && !*line);
	CHECK_ERR(line_reader_next(&reader, &line, NULL), -E2BIG);
	CHECK(line_reader_next(&reader, &line, NULL) == 1 && !strcmp(line, "last"));
	CHECK_EQ(reader.number, 4);
	CHECK_EQ(line_reader_next(&reader, &line, NULL), 0);
}

static ssize_t give_one_byte(void *ctx, void *data, size_t size UNUSED)
{
	const char **text = ctx;

	*(char *)data = **text;
	return *(*text)++ != '\0';
}

TEST(each_kind_of_ending_ends_one_line_however_the_text_arrives)
{
	const char *text = "a\r\nb\rc\nd\r\n";
	struct line_reader reader with_cleanup(line_reader_free) = {
		.source = give_one_byte, .ctx = &text, .max_line_bytes = 9, .cr_ends_line = true
	};
	char *line;

	for (const char *expected = "abcd"; *expected; expected++)
		CHECK(line_reader_next(&reader, &line, NULL) == 1 && *line == *expected &&
		      !line[1]);
	CHECK_EQ(line_reader_next(&reader, &line, NULL), 0);
}

TEST(a_cursor_gives_zeros_from_its_first_overrun_on)
{
	struct cursor cursor = cursor_over("\xe5\x8e\x26\x7f\x01\x02", 6);

	CHECK_EQ(cursor_uleb(&cursor), 624485);
	CHECK_EQ(cursor_sleb(&cursor), -1);
	CHECK_EQ(cursor_u32(&cursor), 0);
	CHECK_EQ(cursor_u8(&cursor), 0);
	CHECK(cursor.failed);
}
