#include "base/clock.h"
#include "format/pprof/pprof.h"
#include "profile/made.h"
#include "profile/moments.h"
#include "profile/range.h"
#include "profile/wakers.h"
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
