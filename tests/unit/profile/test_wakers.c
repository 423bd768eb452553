#include "base/clock.h"
#include "format/pprof/pprof.h"
#include "profile/frames/parked.h"
#include "profile/frames/wakers.h"
#include "profile/made.h"
#include "profile/range.h"
#include "profile/view/moments.h"
#include "profile/view/wait_calls.h"
#include "unit.h"

#define WAITER "process=app,tid=1"

/* Thread 2 ends a wait at 4 s, and thread 3 one at 6 s. */
static struct profile *two_wakers(void)
{
	struct profile *profile = made_wall();

	made_add_wait(profile, WAITER, "main;get;futex_wait_[k];[woken by db];main;slow", 1000,
		      3000, 2);
	made_add_wait(profile, WAITER, "main;get;futex_wait_[k];[woken by db];main;quick", 5000,
		      1000, 3);
	return profile;
}

/* "TID@MILLISECONDS " for the end of each event. */
static const char *wakes_of(const struct profile *profile)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct moments moments with_cleanup(moments_free) = { 0 };
	const char *text = "";

	REQUIRE_OK(view_new(profile, &(struct view_options){ 0 }, &view, NULL));
	REQUIRE_OK(moments_init(&moments, view));
	vec_for_each(moment, &moments.list) {
		const struct view_stack *stack = &view->stacks.items[moment->stack];

		CHECK(view_frame_is_waker(&view->frames.items[stack->frames[4]]));
		text = unit_format(
			"%s%u@%u ", text, moment->waker_tid,
			(unsigned int)((moment->time_ns + moment->duration_ns) / NS_PER_MS));
	}
	return text;
}

TEST(a_recording_keeps_who_woke_each_wait_and_when)
{
	struct profile *profile auto_profile = two_wakers(), *again auto_profile = NULL;
	struct buf data auto_buf = { 0 };

	REQUIRE_OK(pprof_encode(profile, &(struct pprof_options){ 0 }, &data, NULL));
	REQUIRE_OK(made_read(data.data, data.len, "in", &again, NULL));
	CHECK_STR(wakes_of(again), "2@4000 3@6000 ");
}

TEST(a_wait_that_a_range_cuts_short_has_no_waking_thread)
{
	struct profile *profile auto_profile = two_wakers();
	const uint64_t start_ns = profile->meta.start_ns;

	REQUIRE_OK(range_select(&profile,
				(struct time_range){ start_ns + 2000 * NS_PER_MS,
						     start_ns + 5500 * NS_PER_MS, false },
				NULL));
	CHECK_STR(wakes_of(profile), "2@2000 0@3500 ");
}

#define GET "main;get;futex_wait_[k];"

static struct profile *all_kinds_of_wakers(void)
{
	struct profile *profile = made_wall();

	made_add_wait(profile, WAITER,
		      GET "[woken by db];main;commit;ReleaseAll;unlock;try_to_wake_up_[k]", 0, 50,
		      2);
	made_add_wait(
		profile, WAITER,
		GET
		"[woken by "
		"interrupt];irq_[k];timers_[k];__wake_up_[k];poll_callback_[k];try_to_wake_up_[k]",
		100, 30, 0);
	made_add_wait(profile, WAITER, GET FRAME_NAME_WAKER_UNKNOWN, 200, 5, 0);
	made_add_wait(profile, WAITER, GET FRAME_NAME_NOT_WOKEN, 300, 15, 0);
	return profile;
}

TEST(the_blame_goes_to_the_caller_of_the_waking_call_and_self_stays_with_the_wait)
{
	struct profile *profile auto_profile = all_kinds_of_wakers();
	struct view *view with_cleanup(view_freep) = NULL;
	struct functions functions with_cleanup(functions_free) = { 0 };
	u32_vec levels auto_vec = { 0 };
	const char *blamed = "";

	REQUIRE_OK(view_new(profile, &(struct view_options){ 0 }, &view, NULL));
	REQUIRE_OK(functions_init(&functions, view));
	REQUIRE_OK(wait_calls_find_blame(&functions, &levels));
	for (size_t i = 0; i < levels.len; i++)
		blamed = unit_format(
			"%s%s,", blamed,
			view->frames.items[view->stacks.items[i].frames[levels.items[i]]].name);
	CHECK_STR(blamed, "[not woken yet],commit,timers,[woken by unknown],");
	CHECK_STR(functions.list.items[functions.hottest.items[0]].frame->name, "futex_wait");
	CHECK_EQ(functions.list.items[functions.hottest.items[0]].self.value, view->total);
}

TEST(a_runtime_that_parks_tasks_is_found_in_the_target_and_not_in_its_wakers)
{
	struct profile *profile auto_profile = made_wall(), *cpu auto_profile = made_cpu(99);
	const char *kinds[PARKED_KINDS_MAX];

	made_add(cpu, WAITER, "runtime.mstart;main.work", 1);
	CHECK_EQ(parked_find(cpu, kinds), 0);
	made_add_wait(profile, WAITER, GET "[woken by client];runtime.mstart;main.send", 0, 1, 2);
	CHECK_EQ(parked_find(profile, kinds), 0);
	made_add_wait(profile, WAITER, "runtime.mstart;runtime.futex", 0, 1, 0);
	REQUIRE_EQ(parked_find(profile, kinds), 1);
	CHECK_STR(kinds[0], "parked goroutines");
}

TEST(the_table_blames_the_holder_of_a_guard_and_leaves_out_waits_that_still_last)
{
	struct profile *profile auto_profile = made_wall();

	made_add_wait(profile, WAITER,
		      GET "[woken by db];flush;std::lock_guard<std::mutex>::~lock_guard;unlock", 0,
		      60, 2);
	made_add_wait(profile, WAITER,
		      GET "[woken by db];trim;core::ptr::drop_in_place<Guard>;wake", 100, 30, 2);
	made_add_wait(profile, WAITER, GET FRAME_NAME_NOT_WOKEN, 200, 10, 0);
	CHECK_STR(
		strstr(made_write(profile, "table", NULL), "Who"),
		"Who made them wait (10.0% was not woken yet):\n"
		" TOTAL%     TOTAL  WAITED IN  WOKEN BY  WITH                                     "
		" IN\n"
		" 60.00%  60.00 ms  get        db        std::lock_guard<std::mutex>::~lock_guard "
		" flush\n"
		" 30.00%  30.00 ms  get        db        core::ptr::drop_in_place<Guard>          "
		" trim\n");
}

static const char *screen_of(const struct profile *profile, unsigned int rows)
{
	const struct write_options options = { .columns = 80, .rows = rows, .fills_screen = true };
	auto_free char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	REQUIRE(out);
	CHECK_OK(format_by_name("table")->write(profile, &options, out, NULL));
	fclose(out);
	return unit_format("%s", text);
}

static size_t count_in(const char *text, const char *part)
{
	size_t count = 0;

	for (; (text = strstr(text, part)); text++)
		count++;
	return count;
}

TEST(a_screen_of_waits_is_no_longer_than_one_of_functions_and_goes_to_the_waits)
{
	struct profile *profile auto_profile = made_wall();
	const char *screen;

	for (int i = 0; i < 40; i++) {
		made_add_wait(profile, WAITER, unit_format("main;idle%d;futex_wait_[k]", i), 0,
			      9000, 0);
		made_add(profile, WAITER, unit_format("main;busy%d", i), 1);
	}
	screen = screen_of(profile, 30);
	CHECK_EQ(count_in(screen, "\n"), 30 + 3); /* the total, a heading and "and N more" */
	CHECK_EQ(count_in(screen, "busy"), 3);
	CHECK_EQ(count_in(screen, "idle"), 22);
}

TEST(a_ruby_block_is_not_taken_for_a_blocking_call)
{
	struct profile *profile auto_profile = made_wall();

	made_add_wait(profile, WAITER, "main;block in serve;IO#wait_readable;do_poll_[k]", 0, 9, 0);
	CHECK(strstr(screen_of(profile, 12), "IO#wait_readable  block in serve < main\n"));
}
