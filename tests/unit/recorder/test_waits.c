#include "recorder/count/waits.h"
#include "unit.h"

#define TID 7

/* A stack is told by its sample's cgroup ID. */
struct totals {
	int64_t time_ns[3][3], count;
};

static void add(void *ctx, const struct walk *walk, struct walk_share share)
{
	struct totals *totals = ctx;

	totals->time_ns[walk->sample->cgroup_id][share.state] += share.weight;
	totals->count += share.count;
}

/* `stack_ns` is 0 for a wait that was not walked. */
static void report(struct waits *waits, uint64_t stack_ns, uint32_t one_in, uint32_t site,
		   struct wait_time time)
{
	waits_add_time(waits, &(struct wait_time_record){ .tid = TID,
							  .time = time,
							  .stack_ns = stack_ns,
							  .one_in = one_in,
							  .site = site });
}

static int walk(struct waits *waits, uint64_t time_ns, uint64_t stack)
{
	const struct sample_record sample = { .header.time_ns = time_ns,
					      .tid = TID,
					      .cgroup_id = stack };

	return waits_add_stack(waits, &(struct walk){ .sample = &sample });
}

TEST(random_share_of_waits_gives_each_stack_its_time_and_the_exact_total)
{
	struct waits waits with_cleanup(waits_free);
	struct totals totals = { 0 };
	int64_t truth[2] = { 0 };

	waits_init(&waits, add, &totals);
	for (uint64_t time_ns = 1; time_ns < 200000; time_ns++) {
		/* The rare long waits are picked less often as the run goes on. */
		const uint64_t is_long = !unit_random_below(5);
		const uint64_t length_ns = 1 + unit_random_below(is_long ? 20000 : 1000);
		const uint32_t one_in = time_ns < 100000 ? 4 : 16;
		const bool picked = !unit_random_below(one_in);

		truth[is_long] += (int64_t)length_ns;
		if (picked)
			REQUIRE_OK(walk(&waits, time_ns, is_long));
		report(&waits, picked ? time_ns : 0, one_in, 0, (struct wait_time){ length_ns, 0 });
	}
	waits_settle(&waits);
	CHECK_EQ(totals.time_ns[0][THREAD_BLOCKED] + totals.time_ns[1][THREAD_BLOCKED],
		 truth[0] + truth[1]);
	CHECK_NEAR((double)totals.time_ns[0][THREAD_BLOCKED] / truth[0], 1, 0.1);
	CHECK_EQ(waits.stackless, 0);
}

TEST(a_long_wait_is_one_sample_however_often_it_is_reported)
{
	struct waits waits with_cleanup(waits_free);
	struct totals totals = { 0 };

	waits_init(&waits, add, &totals);
	REQUIRE_OK(walk(&waits, 5, 2));
	report(&waits, 5, 1, 0, (struct wait_time){ 100, 0 });
	waits_settle(&waits);
	report(&waits, 5, 1, 0, (struct wait_time){ 50, 7 });
	CHECK_EQ(totals.count, 1);
	CHECK_EQ(totals.time_ns[2][THREAD_BLOCKED], 150);
	CHECK_EQ(totals.time_ns[2][THREAD_RUNNABLE], 7);
}

TEST(a_late_sample_of_an_earlier_wait_does_not_displace_the_current_one)
{
	struct waits waits with_cleanup(waits_free);
	struct totals totals = { 0 };

	waits_init(&waits, add, &totals);
	REQUIRE_OK(walk(&waits, 9, 2));
	REQUIRE_OK(walk(&waits, 5, 1));
	report(&waits, 9, 1, 0, (struct wait_time){ 100, 0 });
	CHECK_EQ(totals.time_ns[2][THREAD_BLOCKED], 100);
}

TEST(time_never_goes_to_a_stack_of_another_site)
{
	struct waits waits with_cleanup(waits_free);
	struct totals totals = { 0 };

	waits_init(&waits, add, &totals);
	REQUIRE_OK(walk(&waits, 5, 1));
	report(&waits, 5, 1, 3, (struct wait_time){ 10, 0 });
	report(&waits, 0, 0, 3, (struct wait_time){ 20, 0 });
	report(&waits, 6, 1, 4, (struct wait_time){ 400, 0 });
	waits_end_thread(&waits, &(struct thread_end_record){ .tid = TID });
	CHECK_EQ(totals.time_ns[1][THREAD_BLOCKED], 30);
	CHECK_EQ(waits.stackless, 1);
	CHECK_EQ(waits.threads.len, 0);
}
