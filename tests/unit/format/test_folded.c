#include "base/container/buf.h"
#include "base/log.h"
#include "base/text/text.h"
#include "profile/made.h"
#include "profile/merge.h"
#include "unit.h"

static char warning[512];

static void keep_warning(enum log_level level UNUSED, const char *line)
{
	snprintf(warning, sizeof(warning), "%s", line);
}

/* The text as it is written again, or the error. */
static const char *reread_bytes(const void *data, size_t size)
{
	struct profile *profile auto_profile = NULL;
	struct error err = { 0 };

	*warning = '\0';
	log_setup(LOG_LEVEL_WARN, keep_warning);
	if (made_read(data, size, "in", &profile, &err))
		return unit_format("%s", err.text);
	return made_write(profile, "folded", NULL);
}

static const char *reread(const char *text)
{
	return reread_bytes(text, strlen(text));
}

TEST(utf16_characters_may_straddle_reads_but_half_of_one_is_refused)
{
	struct buf text auto_buf = { 0 }, wanted auto_buf = { 0 };

	buf_add(&text, "\xff\xfe", 2);
	for (int i = 0; i < 5000; i++) {
		buf_add(&text, "\x3d\xd8\x25\xdd", 4);
		buf_puts(&wanted, "\xf0\x9f\x94\xa5");
	}
	buf_add(&text,
		" \0"
		"1\0",
		4);
	buf_puts(&wanted, " 1\n");
	CHECK_STR(reread_bytes(text.data, text.len), wanted.data);
	text.data[3] = 0;
	CHECK_CONTAINS(reread_bytes(text.data, text.len), "damaged UTF-16");
}

TEST(text_as_people_save_it_reads_like_clean_text)
{
	static const char little[] = "\xff\xfe"
				     "a\0;\0\x3d\xd8\x25\xdd \0"
				     "2\0\r\0\n\0";
	static const char big[] = "\xfe\xff\0a\0;\xd8\x3d\xdd\x25\0 \0"
				  "2";

	CHECK_STR(reread("\xef\xbb\xbf# rate: 99\r\n\r\n  b;c d \t 1 \r\na;b;\t2\nb;c d 4"),
		  "a;b 2\nb;c d 5\n");
	CHECK_STR(warning, "");
	CHECK_STR(reread_bytes(little, sizeof(little) - 1), "a;\xf0\x9f\x94\xa5 2\n");
	CHECK_STR(reread_bytes(big, sizeof(big) - 1), "a;\xf0\x9f\x94\xa5 2\n");
	CHECK_STR(reread("x_[i];_[k];;y_[i];z_[w] 1"), "x_[j];_[k];[unknown];y_[j];z_[w] 1\n");
	CHECK_STR(reread("a 1\nb 2\rc 3\r\nd 4\r"), "a 1\nb 2\nc 3\nd 4\n");
	CHECK_STR(reread("# old Mac\ra 1\ra;  2\r"), "a 1\na;  2\n");
}

TEST(counts_are_exact)
{
	CHECK_STR(reread("a 7\nb 0.25\nc 1.5e+06\nd 0.000000123\ne 0\nf 19.0\ng@2.2.5 3"),
		  "a 7\nb 0.25\nc 1500000\nd 0.000000123\nf 19\ng@2.2.5 3\n");
	CHECK_STR(reread("a 9007199254740993\nb 0.1"), "a 9007199254740993\n");
	CHECK_STR(reread("a 4611686018427387903"), "a 4611686018427387903\n");
	CHECK_STR(reread("a 0.30000000000000004\nb 123456789012.3456789"),
		  "a 0.3\nb 123456789012.345679\n");
	CHECK_CONTAINS(reread("a 4611686018427387903\nb 1"), "more than 2^62");
	CHECK_CONTAINS(reread("a 99999999999999999999999"), "more than 2^62");
}

TEST(a_line_reads_the_same_after_any_other)
{
	static const char *const frames[] = { "a", "ab", "a_[i]", "a_[k]", "" };

	for (int round = 0; round < 500; round++) {
		const char *lines[2] = { "a", "a" };
		struct profile *apart auto_profile = NULL, *second auto_profile = NULL;
		struct profile *together auto_profile = NULL;

		for (uint64_t left = unit_random_below(10); left; left--)
			lines[left % 2] =
				unit_format("%s;%s", lines[left % 2],
					    frames[unit_random_below(ARRAY_SIZE(frames))]);
		apart = made_from_text(unit_format("%s 1", lines[0]));
		second = made_from_text(unit_format("%s 2", lines[1]));
		together = made_from_text(unit_format("%s 1\n%s 2", lines[0], lines[1]));
		REQUIRE_OK(profile_merge(apart, second, NULL));
		CHECK_STR(made_describe(together), made_describe(apart));
	}
}

TEST(bad_lines_get_one_warning)
{
	CHECK_STR(reread("a 1\n\nno count\nb -1\nc 12V.43\nd 1,200\n7\ne 2\n"), "a 1\ne 2\n");
	CHECK_STR(warning, "in: skipped 5 lines without a stack and a count, the first at line 3");
}

TEST(two_counts_are_never_a_name_without_a_word)
{
	CHECK_CONTAINS(reread("a 1 2\nb 3 4\nc 5 6\n"), "every line has two counts");
	CHECK_STR(reread("worker 3 5\n"), "worker_3 5\n");
	CHECK_CONTAINS(warning, "two counts");
	CHECK_STR(reread("a 1\nworker 3 5\n"), "a 1\nworker_3 5\n");
	CHECK_STR(warning, "");
}

TEST(deep_stacks_and_long_lines_meet_their_limits)
{
	struct buf text auto_buf = { 0 };

	for (int i = 1; i < READ_MAX_DEPTH; i++)
		buf_puts(&text, "f;");
	CHECK(ends_with(reread(unit_format("%sf 1", text.data)), "f;f 1\n"));
	CHECK_CONTAINS(reread(unit_format("%sf;f 1", text.data)), "more than 65536 frames");
	buf_truncate(&text, 0);
	memset(buf_reserve(&text, READ_MAX_LINE_BYTES + 1), 'x', READ_MAX_LINE_BYTES + 1);
	CHECK_CONTAINS(reread_bytes(text.data, READ_MAX_LINE_BYTES + 1), "line 1 is longer");
}

static const char *written_process(const char *name, bool reverse)
{
	struct profile *profile auto_profile = made_cpu(100);

	made_add(profile, unit_format("process=%s", name), "job 2.5_[k]", 1);
	return made_write(profile, "folded",
			  &(struct view_options){ .reverse = reverse, .plain = true });
}

TEST(any_name_is_one_frame_of_a_line_with_one_count)
{
	CHECK_STR(written_process("[u8; 2]", false), "[u8: 2];job_2.5 1\n");
	CHECK_STR(written_process("a\n\033[2J\xc3", false), "a  [2J\xef\xbf\xbd;job_2.5 1\n");
	CHECK_STR(written_process("worker 3", false), "worker 3;job_2.5 1\n");
	CHECK_STR(written_process("worker\t3", true), "job 2.5;worker_3 1\n");
	CHECK_STR(written_process("#1", false), "_#1;job_2.5 1\n");
	CHECK_STR(written_process("", false), "[unknown];job_2.5 1\n");
}

TEST(lines_are_distinct_sorted_and_read_back_whole)
{
	for (int round = 0; round < 100; round++) {
		struct profile *profile auto_profile = made_at_random(), *again auto_profile = NULL;
		struct view_options view = { .plain = round & 1, .reverse = round & 2 };
		char *rest, *line, *previous = NULL;

		profile->meta.sources[0].measure = MEASURE_COUNT;
		rest = (char *)made_write(profile, "folded", &view);
		again = made_from_text(rest);
		CHECK_EQ(again->total_count, profile->total_count);
		for (; *(line = strsep(&rest, "\n")); previous = line) {
			*strrchr(line, ' ') = '\0';
			CHECK_MSG(!previous || strcmp(previous, line) < 0, "%s, %s", previous,
				  line);
		}
	}
}

TEST(the_table_fits_its_columns_and_rows)
{
	struct profile *profile auto_profile = made_cpu(100);
	struct write_options options = { .columns = 52, .rows = 2 };
	auto_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	made_add(profile, "process=p", "main;éééééééééééééééééééééé_[k]", 3000);
	made_add(profile, "process=p", "main;a\033b", 1000);
	CHECK_OK(format_by_name("table")->write(profile, &options, out, NULL));
	fclose(out);
	CHECK_STR(text, "Total: 4000 samples (40.00 s of cpu)\n"
			"  SELF%   SELF   TOTAL%  TOTAL  FUNCTION\n"
			" 75.00%   3000   75.00%   3000  éééééééééééééé.._[k]\n"
			" 25.00%   1000   25.00%   1000  a b\n"
			"... and 1 more\n");
}

TEST(reading_and_writing_survive_each_failed_allocation)
{
	static const char *const formats[] = { "folded", "table", "pprof", "recording" };
	static const char text[] = "p;a;b_[i];c_[k] 1.5\np;a 2\n";
	auto_fclose FILE *out = fopen("/dev/null", "w");

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		FOR_EACH_ALLOC_FAILURE {
			struct profile *profile auto_profile = NULL;
			struct write_options options = { 0 };
			int ret = made_read(text, strlen(text), "in", &profile, NULL)
					  ?: format_by_name(formats[i])
						     ->write(profile, &options, out, NULL);

			CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		}
	}
}
