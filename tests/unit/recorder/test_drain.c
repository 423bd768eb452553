/* What the drain makes of the capture's stream: processes, and the losses before the worker. */
#include <poll.h>

#include "advice/advice.h"
#include "recorder/rig.h"

#define OTHER (RIG_PID + 1)

static const char *path_of_leaf(const struct profile *profile, size_t sample)
{
	size_t depth;
	const uint32_t *stack =
		profile_stack(profile, profile->samples.items[sample].stack, &depth);
	const uint32_t mapping = profile->locations.items[stack[0] - 1].mapping;

	return mapping ? profile_string(profile, profile->mappings.items[mapping - 1].path)
		       : "none";
}

TEST(a_sample_is_of_the_file_that_was_mapped_at_its_time)
{
	const char *first = unit_write_text("first", "\177ELF"),
		   *second = unit_write_text("second", "\177ELF");
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_program(&rig.tape, OTHER, first);
	made_sample(&rig.tape, OTHER, MADE_CODE);
	made_mmap(&rig.tape, OTHER, MADE_CODE, MADE_CODE_BYTES, second);
	made_sample(&rig.tape, OTHER, MADE_CODE);
	REQUIRE_EQ(rig_take(&rig)->samples, 2);
	CHECK_STR(path_of_leaf(rig.profile, 0), first);
	CHECK_STR(path_of_leaf(rig.profile, 1), second);
}

TEST(ring_full_is_counted_once_in_the_profile_of_its_time)
{
	struct recorder_progress progress;
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_sample_here(&rig.tape, RIG_PID);
	made_counters(&rig.tape, (struct counters){ .taken = 7, .ring_full = 7 });
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_RING_FULL], 7);
	CHECK(health->samples == 1 && health->lost == 7 && health->taken == 8);

	made_counters(&rig.tape, (struct counters){ .taken = 9, .ring_full = 9 });
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_RING_FULL], 2);
	recorder_get_progress(rig.recorder, &progress);
	CHECK(progress.samples == 1 && progress.lost == 9);
}

TEST(a_locked_ring_is_not_called_full)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_counters(&rig.tape, (struct counters){ .taken = 7, .ring_full = 7, .ring_locked = 5 });
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_RING_LOCKED], 5);
	CHECK_EQ(health->causes[CAUSE_RING_FULL], 2);
	CHECK_EQ(health->lost, 7);
}

TEST(samples_that_never_arrive_are_undelivered_but_late_ones_are_not)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_counters(&rig.tape, (struct counters){ .taken = 5 });
	CHECK_EQ(rig_take(&rig)->lost, 0);

	made_sample_here(&rig.tape, RIG_PID);
	made_counters(&rig.tape, (struct counters){ .taken = 4 });
	health = rig_take(&rig);
	CHECK(health->samples == 1 && health->lost == 4);
	CHECK_EQ(health->causes[CAUSE_UNDELIVERED], 4);

	made_counters(&rig.tape, (struct counters){ .taken = 7 });
	rig_play(&rig);
	recorder_stop(rig.recorder);
	CHECK_OK(recorder_tend(rig.recorder, NULL));
	profile_free(take_ptr(rig.profile));
	REQUIRE_OK(recorder_take(rig.recorder, rig.subscription, &rig.profile, NULL));
	CHECK_EQ(rig.profile->health.causes[CAUSE_UNDELIVERED], 3);
}

/* Stops the worker, and sends `count` samples of 32 KiB. */
static void overload(struct rig *rig, unsigned int count)
{
	static uint64_t large[(sizeof(struct sample_record) + 33 * KIB) / sizeof(uint64_t)];
	struct sample_record *sample = made_sample(&rig->tape, RIG_PID, 0);

	memcpy(large, sample, sizeof(*sample));
	sample_add_part((void *)large, PART_STACK, NULL, SAMPLE_STACK_BYTES_MAX);
	sample->flags = SAMPLE_STILL_BLOCKED;
	for (unsigned int i = 1; i < count; i++)
		made_copy(&rig->tape, (void *)large);
	replay_hold_worker(rig->replay, true);
}

TEST(queue_full_counts_what_a_slow_worker_has_no_room_for)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	overload(&rig, 2500);
	rig_play(&rig);
	replay_hold_worker(rig.replay, false);
	health = rig_take(&rig);
	CHECK_GT(health->causes[CAUSE_QUEUE_FULL], 400); /* 64 MiB hold fewer than 2,048 */
	CHECK_EQ(health->causes[CAUSE_QUEUE_FULL], health->lost);
	CHECK(health->samples + health->lost == 2500 && health->taken == 2500);
	CHECK_ADVICE(advice_for(rig.profile, CAUSE_QUEUE_FULL).text, "lower the rate with -F");

	/* The same stall, at a tenth of the rate. */
	overload(&rig, 250);
	rig_play(&rig);
	replay_hold_worker(rig.replay, false);
	health = rig_take(&rig);
	CHECK(health->samples == 250 && !health->lost);
}

TEST(far_memory_crowds_no_sample_out_of_the_queue)
{
	static uint64_t large[(sizeof(struct sample_record) + MIB + KIB) / sizeof(uint64_t)];
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	memcpy(large, made_sample(&rig.tape, RIG_PID, 0), sizeof(struct sample_record));
	sample_add_part((void *)large, PART_FAR_MEMORY, NULL, MIB);
	for (unsigned int i = 1; i < 80; i++)
		made_copy(&rig.tape, (void *)large);
	replay_hold_worker(rig.replay, true);
	rig_play(&rig);
	replay_hold_worker(rig.replay, false);
	health = rig_take(&rig);
	CHECK(health->samples == 80 && !health->lost);
}

TEST(a_process_that_ends_while_the_queue_refuses_everything_leaves_no_file_open)
{
	const char *dump = unit_write_text("jit-1.dump", "");
	char long_name[4096] = { 0 };
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_program(&rig.tape, OTHER, "//anon");
	made_mmap(&rig.tape, OTHER, 0x1000, 0x1000, dump);
	made_sample(&rig.tape, OTHER, MADE_CODE);
	rig_take(&rig);
	REQUIRE_EQ(rig_count_open(dump), 1);

	/* Items other than samples are refused at twice the limit. */
	overload(&rig, 2100);
	memset(long_name, 'x', sizeof(long_name) - 1);
	for (int i = 0; i < 17000; i++)
		made_side(&rig.tape, SIDE_KSYMBOL, 0, long_name)->removed = true;
	made_side(&rig.tape, SIDE_EXIT, OTHER, "");
	made_pause(&rig.tape, NS_PER_SEC);
	rig_play(&rig);
	replay_hold_worker(rig.replay, false);
	REQUIRE(rig_take(&rig)->causes[CAUSE_SIDEBAND_LOST]);

	for (int i = 0; i < 2; i++) {
		made_pause(&rig.tape, 60 * NS_PER_SEC);
		rig_take(&rig);
	}
	CHECK_EQ(rig_count_open(dump), 0);
}

TEST(after_sideband_lost_a_process_is_read_again_from_proc)
{
	const char *first = unit_write_text("first", "\177ELF"),
		   *second = unit_write_text("second", "\177ELF");
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_program(&rig.tape, OTHER, first);
	made_sample(&rig.tape, OTHER, MADE_CODE);
	tape_add_proc_file(&rig.tape, OTHER, "exe", second);
	tape_add_proc_file(&rig.tape, OTHER, "maps",
			   unit_format("400000-500000 r-xp 0 0:0 0 %s\n", second));
	made_side(&rig.tape, SIDE_LOST, 0, "");
	made_sample(&rig.tape, OTHER, MADE_CODE);
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_SIDEBAND_LOST], 1);
	REQUIRE_EQ(rig.profile->samples.len, 2);
	CHECK_STR(path_of_leaf(rig.profile, 1), second);
}

TEST(a_process_whose_exit_was_lost_is_let_go)
{
	const char *program = unit_write_text("program", "\177ELF");
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_program(&rig.tape, OTHER, program);
	made_sample(&rig.tape, OTHER, MADE_CODE);
	made_pause(&rig.tape, 100 * NS_PER_SEC);
	rig_take(&rig);
	REQUIRE_EQ(rig_count_open(program), 1);
	tape_add(&rig.tape, TAPE_GONE, &(struct tape_thread){ OTHER, OTHER },
		 sizeof(struct tape_thread));
	for (int i = 0; i < 3; i++)
		made_pause(&rig.tape, 60 * NS_PER_SEC);
	rig_take(&rig);
	CHECK_EQ(rig_count_open(program), 0);
}

TEST(throttled_and_the_kernels_lost_waits_are_noted)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_WALL);
	made_side(&rig.tape, SIDE_THROTTLED, 0, "");
	made_counters(&rig.tape, (struct counters){ .untimed_waits = 3, .unsent_waits = 4 });
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_THROTTLED], 1);
	CHECK_EQ(health->causes[CAUSE_WAIT_NOT_TIMED], 3);
	CHECK_EQ(health->causes[CAUSE_WAIT_WITHOUT_STACK], 4);
	CHECK_EQ(health->lost, 0);
}

static bool has_ended(const struct rig *rig)
{
	return poll(&(struct pollfd){ recorder_ended_fd(rig->recorder), POLLIN, 0 }, 1, 0) > 0;
}

TEST(the_target_ends_with_its_last_thread_and_not_with_its_first)
{
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	rig.tape.run.pid = RIG_PID;
	rig.options.capture = replay_options(rig.replay).capture;
	made_sample_here(&rig.tape, RIG_PID)->tid = OTHER;
	made_side(&rig.tape, SIDE_EXIT, RIG_PID, "");
	made_pause(&rig.tape, NS_PER_SEC);
	made_sample_here(&rig.tape, RIG_PID)->tid = OTHER;
	CHECK_EQ(rig_take(&rig)->complete_stacks, 2);
	CHECK(!has_ended(&rig));
	made_side(&rig.tape, SIDE_EXIT, RIG_PID, "")->tid = OTHER;
	rig_play(&rig);
	CHECK(has_ended(&rig));
}

TEST(nothing_is_lost_of_256_cpus_whose_processes_come_and_go)
{
	const struct sample_record *model;
	const struct health *health;
	struct rig rig auto_rig;
	uint32_t pid = OTHER;

	rig_open(&rig, CAPTURE_CPU);
	rig.tape.run.cpus = 256;
	model = made_sample_here(&rig.tape, RIG_PID);
	for (int round = 0; round < 4; round++) {
		for (uint16_t cpu = 0; cpu < 256; cpu++, pid++) {
			struct sample_record *sample;

			made_side(&rig.tape, SIDE_FORK, pid, "")->parent_pid = RIG_PID;
			sample = made_copy(&rig.tape, model);
			sample->pid = sample->tid = pid;
			sample->header.cpu = cpu;
			made_side(&rig.tape, SIDE_EXIT, pid, "");
		}
		made_pause(&rig.tape, 50 * NS_PER_MS);
	}
	health = rig_take(&rig);
	CHECK(health->taken == 1025 && health->complete_stacks == 1025);
	CHECK_EQ(rig.profile->samples.len, 1025);
	CHECK_EQ(rig_sum(rig.profile, "main").count, 1025);
}
