#include "capture/plan.h"
#include "unit.h"

static struct capture_plan plan_for(struct capture_options options, uint32_t cpus)
{
	struct capture_plan plan;

	REQUIRE_OK(capture_plan_make(&plan, &options, &(struct capture_setup){ .max_depth = 1024 },
				     cpus, cpus, NULL));
	return plan;
}

TEST(rings_grow_with_cpus_and_rate_and_split_past_sixteen_cpus)
{
	const struct settings agent =
		plan_for((struct capture_options){ .frequency_hz = 19 }, 2).settings;
	const struct settings small =
		plan_for((struct capture_options){ .frequency_hz = 999 }, 2).settings;
	const struct settings large =
		plan_for((struct capture_options){ .frequency_hz = 99 }, 256).settings;

	CHECK_EQ(small.ring_count, 1);
	CHECK_LT(agent.ring_bytes, small.ring_bytes);
	CHECK_GT(agent.ring_bytes, 4 * (sizeof(struct sample_record) + agent.tail_bytes));
	CHECK_EQ(large.ring_count, RINGS_MAX);
	CHECK_GE((uint64_t)large.ring_count * large.ring_bytes, 256 * 99 * KIB);
	CHECK_EQ(plan_for((struct capture_options){ .frequency_hz = 99 }, 17).settings.ring_count,
		 2);
}

TEST(only_software_events_are_counted_in_bpf)
{
	const struct capture_plan faults = plan_for(
		(struct capture_options){
			.mode = CAPTURE_NO_TIME, .event = "faults", .event_period = 100 },
		2);
	const struct capture_plan cycles = plan_for(
		(struct capture_options){
			.mode = CAPTURE_NO_TIME, .event = "cycles", .event_period = 1000000 },
		2);
	const struct capture_plan clock =
		plan_for((struct capture_options){ .frequency_hz = 100 }, 2);

	CHECK(faults.settings.count_in_bpf && faults.sources[SOURCE_EVENT].sampler.periods[0] == 1);
	CHECK(!cycles.settings.count_in_bpf &&
	      cycles.sources[SOURCE_EVENT].sampler.periods[0] == 1000000);
	CHECK(!clock.settings.count_in_bpf && clock.settings.clock_period_ns == 10000000);
}

TEST(a_clocks_two_timers_add_up_to_its_rate)
{
	const struct capture_plan plan =
		plan_for((struct capture_options){ .frequency_hz = 99 }, 2);
	const uint64_t *periods = plan.sources[SOURCE_CLOCK].sampler.periods;

	CHECK_NEAR(1e9 / (double)periods[0] + 1e9 / (double)periods[1], 99, 1e-4);
}

TEST(a_counter_with_a_short_period_interrupts_seldom_and_is_scaled)
{
	const struct capture_plan plan = plan_for((struct capture_options){ .mode = CAPTURE_NO_TIME,
									    .event = "cycles",
									    .event_period = 3 },
						  2);
	const uint64_t kernel_period = plan.sources[SOURCE_EVENT].sampler.periods[0];

	CHECK_GE(kernel_period, 500000);
	CHECK_EQ(plan.settings.event_period, 3);
	CHECK_EQ(plan.settings.event_period << plan.settings.event_thinning, kernel_period);
}

TEST(a_period_that_the_clock_cannot_keep_is_refused)
{
	struct error err = { "" };
	struct capture_plan plan;

	CHECK_ERR(capture_plan_make(&plan, &(struct capture_options){ .period = 100 },
				    &(struct capture_setup){ 0 }, 1, 1, &err),
		  -EINVAL);
	CHECK_CONTAINS(err.text, "nanoseconds");
}
