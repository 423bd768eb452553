/* The code that BPF runs, on a simulated CPU. */
#include "base/clock.h"
#include "base/macros.h"
#include "capture/perf/counter_limits.h"
#include "unit.h"
#include "walk/budget.h"

BUDGET_INLINE __u32 budget_random(void)
{
	return (__u32)unit_random_below(1ULL << 32);
}

struct cpu {
	struct budget budget;
	struct budget_limits limits;
	uint64_t now_ns;
	uint64_t events[2], counted[2]; /* of two stacks: the truth, and the scaled samples */
	uint64_t walks;
	uint64_t second, second_walk_ns, busiest_second_ns;
};

/* An event of one of the stacks, after `gap_ns` of the target's own work. Returns its cost. */
static uint64_t happen(struct cpu *cpu, uint64_t gap_ns, int stack, uint64_t walk_ns)
{
	struct budget_stream *stream = &cpu->budget.streams[SOURCE_EVENT];
	int thinning;

	cpu->now_ns += gap_ns;
	cpu->events[stack]++;
	thinning = budget_admit_at_once(&cpu->budget, stream, cpu->limits, cpu->now_ns)
			   ? 0
			   : budget_admit(&cpu->budget, stream, cpu->limits, cpu->now_ns);
	if (thinning == BUDGET_SKIP)
		return 0;
	cpu->walks++;
	cpu->counted[stack] += 1ULL << thinning;
	budget_charge(&cpu->budget, stream, cpu->now_ns, walk_ns);
	if (cpu->now_ns / NS_PER_SEC != cpu->second)
		cpu->second_walk_ns = 0;
	cpu->second = cpu->now_ns / NS_PER_SEC;
	cpu->second_walk_ns += walk_ns;
	cpu->busiest_second_ns = MAX(cpu->busiest_second_ns, cpu->second_walk_ns);
	cpu->now_ns += walk_ns;
	return walk_ns;
}

static double counted_share(const struct cpu *cpu, int stack)
{
	return (double)cpu->counted[stack] / (double)cpu->events[stack];
}

TEST(ordinary_samples_are_never_thinned)
{
	struct cpu cpu = { .limits.interval_ns = 100 * NS_PER_US };

	for (int i = 0; i < 100000; i++)
		happen(&cpu, 100 * NS_PER_US, 0, 5 * NS_PER_US);
	CHECK_EQ(cpu.walks, 100000);
}

TEST(one_stalled_walk_thins_nothing_but_slow_ones_are_bounded)
{
	struct cpu cpu = { .limits.interval_ns = NS_PER_MS };

	for (int i = 0; i < 1000; i++)
		happen(&cpu, NS_PER_MS, 0, i == 10 ? 60 * NS_PER_SEC : 2 * NS_PER_US);
	CHECK_EQ(cpu.walks, 1000);
	for (int i = 0; i < 100000; i++)
		happen(&cpu, NS_PER_MS, 1, 50 * NS_PER_MS);
	CHECK_LT((cpu.walks - 1000) * 50 * NS_PER_MS, 100000 * NS_PER_MS / 10);
}

TEST(a_costly_and_a_cheap_stack_keep_their_shares_however_fast_they_alternate)
{
	for (uint64_t phase = 1; phase <= 4096; phase *= 4) {
		struct cpu cpu = { .limits.interval_ns = NS_PER_MS };

		for (uint64_t i = 0; i < 1 << 20; i++) {
			const int is_deep = (int)(i / phase % 2);

			happen(&cpu, NS_PER_MS, is_deep, is_deep ? 3 * NS_PER_MS : 2 * NS_PER_US);
		}
		CHECK_NEAR(counted_share(&cpu, 0), 1, 0.03);
		CHECK_NEAR(counted_share(&cpu, 1), 1, 0.03);
		CHECK_NEAR(counted_share(&cpu, 0) + counted_share(&cpu, 1), 2, 0.002);
		CHECK_LT(cpu.busiest_second_ns, NS_PER_SEC / 10);
	}
}

TEST(no_second_is_a_tenth_walking_whatever_the_rate_and_the_cost_leap_to)
{
	struct cpu cpu = { 0 };

	for (int spell = 0; spell < 400; spell++) {
		const uint64_t gap_ns = 500ULL << unit_random_below(18);
		const uint64_t walk_ns = 500ULL << unit_random_below(12);
		const uint64_t end_ns = cpu.now_ns + unit_random_below(NS_PER_SEC / 2);

		while (cpu.now_ns < end_ns)
			happen(&cpu, 1 + unit_random_below(2 * gap_ns), 0, walk_ns);
	}
	CHECK_LT(cpu.busiest_second_ns, NS_PER_SEC / 10);
	CHECK_GT(cpu.busiest_second_ns, NS_PER_SEC / 20);
	CHECK_NEAR(counted_share(&cpu, 0), 1, 0.03);
}

TEST(rare_events_after_a_storm_are_all_walked_again)
{
	struct cpu cpu = { 0 };

	for (int i = 0; i < 1000000; i++)
		happen(&cpu, NS_PER_US, 0, NS_PER_MS);
	cpu.now_ns += NS_PER_SEC / 2;
	cpu.walks = 0;
	for (int i = 0; i < 100; i++)
		happen(&cpu, 100 * NS_PER_MS, 1, NS_PER_MS);
	CHECK_EQ(cpu.walks, 100);
	CHECK_EQ(cpu.counted[1], 100);
}

/* The highest mean over 128 interrupts, reckoned as the kernel does, that kprof's walks cause. */
static uint64_t highest_mean_ns(struct cpu *cpu, uint64_t gap_ns, uint64_t walk_ns_max)
{
	uint64_t sum_ns = 0, highest_ns = 0;

	for (uint64_t i = 0; i < 500000; i++) {
		const int is_deep = i / 1000 % 2 || !unit_random_below(8);

		sum_ns -= sum_ns / 128;
		sum_ns += happen(cpu, gap_ns, is_deep, is_deep ? walk_ns_max : 400);
		highest_ns = MAX(highest_ns, sum_ns / 128);
	}
	return highest_ns;
}

TEST(a_counters_interrupts_stay_under_half_of_what_the_kernel_allows)
{
	const uint64_t allowed_ns = 2500; /* by the kernel's defaults */
	const uint64_t walk_ns = counter_walk_ns_max(allowed_ns);

	CHECK_GT(highest_mean_ns(&(struct cpu){ 0 }, 10 * NS_PER_MS, walk_ns), allowed_ns);
	for (uint64_t gap_ns = 10 * NS_PER_US; gap_ns <= NS_PER_SEC; gap_ns *= 10) {
		struct cpu cpu = { .limits.mean_ns_max = counter_mean_ns_max(allowed_ns) };

		CHECK_LE(highest_mean_ns(&cpu, gap_ns, walk_ns), allowed_ns / 2);
		CHECK_NEAR(counted_share(&cpu, 0), 1, 0.05);
		CHECK_NEAR(counted_share(&cpu, 1), 1, 0.05);
	}
}
