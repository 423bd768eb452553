#include "format/pprof/pprof.h"
#include "profile/made.h"
#include "profile/merge.h"
#include "profile/view/select.h"
#include "unit.h"

#define FOLDED(profile, ...) made_write(profile, "folded", &(struct view_options){ __VA_ARGS__ })

/* One sample is a page of 4,096 bytes. */
static struct profile *resident(const char *stack, int64_t pages)
{
	struct profile *profile = made_cpu(100);
	struct profile_source *source = profile->meta.sources;

	*source = (struct profile_source){ .measure = MEASURE_WEIGHT, .period = 4096 };
	REQUIRE_OK(profile_add_string(profile, "resident", &source->type));
	REQUIRE_OK(profile_add_string(profile, "bytes", &source->unit));
	made_add(profile, "", stack, pages);
	return profile;
}

static struct profile *cpu_and_resident(void)
{
	struct profile *both = made_cpu(100), *memory auto_profile = resident("main;fill", 2);

	made_add(both, "", "main;fill", 3);
	made_add(both, "", "main;sum", 5);
	CHECK_ERR(profile_merge(both, memory, NULL), -EINVAL);
	REQUIRE_OK(profile_merge_with(both, memory, &(struct merge_options){ .adds_sources = true },
				      NULL));
	return both;
}

static struct profile *read_back(const struct profile *profile, const char *sample_type)
{
	struct buf data auto_buf = { 0 };
	struct profile *again = profile_new();

	REQUIRE_OK(pprof_encode(profile, &(struct pprof_options){ 0 }, &data, NULL));
	REQUIRE_OK(pprof_decode(cursor_over(data.data, data.len),
				&(struct read_options){ sample_type }, again, NULL));
	return again;
}

TEST(one_stack_keeps_a_value_for_each_source)
{
	struct profile *both auto_profile = cpu_and_resident();

	CHECK_STR(FOLDED(both, 0), "main;fill 3\nmain;sum 5\n");
	CHECK_STR(FOLDED(both, .source = 1), "main;fill 8192\n");
}

TEST(sources_are_matched_by_type_and_outlast_a_selection)
{
	struct profile *both auto_profile = cpu_and_resident(), *sum auto_profile = made_cpu(100);
	struct profile *memory auto_profile = resident("main;fill", 1), *chosen auto_profile = NULL;
	struct profile *text auto_profile = made_from_text("main 1");

	REQUIRE_OK(profile_merge(sum, both, NULL));
	REQUIRE_OK(profile_merge(sum, both, NULL));
	REQUIRE_OK(profile_select(sum, &(struct view_options){ .focus = "fill" }, &chosen, NULL));
	CHECK_STR(FOLDED(chosen, 0), "main;fill 6\n");
	CHECK_STR(FOLDED(chosen, .source = 1), "main;fill 16384\n");
	REQUIRE_OK(profile_merge_with(memory, both,
				      &(struct merge_options){ .only_source = "resident" }, NULL));
	CHECK_EQ(profile_source_count(memory), 1);
	CHECK_STR(FOLDED(memory, 0), "main;fill 12288\n");
	CHECK_ERR(profile_merge(sum, text, NULL), -EINVAL);
}

TEST(a_recording_holds_every_source_and_a_sample_type_picks_one)
{
	static const char *const picks[][2] = {
		{ "samples", "main;fill 3\nmain;sum 5\n" },
		{ "cpu", "main;fill 30000000\nmain;sum 50000000\n" },
		{ "resident_samples", "main;fill 2\n" },
		{ "resident", "main;fill 8192\n" },
	};
	struct profile *both auto_profile = cpu_and_resident();
	struct profile *again auto_profile = read_back(both, NULL);

	CHECK_STR(made_describe(again), made_describe(both));
	CHECK_STR(FOLDED(again, .source = 1), "main;fill 8192\n");
	CHECK_EQ(again->meta.sources[1].period, 4096);
	for (size_t i = 0; i < ARRAY_SIZE(picks); i++) {
		struct profile *one auto_profile = read_back(both, picks[i][0]);

		CHECK_EQ(profile_source_count(one), 1);
		CHECK_STR(FOLDED(one, 0), picks[i][1]);
	}
}
