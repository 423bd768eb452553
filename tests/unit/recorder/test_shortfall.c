#include "base/clock.h"
#include "recorder/shortfall.h"
#include "unit.h"

static const struct capture_plan at_1000_hz = { .settings.clock_period_ns = NS_PER_MS };

static uint64_t missing(struct shortfall_span span)
{
	struct health health = { 0 };

	shortfall_count(&at_1000_hz, span, &health);
	return health.causes[CAUSE_SHORTFALL];
}

TEST(a_shortfall_is_counted_only_beyond_chance)
{
	CHECK_EQ(
		missing((struct shortfall_span){ .target_cpu_ns = 10 * NS_PER_SEC, .taken = 7000 }),
		3000);
	CHECK_EQ(
		missing((struct shortfall_span){ .target_cpu_ns = 10 * NS_PER_SEC, .taken = 9500 }),
		0);
	CHECK_EQ(missing((struct shortfall_span){ .target_cpu_ns = 10 * NS_PER_MS, .taken = 2 }),
		 0);
	CHECK_EQ(missing((struct shortfall_span){ .target_cpu_ns = NS_PER_SEC, .taken = 0 }), 1000);
}

TEST(throttling_thinning_and_walks_are_not_taken_for_dropped_samples)
{
	CHECK_EQ(missing((struct shortfall_span){ .target_cpu_ns = NS_PER_SEC, .taken = 700 }),
		 300);
	CHECK_EQ(missing((struct shortfall_span){
			 .target_cpu_ns = NS_PER_SEC, .taken = 700, .was_throttled = true }),
		 0);
	CHECK_EQ(missing((struct shortfall_span){
			 .target_cpu_ns = NS_PER_SEC, .taken = 700, .was_thinned = true }),
		 0);
	CHECK_EQ(missing((struct shortfall_span){
			 .target_cpu_ns = NS_PER_SEC, .taken = 700, .bpf_ns = 300 * NS_PER_MS }),
		 0);
}

TEST(the_whole_hosts_shortfall_has_a_cause_of_its_own)
{
	struct capture_plan plan = at_1000_hz;
	struct health health = { 0 };

	plan.settings.all = true;
	shortfall_count(&plan, (struct shortfall_span){ .target_cpu_ns = NS_PER_SEC }, &health);
	CHECK_EQ(health.causes[CAUSE_HOST_SHORTFALL], 1000);
	CHECK_EQ(health.causes[CAUSE_SHORTFALL], 0);
}
