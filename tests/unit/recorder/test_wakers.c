/* How wakers are joined to waits, and stand for those that were not walked. */
#include "profile/frames/wakers.h"
#include "recorder/rig.h"

static void open_with_wakers(struct rig *rig)
{
	rig_open(rig, CAPTURE_OFF_CPU);
	rig->options.capture.wakers = true;
}

/* A wait of RIG_PID that a kernel thread of this name ends, after a walk of `walk_ns`. */
static struct wait_time_record *woken_by(struct rig *rig, const char *name, uint64_t blocked_ns,
					 uint64_t walk_ns)
{
	struct sample_record *wait = made_sample_here(&rig->tape, RIG_PID), *waker;
	struct wait_time_record *record;

	rig->tape.now_ns += blocked_ns - NS_PER_US;
	waker = made_sample(&rig->tape, 77, 0);
	waker->header.source = SOURCE_WAKERS;
	waker->flags = SAMPLE_NO_USER_STACK;
	waker->woken_tid = wait->tid;
	snprintf(waker->process_name, sizeof(waker->process_name), "%s", name);
	record = made_wait(&rig->tape, wait, walk_ns);
	record->time.blocked_ns = record->header.time_ns - wait->header.time_ns;
	record->waker_ns = waker->header.time_ns;
	return record;
}

static int64_t blame_of(const struct rig *rig, const char *name)
{
	return rig_sum(rig->profile, unit_format(FRAME_PREFIX_WAKER "%s]", name)).weight;
}

TEST(a_wait_gets_its_own_waker_and_never_an_earlier_one)
{
	struct rig rig auto_rig;

	open_with_wakers(&rig);
	woken_by(&rig, "first", 3000, 0);
	made_wait(&rig.tape, made_sample_here(&rig.tape, RIG_PID), 5000);
	made_wait(&rig.tape, made_sample_here(&rig.tape, RIG_PID), 7000)->is_still_blocked = true;
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_WAKER_UNKNOWN], 1);
	CHECK_EQ(blame_of(&rig, "first"), 3000);
	CHECK_EQ(blame_of(&rig, "unknown"), 5000);
	CHECK_EQ(rig_sum(rig.profile, FRAME_NAME_NOT_WOKEN).weight, 7000);
}

TEST(thinned_wakers_stand_for_skipped_ones_whatever_their_walks_cost)
{
	struct rig rig auto_rig;

	open_with_wakers(&rig);
	woken_by(&rig, "cheap", 10000, 0)->waker_thinning = 1;
	woken_by(&rig, "costly", 10000, 50000)->waker_thinning = 2;
	for (int i = 0; i < 4; i++)
		made_wait(&rig.tape, made_sample_here(&rig.tape, RIG_PID), 10000)->waker_thinning =
			WAKER_SKIPPED;
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_WAKER_UNKNOWN], 0);
	CHECK_EQ(blame_of(&rig, "cheap"), 2 * 10000);
	CHECK_EQ(blame_of(&rig, "costly"), 4 * 10000 + 50000);
}

TEST(time_that_no_waker_stands_for_keeps_its_stack_and_blames_nobody)
{
	struct rig rig auto_rig;

	open_with_wakers(&rig);
	woken_by(&rig, "first", 3000, 0);
	made_wait(&rig.tape, made_sample_here(&rig.tape, RIG_PID), 9000)->waker_thinning =
		WAKER_SKIPPED;
	rig_take(&rig);
	CHECK_EQ(blame_of(&rig, "unknown"), 9000);
	CHECK_EQ(rig_sum(rig.profile, "_start").weight, 12000);
}

static __attribute__((noinline)) void wait_elsewhere(struct rig *rig)
{
	struct wait_time_record *volatile record = woken_by(rig, "brief", 10000, 0);

	record->site = 1;
}

/* Ten brief waits, of which one is walked, and then a long one that is not. */
static int64_t blame_of_stall(bool has_two_callers)
{
	struct wait_time_record *record;
	struct rig rig auto_rig;

	open_with_wakers(&rig);
	if (has_two_callers)
		wait_elsewhere(&rig);
	record = woken_by(&rig, "brief", 10000, 0);
	record->site = 1;
	record->one_in = 10;
	record = woken_by(&rig, "stall", 5000000, 0);
	record->site = 1;
	record->stack_ns = 0;
	record->waker_thinning = WAKER_CERTAIN;
	rig_take(&rig);
	CHECK_EQ(rig_sum(rig.profile, "_start").weight, 5010000 + 10000 * has_two_callers);
	return blame_of(&rig, "stall");
}

TEST(a_long_wait_that_was_not_walked_is_joined_to_its_waker_only_if_its_site_has_one_caller)
{
	CHECK_EQ(blame_of_stall(false), 5000000);
	CHECK_EQ(blame_of_stall(true), 0);
}
