/* What the worker makes of samples and waits, and the causes that arise there. */
#include "recorder/rig.h"

#define OTHER (RIG_PID + 1)

static __attribute__((noinline)) struct sample_record *in_first(struct rig *rig)
{
	struct sample_record *volatile sample = made_sample_here(&rig->tape, RIG_PID);

	return sample;
}

TEST(samples_get_whole_named_stacks_and_their_weight)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_copy(&rig.tape, in_first(&rig));
	made_sample_here(&rig.tape, RIG_PID);
	health = rig_take(&rig);
	CHECK(health->samples == 3 && health->complete_stacks == 3 && health->copied_samples == 3);
	CHECK_EQ(rig_sum(rig.profile, "_start").count, 3);
	CHECK_EQ(rig_sum(rig.profile, "in_first").weight, 2 * NS_PER_MS);
}

TEST(a_thinned_sample_counts_for_all_that_it_stands_for)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	in_first(&rig)->thinning = 6;
	made_sample_here(&rig.tape, RIG_PID);
	made_counters(&rig.tape, (struct counters){ .taken = 8, .no_scratch = 8 });
	health = rig_take(&rig);
	CHECK(health->samples == 65 && health->complete_stacks == 65 && health->thinned == 63);
	CHECK(health->taken == 73 && health->lost == 8 && health->causes[CAUSE_NO_SCRATCH] == 8);
	CHECK_EQ(rig_sum(rig.profile, "in_first").count, 64);
	CHECK_EQ(rig_sum(rig.profile, "in_first").weight, 64 * NS_PER_MS);
	CHECK_STR(profile_label(rig.profile, rig.profile->samples.items[0].labels, LABEL_ONE_IN),
		  "64");
	CHECK(!profile_label(rig.profile, rig.profile->samples.items[1].labels, LABEL_ONE_IN));
}

TEST(sources_of_one_type_share_a_tally_and_another_has_its_own)
{
	const struct profile_source *sources;
	struct sample_record *fault;
	int64_t weights[2] = { 0 };
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_WALL);
	rig.options.capture.event = "page-faults";
	rig.options.capture.event_period = 7;
	in_first(&rig);
	made_wait(&rig.tape, in_first(&rig), 3000);
	fault = in_first(&rig);
	fault->header.source = SOURCE_EVENT;
	fault->weight = 7;
	rig_take(&rig);
	sources = rig.profile->meta.sources;
	CHECK_STR(profile_string(rig.profile, sources[0].type), "wall");
	CHECK_STR(profile_string(rig.profile, sources[1].type), "page_faults");
	CHECK(sources[0].measure == MEASURE_WEIGHT_US && sources[1].period == 7 &&
	      !sources[2].type);
	vec_for_each(sample, &rig.profile->samples)
		weights[sample->source] += sample->weight;
	CHECK_EQ(weights[0], NS_PER_MS + 3000);
	CHECK_EQ(weights[1], 7);
}

TEST(a_process_outside_the_pid_namespace_is_cut_as_other_namespace)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_sample(&rig.tape, 0, MADE_CODE);
	made_sample(&rig.tape, 0, 0)->flags = SAMPLE_NO_USER_STACK | SAMPLE_KERNEL_STACK_CUT;
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_OTHER_NAMESPACE], 1);
	CHECK_EQ(rig_sum(rig.profile, FRAME_NAME_TRUNCATED).count, 1);
	CHECK(health->samples == 2 && health->kernel_only_stacks == 1);
	CHECK_EQ(health->causes[CAUSE_KERNEL_STACK_CUT], 1);
}

TEST(a_walk_that_ran_out_of_time_is_blamed_only_for_a_stack_that_it_left_cut)
{
	struct sample_record *without_stack;
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_sample_here(&rig.tape, RIG_PID)->flags |= SAMPLE_OUT_OF_TIME;
	without_stack = made_sample(&rig.tape, RIG_PID, (uintptr_t)in_first);
	without_stack->flags |= SAMPLE_COPY_CUT | SAMPLE_OUT_OF_TIME;
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_OUT_OF_TIME], 1);
	CHECK(health->samples == 2 && health->complete_stacks == 1);
}

TEST(profile_full_drops_samples_until_the_profile_is_taken)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	rig.options.profile_bytes_max = MIB;
	made_program(&rig.tape, OTHER, unit_write_text("program", "\177ELF"));
	for (uint64_t i = 0; i < 20000; i++)
		made_sample(&rig.tape, OTHER, MADE_CODE + i);
	health = rig_take(&rig);
	CHECK(health->samples > 1000 && health->lost > 1000);
	CHECK_EQ(health->samples + health->causes[CAUSE_PROFILE_FULL], 20000);
	CHECK_EQ(rig.profile->total_count, health->samples);

	made_sample(&rig.tape, OTHER, MADE_CODE);
	CHECK_EQ(rig_take(&rig)->samples, 1);
}

TEST(a_stack_that_was_read_after_its_thread_woke_is_cut_as_woke_early)
{
	struct sample_record *lasting, *woken;
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_OFF_CPU);
	lasting = in_first(&rig);
	lasting->flags = SAMPLE_STILL_BLOCKED;
	made_wait(&rig.tape, lasting, 3000);
	health = rig_take(&rig);
	CHECK(health->samples == 1 && !health->causes[CAUSE_WOKE_EARLY]);

	woken = made_copy(&rig.tape, lasting);
	tape_add_answer(&rig.tape, (struct tape_question){ RIG_PID, 0, woken->header.time_ns },
			false, NULL);
	made_wait(&rig.tape, woken, 5000);
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_WOKE_EARLY], 1);
	CHECK_EQ(rig_sum(rig.profile, FRAME_NAME_TRUNCATED).weight, 5000);
	CHECK_EQ(rig_sum(rig.profile, "made_sample_here").weight, 5000);
	CHECK_EQ(rig_sum(rig.profile, "in_first").weight, 0);
}

/* More time of the wait that `earlier` was about. */
static struct wait_time_record *wait_on(struct rig *rig, const struct wait_time_record *earlier)
{
	return tape_add(&rig->tape, TAPE_RECORD, earlier, sizeof(*earlier));
}

TEST(a_wait_that_outlasts_profiles_gives_each_its_part)
{
	const struct wait_time_record *part;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_OFF_CPU);
	part = made_wait(&rig.tape, in_first(&rig), 3000);
	rig_take(&rig);
	CHECK_EQ(rig_sum(rig.profile, "in_first").weight, 3000);
	for (int silent = 0; silent < 3; silent++)
		rig_take(&rig);
	wait_on(&rig, part)->time = (struct wait_time){ 500, 200 };
	rig_take(&rig);
	CHECK_EQ(rig_sum(rig.profile, "in_first").weight, 700);
	CHECK_EQ(rig_sum(rig.profile, FRAME_NAME_RUNNABLE).weight, 200);
}

TEST(time_of_a_thread_whose_stack_was_lost_is_wait_without_stack)
{
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_OFF_CPU);
	wait_on(&rig, made_wait(&rig.tape, in_first(&rig), 3000))->tid = OTHER;
	CHECK_EQ(rig_take(&rig)->causes[CAUSE_WAIT_WITHOUT_STACK], 1);
	CHECK_EQ(rig.profile->total_weight, 3000);
}

TEST(a_waiting_thread_whose_last_record_was_lost_leaves_no_file_open)
{
	const char *program = unit_write_text("program", "\177ELF");
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_OFF_CPU);
	made_program(&rig.tape, OTHER, program);
	made_wait(&rig.tape, made_sample(&rig.tape, OTHER, MADE_CODE), 3000);
	made_side(&rig.tape, SIDE_EXIT, OTHER, "");
	rig_take(&rig);
	REQUIRE_EQ(rig_count_open(program), 1);
	for (int i = 0; i < 2; i++) {
		made_pause(&rig.tape, 60 * NS_PER_SEC);
		rig_take(&rig);
	}
	CHECK_EQ(rig_count_open(program), 0);
}
