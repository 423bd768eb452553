/* Subscribers, cuts and naming. */
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>

#include "recorder/rig.h"

#define OTHER (RIG_PID + 1)

static void add_samples(struct rig *rig, unsigned int count)
{
	while (count--)
		made_sample_here(&rig->tape, RIG_PID);
	made_pause(&rig->tape, NS_PER_SEC);
}

static uint64_t take_count(struct rig *rig, struct subscription *subscription)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;

	REQUIRE_OK(recorder_take(rig->recorder, subscription, &profile, NULL));
	CHECK_EQ(profile->health.taken, profile->health.samples);
	return (uint64_t)rig_sum(profile, "main").count;
}

TEST(each_subscriber_gets_every_sample_of_its_own_time_once)
{
	struct subscription *second;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	add_samples(&rig, 1);
	rig_play(&rig);
	REQUIRE_OK(recorder_subscribe(rig.recorder, &second, NULL));
	add_samples(&rig, 2);
	rig_play(&rig);
	CHECK_EQ(take_count(&rig, rig.subscription), 3);
	add_samples(&rig, 4);
	rig_play(&rig);
	CHECK_EQ(take_count(&rig, second), 6);
	add_samples(&rig, 8);
	rig_play(&rig);
	recorder_unsubscribe(rig.recorder, second);
	add_samples(&rig, 16);
	rig_play(&rig);
	CHECK_EQ(take_count(&rig, rig.subscription), 28);
}

TEST(profiles_follow_each_other_without_a_gap_until_the_date_is_set)
{
	uint64_t start_ns;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	start_ns = rig.tape.run.start_realtime_ns;
	made_pause(&rig.tape, 3 * NS_PER_SEC);
	rig_take(&rig);
	CHECK(rig.profile->meta.start_ns == start_ns &&
	      rig.profile->meta.duration_ns == 3 * NS_PER_SEC);

	replay_shift_realtime(rig.replay, -100 * (int64_t)NS_PER_SEC);
	made_pause(&rig.tape, 2 * NS_PER_SEC);
	rig_take(&rig);
	CHECK_EQ(rig.profile->meta.start_ns, start_ns + 3 * NS_PER_SEC);
	CHECK_EQ(rig.profile->meta.duration_ns, 2 * NS_PER_SEC);
	rig_take(&rig);
	CHECK_EQ(rig.profile->meta.start_ns, start_ns - 95 * NS_PER_SEC);
}

/* A debuginfod server on loopback that never answers. */
static int listen_in_silence(struct rig *rig)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(address);
	const char *url;

	REQUIRE(fd >= 0 && !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, 8) &&
		!getsockname(fd, (struct sockaddr *)&address, &size));
	url = unit_format("http://127.0.0.1:%u", ntohs(address.sin_port));
	setenv("DEBUGINFOD_URLS", url, 1);
	setenv("DEBUGINFOD_CACHE_PATH", unit_path("downloads"), 1);
	setenv("no_proxy", "127.0.0.1", 1);
	rig->options.resolver.sources.debuginfod_urls = url;
	return fd;
}

struct slow_take {
	struct rig *rig;
	atomic_bool is_over;
	int ret;
};

static void *take_slowly(void *ctx)
{
	struct slow_take *take = ctx;
	struct rig *rig = take->rig;

	take->ret = recorder_take(rig->recorder, rig->subscription, &rig->profile, NULL);
	take->is_over = true;
	return NULL;
}

static void add_kernel_thread_samples(struct rig *rig, unsigned int count)
{
	while (count--)
		made_sample(&rig->tape, OTHER + 1, 0)->flags = SAMPLE_NO_USER_STACK;
	rig_play(rig);
}

TEST(a_stalled_download_holds_up_nobody_but_its_own_taker)
{
	struct profile *other with_cleanup(profile_freep) = NULL;
	struct recorder_progress progress;
	struct rig rig auto_rig;
	struct slow_take take = { .rig = &rig };
	struct subscription *second;
	int listener, connection;
	pthread_t thread;

	rig_open(&rig, CAPTURE_CPU);
	listener = listen_in_silence(&rig);
	made_program(&rig.tape, OTHER, "/usr/bin/env"); /* it is stripped, and has a build ID */
	made_sample(&rig.tape, OTHER, MADE_CODE + 0x3000);
	rig_play(&rig);
	REQUIRE(!pthread_create(&thread, NULL, take_slowly, &take));
	CHECK_EQ(poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, 60000), 1);
	connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	CHECK_OK(recorder_subscribe(rig.recorder, &second, NULL));
	add_kernel_thread_samples(&rig, 5);
	recorder_get_progress(rig.recorder, &progress);
	CHECK_EQ(progress.samples, 6);
	CHECK_OK(recorder_tend(rig.recorder, NULL));
	CHECK_OK(recorder_take(rig.recorder, second, &other, NULL));
	CHECK_EQ(other->health.samples, 5);
	recorder_unsubscribe(rig.recorder, second);
	CHECK(!take.is_over);

	close(listener);
	close(connection);
	pthread_join(thread, NULL);
	unsetenv("DEBUGINFOD_URLS");
	REQUIRE_OK(take.ret);
	CHECK_EQ(rig.profile->health.samples, 1);
	CHECK_EQ(rig_take(&rig)->samples, 5);
}

/* Brief processes, each with a program of its own. */
static void add_brief_programs(struct rig *rig, uint32_t first, uint32_t count)
{
	for (uint32_t pid = OTHER + first; pid < OTHER + first + count; pid++) {
		made_program(&rig->tape, pid,
			     unit_write_text(unit_format("brief%u", pid), "\177ELF"));
		made_sample(&rig->tape, pid, MADE_CODE);
		made_side(&rig->tape, SIDE_EXIT, pid, "");
	}
	made_pause(&rig->tape, NS_PER_SEC);
	rig_play(rig);
}

TEST(files_of_ended_processes_are_named_early_and_closed_for_every_subscriber)
{
	struct profile *other with_cleanup(profile_freep) = NULL;
	struct subscription *second;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	rig_start(&rig);
	REQUIRE_OK(recorder_subscribe(rig.recorder, &second, NULL));
	add_brief_programs(&rig, 0, 150);
	REQUIRE_EQ(rig_count_open("/brief"), 150);
	CHECK_OK(recorder_tend(rig.recorder, NULL));
	made_pause(&rig.tape, 60 * NS_PER_SEC);
	add_brief_programs(&rig, 150, 1);
	CHECK_EQ(rig_count_open("/brief"), 1);

	CHECK_EQ(rig_take(&rig)->samples, 151);
	CHECK_EQ(rig.profile->mappings.len, 151);
	CHECK_EQ(rig.profile->meta.duration_ns, rig.tape.now_ns - rig.tape.run.start_ns);
	REQUIRE_OK(recorder_take(rig.recorder, second, &other, NULL));
	CHECK_EQ(other->total_count, 151);
}

TEST(whichever_allocation_of_a_take_fails_no_sample_goes_missing)
{
	unsigned int left_unnamed = 0, put_off = 0;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_program(&rig.tape, OTHER, "/usr/bin/env");
	for (unsigned long nth = 1, has_failed = true; has_failed; nth++) {
		struct profile *profile with_cleanup(profile_freep) = NULL;
		int ret;

		made_sample(&rig.tape, OTHER, MADE_CODE + 0x3000);
		rig_play(&rig);
		unit_fail_alloc(nth);
		ret = recorder_take(rig.recorder, rig.subscription, &profile, NULL);
		has_failed = unit_alloc_failed();
		unit_fail_alloc(0);
		if (ret) {
			put_off++;
			REQUIRE_OK(recorder_take(rig.recorder, rig.subscription, &profile, NULL));
		}
		CHECK(profile->total_count == 1 && profile->health.taken == 1);
		left_unnamed += profile->health.causes[CAUSE_NAMING_OUT_OF_MEMORY] != 0;
	}
	CHECK(left_unnamed && put_off);
}

TEST(samples_that_cannot_be_merged_with_those_named_early_count_as_out_of_memory)
{
	unsigned int lossy = 0;

	for (unsigned long nth = 1, has_failed = true; has_failed && !lossy; nth += 5) {
		struct rig rig auto_rig;
		const struct health *health;
		int ret;

		rig_open(&rig, CAPTURE_CPU);
		add_brief_programs(&rig, 0, 129);
		REQUIRE_OK(recorder_tend(rig.recorder, NULL));
		for (uint32_t tid = 1; tid <= 500; tid++)
			made_sample(&rig.tape, 0, 0)->tid = tid;
		rig_play(&rig);
		unit_fail_alloc(nth);
		ret = recorder_take(rig.recorder, rig.subscription, &rig.profile, NULL);
		has_failed = unit_alloc_failed();
		unit_fail_alloc(0);
		health = ret ? rig_take(&rig) : &rig.profile->health;
		CHECK_EQ(rig.profile->total_count, health->samples);
		CHECK_EQ(health->samples + health->causes[CAUSE_OUT_OF_MEMORY], 629);
		lossy += health->lost != 0;
	}
	CHECK(lossy);
}
