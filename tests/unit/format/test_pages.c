#include "format/flame/html.h"
#include "format/flame/svg.h"
#include "format/speedscope.h"
#include "profile/made.h"
#include "unit.h"

static FILE *open_output(void)
{
	FILE *out = fopen(unit_path("out"), "w");

	REQUIRE(out);
	return out;
}

static const char *output_of(FILE *out)
{
	fflush(out);
	return unit_read_file(unit_path("out"), NULL);
}

TEST(writers_report_a_lack_of_memory)
{
	static format_write_fn *const writers[] = { svg_write, html_write, speedscope_write };
	const char *text = unit_format("main;a_[k] 3\nmain;%0300d 1\n", 0);
	struct profile *profile auto_profile = made_from_text(text);
	struct diff *diff with_cleanup(diff_freep) = NULL;
	struct write_options options = { .view.reverse = true };
	auto_fclose FILE *out = open_output();

	REQUIRE_OK(diff_new(profile, profile, DIFF_BY_SHARE, &options.view, &diff, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		FOR_EACH_ALLOC_FAILURE {
			int ret = writers[i](profile, &options, out, NULL);

			CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
		}
	}
	FOR_EACH_ALLOC_FAILURE {
		int ret = svg_write_diff(diff, &options, out, NULL)
				  ?: html_write_diff(diff, &options, out, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
}

TEST(svg_says_when_it_leaves_narrow_frames_out)
{
	struct profile *profile auto_profile = made_from_text("a 1\nb 2\nc 19997\n");
	const char *svg = made_write(profile, "svg", NULL);

	CHECK(!strstr(svg, "<title>a ("));
	CHECK_CONTAINS(svg, " data-pruned=");
	CHECK_CONTAINS(svg, "data-box=\"1 0.000050000 0.000100000 ");
}

TEST(svg_cuts_a_label_between_characters)
{
	/* 40 pixels hold five characters. */
	struct profile *profile auto_profile = made_from_text("é<éééé 40\nééééé 40\nrest 1100\n");
	const char *svg = made_write(profile, "svg", NULL);

	CHECK_CONTAINS(svg, ">é&lt;é..</text>");
	CHECK_CONTAINS(svg, ">ééééé</text>");
}

TEST(a_report_with_lines_reports_a_lack_of_memory)
{
	struct profile *profile auto_profile = made_cpu(99);
	struct profile_line line = { .line = 7 };
	struct profile_location location = { 0 };
	struct profile_sample sample = { .count = 1 };
	auto_fclose FILE *out = open_output();
	uint32_t id;

	REQUIRE_OK(profile_add_function(profile, "work", "", "/src/a.c", &line.function));
	REQUIRE_OK(profile_add_lines(profile, &line, 1, &location.lines));
	REQUIRE_OK(profile_add_location(profile, &location, &id));
	REQUIRE_OK(profile_add_stack(profile, &id, 1, &sample.stack));
	REQUIRE_OK(profile_add_sample(profile, &sample));
	FOR_EACH_ALLOC_FAILURE {
		int ret = html_write(profile, &(struct write_options){ 0 }, out, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
	CHECK_CONTAINS(output_of(out), "{\"path\":\"/src/a.c\",\"lines\":[1,7]}");
}
