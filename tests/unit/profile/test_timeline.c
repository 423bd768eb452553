#include "base/clock.h"
#include "profile/made.h"
#include "profile/merge.h"
#include "profile/range.h"
#include "profile/view/moments.h"
#include "unit.h"

#define START_NS (1700000000 * NS_PER_SEC)
#define PERIOD_NS NS_PER_MS

/* Three samples without events yet: "calm" and "spike" in two threads, and a wait in a third. */
static struct profile *three_threads(uint32_t limit)
{
	struct profile *profile = made_cpu(1000);

	made_add(profile, "tid=1", "main;calm", 1);
	made_add(profile, "tid=2", "main;spike", 1);
	made_add(profile, "tid=3,state=blocked", "main;sleep", 1);
	vec_for_each(sample, &profile->samples)
		sample->count = sample->weight = 0;
	profile->total_count = profile->total_weight = 0;
	profile->meta.start_ns = START_NS;
	profile->meta.duration_ns = 100 * NS_PER_SEC;
	profile->meta.sources[0].measure = MEASURE_WEIGHT_US;
	profile->timeline = (struct timeline){ .is_kept = true, .limit = limit };
	return profile;
}

static void happen(struct profile *profile, uint32_t index, uint64_t at_ms, uint64_t duration_ns)
{
	struct profile_sample more = profile->samples.items[index];

	more.count = 1;
	more.weight = (int64_t)(duration_ns ?: PERIOD_NS);
	REQUIRE_OK(profile_add_sample(profile, &more));
	REQUIRE_OK(timeline_add(profile,
				(struct timeline_event){ START_NS + at_ms * NS_PER_MS, more.weight,
							 duration_ns, 1, index, 1, 0 }));
}

/* "calm" runs throughout, "spike" from 40 to 50 s, and the wait lasts from 45 to 65 s. */
static struct profile *run_of_100_s(uint32_t limit)
{
	struct profile *profile = three_threads(limit);

	happen(profile, 2, 45000, 20 * NS_PER_SEC);
	for (uint64_t ms = 0; ms < 100000; ms++) {
		happen(profile, 0, ms, 0);
		if (ms >= 40000 && ms < 50000)
			happen(profile, 1, ms, 0);
	}
	return profile;
}

static struct profile *part_of(const struct profile *whole, uint64_t from_s, uint64_t to_s,
			       bool is_excluded)
{
	const struct time_range range = { START_NS + from_s * NS_PER_SEC,
					  START_NS + to_s * NS_PER_SEC, is_excluded };
	struct profile *part = profile_new();

	REQUIRE_OK(profile_merge(part, whole, NULL));
	REQUIRE_OK(range_select(&part, range, NULL));
	return part;
}

TEST(a_range_and_the_rest_split_samples_and_waits_exactly)
{
	struct profile *whole auto_profile = run_of_100_s(0);
	struct profile *part auto_profile = part_of(whole, 48, 55, false);
	struct profile *rest auto_profile = part_of(whole, 48, 55, true);

	CHECK_STR(made_write(part, "folded", NULL),
		  "main;calm 7000000\nmain;sleep 7000000\nmain;spike 2000000\n");
	CHECK_STR(made_write(rest, "folded", NULL),
		  "main;calm 93000000\nmain;sleep 13000000\nmain;spike 8000000\n");
	CHECK_EQ(part->meta.start_ns, START_NS + 48 * NS_PER_SEC);
	CHECK_EQ(part->meta.duration_ns, 7 * NS_PER_SEC);
	CHECK_EQ(rest->health.sampling_ns, 93 * NS_PER_SEC);
}

TEST(a_full_timeline_thins_each_thread_evenly_and_keeps_long_waits_and_the_totals)
{
	struct profile *whole auto_profile = run_of_100_s(1000);

	CHECK(whole->timeline.is_thinned);
	CHECK(whole->timeline.events.len <= 1000 && whole->timeline.events.len > 400);
	CHECK_STR(made_write(whole, "folded", NULL),
		  "main;calm 100000000\nmain;sleep 20000000\nmain;spike 10000000\n");
	for (uint64_t from_s = 0; from_s < 100; from_s += 5) {
		struct profile *part auto_profile = part_of(whole, from_s, from_s + 5, false);
		const int64_t threads =
			1 + (from_s >= 40 && from_s < 50) + (from_s >= 45 && from_s < 65);

		CHECK(llabs(part->total_weight - threads * 5 * (int64_t)NS_PER_SEC) <=
		      300 * (int64_t)NS_PER_MS);
	}
}

TEST(a_sum_has_a_timeline_only_if_every_part_has)
{
	struct profile *timed auto_profile = three_threads(0), *plain auto_profile = made_cpu(1000);
	struct profile *sum auto_profile = profile_new();

	happen(timed, 0, 5, 0);
	made_add(plain, "", "main", 1);
	REQUIRE_OK(profile_merge(sum, timed, NULL));
	REQUIRE_OK(profile_merge(sum, timed, NULL));
	CHECK_EQ(sum->timeline.events.len, 2);
	REQUIRE_OK(profile_merge(sum, plain, NULL));
	REQUIRE_OK(profile_merge(sum, timed, NULL));
	CHECK(!sum->timeline.is_kept && !sum->timeline.events.len);
}

TEST(the_moments_of_a_stack_add_up_to_its_rounded_value)
{
	struct profile *profile auto_profile = three_threads(0);
	struct view *view with_cleanup(view_freep) = NULL;
	struct moments moments with_cleanup(moments_free) = { 0 };
	int64_t sum = 0;

	for (uint64_t ms = 1000; ms--;)
		happen(profile, 2, ms, 1400);
	happen(profile, 0, 7, 0);
	REQUIRE_OK(view_new(profile, &(struct view_options){ .ignore = "calm" }, &view, NULL));
	REQUIRE_OK(moments_init(&moments, view));
	REQUIRE_EQ(moments.list.len, 1000);
	for (size_t i = 0; i < moments.list.len; i++) {
		CHECK_EQ(moments.list.items[i].time_ns, i * NS_PER_MS);
		sum += moments.list.items[i].value;
	}
	CHECK_EQ(sum, 1400);
	CHECK_EQ(moments.lanes.items->tid, 3);
	CHECK_EQ(moments.list.items->state, MOMENT_BLOCKED);
}
