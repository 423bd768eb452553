#include "profile/made.h"
#include "profile/merge.h"
#include "profile/view/select.h"
#include "profile/view/unnamed.h"
#include "unit.h"

#define FOLDED(profile, ...) made_write(profile, "folded", &(struct view_options){ __VA_ARGS__ })

static struct profile *two_threads(void)
{
	struct profile *profile = made_cpu(100);

	made_add(profile, "process=db,pid=7,thread=io,tid=8,zone=a", "main;put_[i];write_[k]", 3);
	made_add(profile, "process=db,pid=7,thread=js,tid=9", "[truncated];run_[j]", 2);
	return profile;
}

TEST(view_options_shape_the_stacks)
{
	struct profile *p auto_profile = two_threads();
	const char *zone = "zone";

	CHECK_STR(FOLDED(p, 0), "db;[truncated];run_[j] 2\ndb;main;put_[i];write_[k] 3\n");
	CHECK_STR(FOLDED(p, .user_only = true), "db;[truncated];run_[j] 2\ndb;main;put_[i] 3\n");
	CHECK_STR(FOLDED(p, .kernel_only = true), "db 2\ndb;write_[k] 3\n");
	CHECK_STR(FOLDED(p, .kernel_only = true, .threads = true, .pids = true),
		  "db/7;io/8;write_[k] 3\ndb/7;js/9 2\n");
	CHECK_STR(FOLDED(p, .plain = true, .no_inline = true, .reverse = true),
		  "run;[truncated];db 2\nwrite;main;db 3\n");
	CHECK_STR(FOLDED(p, .kernel_only = true, .group_by = &zone, .group_by_count = 1),
		  "zone=;db 2\nzone=a;db;write_[k] 3\n");
	CHECK_STR(FOLDED(p, .user_only = true, .focus = "^write$"), "db;main;put_[i] 3\n");
	CHECK_STR(FOLDED(p, .focus = "^db$", .ignore = "_\\[k]"), "db;[truncated];run_[j] 2\n");
}

TEST(a_repeated_label_shows_the_same_value_however_the_strings_are_numbered)
{
	static const char *const values[] = { "db", "web", "db" };

	for (size_t first = 0; first < 2; first++) {
		struct profile *p auto_profile = profile_new();
		struct profile_label labels[2];
		uint32_t set;

		for (size_t i = 0; i < 2; i++) {
			REQUIRE_OK(profile_add_string(p, LABEL_PROCESS, &labels[i].key));
			REQUIRE_OK(profile_add_string(p, values[first + i], &labels[i].value));
		}
		REQUIRE_OK(profile_add_labels(p, labels, 2, &set));
		CHECK_STR(profile_label(p, set, LABEL_PROCESS), "db");
	}
}

TEST(lines_linker_names_and_missing_names_are_shown_and_counted)
{
	struct profile *p auto_profile = made_cpu(100);
	struct profile_location user = { .offset = 1 };
	struct profile_location kernel = { .kind = FRAME_KERNEL, .cause = CAUSE_KERNEL_NO_SYMBOL };
	struct profile_line line = { .line = 12 };
	struct profile_sample sample = { .count = 5 };
	uint32_t stack[2], lines;

	REQUIRE_OK(profile_add_location(p, &kernel, &stack[0]));
	REQUIRE_OK(profile_add_location(p, &user, &stack[1]));
	REQUIRE_OK(profile_add_stack(p, stack, 2, &sample.stack));
	REQUIRE_OK(profile_add_sample(p, &sample));
	CHECK_STR(FOLDED(p, 0), "[unknown];[unknown]_[k] 5\n");
	REQUIRE_OK(profile_add_function(p, "a::f", "_ZN1a1fEv", "/src/a.cc", &line.function));
	REQUIRE_OK(profile_add_lines(p, &line, 1, &lines));
	profile_name_location(p, stack[1], lines, CAUSE_NONE);
	CHECK_STR(FOLDED(p, .user_only = true, .lines = true, .focus = "f$"), "a::f (a.cc:12) 5\n");
	CHECK_STR(FOLDED(p, .user_only = true, .no_demangle = true), "_ZN1a1fEv 5\n");
	unnamed_recount(p);
	unnamed_recount(p);
	CHECK_EQ(p->health.frames, 10);
	CHECK_EQ(p->health.named_frames, 5);
	CHECK_EQ(p->health.causes[CAUSE_KERNEL_NO_SYMBOL], 5);
}

TEST(waits_are_summed_before_they_are_rounded)
{
	struct profile *p auto_profile = made_cpu(2500000); /* 400 ns each */
	struct view *view with_cleanup(view_freep) = NULL;

	p->meta.sources[0].measure = MEASURE_WEIGHT_US;
	for (int tid = 0; tid < 10; tid++)
		made_add(p, unit_format("tid=%d,state=%s", tid, tid < 5 ? "blocked" : "running"),
			 "main", 1);
	REQUIRE_OK(view_new(p, &(struct view_options){ 0 }, &view, NULL));
	CHECK_STR(view->unit, "microseconds");
	CHECK_EQ(view->total, 4);
	CHECK_EQ(view->stacks.items[0].waiting, 2);
}

TEST(a_copy_says_all_that_its_original_does)
{
	for (int round = 0; round < 30; round++) {
		struct profile *from auto_profile = made_at_random();
		struct profile *into auto_profile = profile_new();

		REQUIRE_OK(profile_merge(into, from, NULL));
		CHECK_STR(made_describe(into), made_describe(from));
		REQUIRE_OK(profile_merge(into, from, NULL));
		CHECK_EQ(into->samples.len, from->samples.len);
		CHECK_EQ(into->total_weight, 2 * from->total_weight);
		CHECK_EQ(into->health.lost, 2 * from->health.lost);
		CHECK_EQ(into->health.peak_rss_bytes, from->health.peak_rss_bytes);
	}
}

TEST(different_rates_merge_by_time)
{
	struct profile *slow auto_profile = made_cpu(100), *fast auto_profile = made_cpu(1000);

	made_add(slow, "", "a", 1);
	made_add(fast, "", "b", 1);
	slow->meta.start_ns = 50;
	slow->meta.duration_ns = 10;
	fast->meta.start_ns = 20;
	REQUIRE_OK(profile_add_string(slow, "one", &slow->meta.host));
	REQUIRE_OK(profile_merge(slow, fast, NULL));
	CHECK_STR(FOLDED(slow, 0), "a 10000\nb 1000\n");
	CHECK_EQ(slow->meta.start_ns, 20);
	CHECK_EQ(slow->meta.duration_ns, 40);
	CHECK_EQ(slow->meta.host, 0);
}

TEST(counts_merge_with_counts_and_other_units_are_refused)
{
	struct profile *cpu auto_profile = two_threads(), *waits auto_profile = made_cpu(100);
	struct profile *text auto_profile = made_from_text("db;write_[k] 0.5");
	struct profile *huge auto_profile = made_from_text("a 4000000000000000000");
	struct error err = { 0 };

	REQUIRE_OK(profile_add_string(waits, "off_cpu", &waits->meta.sources[0].type));
	waits->meta.sources[0].measure = MEASURE_WEIGHT_US;
	CHECK_ERR(profile_merge(cpu, waits, &err), -EINVAL);
	CHECK_CONTAINS(err.text, "cpu in samples, and off_cpu in microseconds");
	CHECK_ERR(profile_merge(waits, text, NULL), -EINVAL);
	REQUIRE_OK(profile_merge_with(cpu, text, &(struct merge_options){ .root_is_process = true },
				      NULL));
	CHECK_STR(FOLDED(cpu, .kernel_only = true), "db 2\ndb;write_[k] 3.5\n");
	CHECK(!profile_has_weights(cpu));
	CHECK_ERR(profile_merge(cpu, huge, NULL), -EOVERFLOW);
}

static int drop_tid(void *ctx UNUSED, label_vec *labels)
{
	labels_remove(labels, LABEL_TID);
	return 0;
}

TEST(a_merge_chooses_by_label_and_copies_only_what_it_needs)
{
	struct profile *from auto_profile = two_threads();
	struct profile *into auto_profile = profile_new(), *slice auto_profile = profile_new();
	const struct label only[] = { { "zone", "a" }, { "pid", "7" }, { "zone", "b" } };
	const struct label add = { "process", "new" };
	struct merge_options options = {
		.only = only, .only_count = 3, .relabel = drop_tid, .add = &add, .add_count = 1
	};

	REQUIRE_OK(profile_merge_with(into, from, &options, NULL));
	CHECK_STR(FOLDED(into, .threads = true), "new;io;main;put_[i];write_[k] 3\n");
	CHECK_EQ(into->functions.len, 3);
	options = (struct merge_options){ .first_sample = 1, .sample_count = 5 };
	REQUIRE_OK(profile_merge_with(slice, from, &options, NULL));
	CHECK_STR(FOLDED(slice, 0), "db;[truncated];run_[j] 2\n");
}

TEST(a_selection_shows_what_the_view_would)
{
	for (int round = 0; round < 40; round++) {
		struct profile *all auto_profile = made_at_random(), *part auto_profile = NULL;
		struct view_options view = {
			.user_only = round % 3 == 1,
			.kernel_only = round % 3 == 2,
			.no_inline = round & 1,
			.focus = round & 2 ? "a" : NULL,
			.ignore = round & 4 ? "<" : NULL,
		};

		REQUIRE_OK(profile_select(all, &view, &part, NULL));
		CHECK_STR(FOLDED(part, 0), made_write(all, "folded", &view));
	}
}

TEST(selecting_survives_each_failed_allocation)
{
	struct profile *from auto_profile = two_threads();

	FOR_EACH_ALLOC_FAILURE {
		struct profile *part auto_profile = NULL;
		int ret =
			profile_select(from, &(struct view_options){ .focus = "db" }, &part, NULL);

		CHECK_ERR(ret, unit_alloc_failed() ? -ENOMEM : 0);
	}
}
