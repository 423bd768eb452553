#include <stdlib.h>

#include "capture/uprobe/pacer.h"
#include "unit.h"

#define CALL_NS 1000.0 /* of a probe */

/* A thread that does `work_ns` for each call, flat out or up to a rate. */
struct model {
	double work_ns, rate_hz;
	double unmetered_ns;	 /* that a probe costs beyond CALL_NS */
	double call_io, tick_io; /* writes for each call, and by a timer */
	bool calls_nothing;
	double calls, estimate, window_calls[PACER_WINDOW_TICKS];
};

struct run {
	struct pacer pacer;
	struct model models[2];
	struct uprobe_thread threads[2];
	struct pacer_reading reading;
	bool is_on;
};

static void run_thread(struct run *run, size_t index)
{
	struct model *model = &run->models[index];
	const double cost_ns = run->is_on && !model->calls_nothing ? CALL_NS : 0;
	const double call_ns = model->work_ns + (cost_ns ? cost_ns + model->unmetered_ns : 0);
	double calls = PACER_TICK_NS / call_ns;

	if (model->rate_hz)
		calls = MIN(calls, model->rate_hz * PACER_TICK_NS / NS_PER_SEC);
	model->calls += calls;
	run->threads[index].cpu_ns += (uint64_t)(calls * call_ns);
	run->threads[index].io_calls += (uint64_t)(calls * model->call_io + model->tick_io);
	run->threads[index].io_bytes = run->threads[index].io_calls * 100;
	run->threads[index].cost_ns += (uint64_t)(calls * cost_ns);
	run->reading.cost_ns += (uint64_t)(calls * cost_ns);
	if (!run->is_on)
		return;
	model->estimate += calls;
	model->window_calls[1] = model->window_calls[0];
	model->window_calls[0] = calls;
}

static void fill_gap(struct run *run, const struct probe_gap_record *gap)
{
	for (uint32_t index = 0; index < run->reading.thread_count; index++) {
		struct model *model = &run->models[index];
		double factor = gap->factor;

		for (size_t i = 0; i < gap->thread_count; i++)
			factor = gap->threads[i].tid == index + 1 ? gap->threads[i].factor : factor;
		model->estimate += factor * (model->window_calls[0] + model->window_calls[1]);
	}
}

/* Ends early if the probes are given up. */
static void play(struct run *run, size_t threads, uint64_t percent, bool needs_every_call)
{
	pacer_init(&run->pacer, percent, needs_every_call);
	run->threads[0].tid = 1;
	run->threads[1].tid = 2;
	run->reading = (struct pacer_reading){ NS_PER_SEC, .threads = run->threads,
					       .thread_count = threads };
	run->is_on = true;
	pacer_read(&run->pacer, &run->reading);
	while (run->reading.time_ns < 61 * NS_PER_SEC && (run->is_on || !needs_every_call)) {
		struct probe_gap_record *gap;

		for (size_t i = 0; i < threads; i++)
			run_thread(run, i);
		run->reading.time_ns += PACER_TICK_NS;
		gap = pacer_read(&run->pacer, &run->reading);
		if (gap)
			fill_gap(run, gap);
		free(gap);
		if (pacer_wants_probes(&run->pacer) != run->is_on)
			pacer_switch(&run->pacer, run->is_on = !run->is_on);
	}
	pacer_free(&run->pacer);
}

TEST(busy_thread_is_slowed_within_the_limit_and_its_total_is_true)
{
	struct run run = { .models = { { .work_ns = 700 } } };
	const double unprobed_calls = 60e9 / 700;

	play(&run, 1, 10, false);
	CHECK_NEAR(unprobed_calls / run.models[0].calls, 1.07, 0.03);
	CHECK_NEAR(run.models[0].estimate / run.models[0].calls, 1, 0.01);
	CHECK_NEAR((double)run.pacer.delay_ns, 60e9 - run.models[0].calls * 700, 1e8);
}

TEST(total_is_within_a_tenth_or_rough_if_probes_cost_more_than_measured)
{
	for (int work_ns = 30; work_ns < 12000; work_ns *= 2) {
		struct run run = { .models = { { .work_ns = work_ns, .unmetered_ns = 450 } } };

		play(&run, 1, 10, false);
		if (!run.pacer.rough_windows)
			CHECK_NEAR(run.models[0].estimate / run.models[0].calls, 1, 0.1);
		CHECK(work_ns < 3000 || !run.pacer.rough_windows);
	}
}

TEST(server_is_scaled_by_its_io)
{
	const struct run start = { .models = { { .work_ns = 200, .call_io = 0.1 } } };

	for (int unmetered_ns = -150; unmetered_ns < 800; unmetered_ns += 300) {
		struct run run = start;

		run.models[0].unmetered_ns = unmetered_ns;
		play(&run, 1, 10, false);
		CHECK_NEAR(run.models[0].estimate / run.models[0].calls, 1, 0.01);
		CHECK_EQ(run.pacer.rough_windows, 0);
	}
}

TEST(io_by_a_timer_is_no_measure_of_progress)
{
	struct run run = { .models = { { .work_ns = 700, .tick_io = 100 } } };

	play(&run, 1, 10, false);
	CHECK_NEAR(run.models[0].estimate / run.models[0].calls, 1, 0.01);
	CHECK_GT(run.pacer.rough_windows, 0);
}

TEST(thread_that_calls_nothing_changes_no_total)
{
	for (int is_fixed = 0; is_fixed < 2; is_fixed++) {
		struct run run = { .models = { { .work_ns = 700, .rate_hz = is_fixed ? 3e5 : 0 },
					       { .work_ns = 50, .calls_nothing = true } } };

		play(&run, 2, 10, false);
		CHECK_GT(run.pacer.off_ns, 30 * NS_PER_SEC);
		CHECK_NEAR(run.models[0].estimate / run.models[0].calls, 1, 0.01);
	}
}

TEST(rare_calls_are_all_seen)
{
	struct run run = { .models = { { .work_ns = 700, .rate_hz = 5e4 } } };

	play(&run, 1, 10, false);
	CHECK_EQ(run.pacer.off_ns, 0);
}

TEST(tight_loop_is_rough)
{
	struct run run = { .models = { { .work_ns = 30 } } };

	play(&run, 1, 10, false);
	CHECK_GT(run.pacer.rough_windows, 0);
}

TEST(needed_limit_is_never_reached)
{
	for (int work_ns = 1; work_ns < 9000; work_ns *= 3) {
		struct run stopped = { .models = { { .work_ns = work_ns } } }, again = stopped;

		play(&stopped, 1, 10, true);
		CHECK(!stopped.is_on);
		play(&again, 1, pacer_needed_percent(&stopped.pacer), true);
		CHECK(again.is_on);
	}
}
