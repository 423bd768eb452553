#include "capture/uprobe/pacer.h"

#include <stdlib.h>
#include <string.h>

/* Of the limit. The rest is for switching, and for COST_ERROR. */
#define AIM 0.6
/* The first credit, and the most that can be saved up, is what this much time earns. */
#define BURST_NS NS_PER_SEC
#define USEFUL_SHARE_MIN                                                                           \
	0.02 /* of CPU time; useful time is a difference, and may come out as less */
/* The share by which a trap among the target's work may cost more than one in kprof's own loop. */
#define COST_ERROR 0.5
#define TOTAL_ERROR_MAX 0.1 /* past this, totals are rough */
#define IO_CALLS_MIN 64	    /* in a window, for I/O to measure progress */
#define IO_SPEEDUP_MAX 20
#define OWN_FACTOR_SHARE 0.1 /* of a window, that a thread must have run for */
/* A running thread's CPU time is brought up to date only at the scheduler's tick. */
#define SCHEDULER_TICK_NS (10 * NS_PER_MS)

struct thread {
	struct uprobe_thread last;
	uint64_t reading; /* the last that showed it */
	struct pacer_use recent[PACER_WINDOW_TICKS];
	struct pacer_use window; /* zeros if it has no factor of its own */
	struct pacer_use gap;	 /* since that window */
};

static double share_allowed(const struct pacer *pacer)
{
	return (double)pacer->limit_percent / 100 * (pacer->needs_every_call ? 1 : AIM);
}

static double burst_ns(const struct pacer *pacer)
{
	return share_allowed(pacer) * BURST_NS * (pacer->needs_every_call ? 3 : 1);
}

void pacer_init(struct pacer *pacer, uint64_t limit_percent, bool needs_every_call)
{
	*pacer = (struct pacer){ .limit_percent = limit_percent,
				 .needs_every_call = needs_every_call,
				 .is_on = true,
				 .threads = HASHMAP_INIT(uint32_t, struct thread) };
	pacer->credit_ns = burst_ns(pacer);
}

void pacer_free(struct pacer *pacer)
{
	hashmap_free(&pacer->threads);
}

static uint64_t growth(uint64_t now, uint64_t before)
{
	return now - MIN(now, before);
}

static double useful_ns(struct pacer_use use)
{
	return MAX((double)growth(use.cpu_ns, use.cost_ns), (double)use.cpu_ns * USEFUL_SHARE_MIN);
}

static void add_use(struct pacer_use *sum, struct pacer_use more)
{
	sum->cpu_ns += more.cpu_ns;
	sum->cost_ns += more.cost_ns;
	sum->io_bytes += more.io_bytes;
	sum->io_calls += more.io_calls;
}

static struct pacer_use less_use(struct pacer_use use, struct pacer_use part)
{
	return (struct pacer_use){ .cpu_ns = growth(use.cpu_ns, part.cpu_ns),
				   .cost_ns = growth(use.cost_ns, part.cost_ns) };
}

/* Adds a thread's part to the tick. One that shares its CPU is held up for longer than it pays. */
static void read_thread(struct pacer *pacer, const struct uprobe_thread *now, uint64_t length_ns,
			struct pacer_tick *tick)
{
	struct thread *thread = hashmap_put(&pacer->threads, &now->tid, NULL);
	uint64_t queued_ns;
	struct pacer_use use;

	if (!thread)
		return;
	use.cpu_ns = MIN(growth(now->cpu_ns, thread->last.cpu_ns), length_ns + SCHEDULER_TICK_NS);
	use.cost_ns = MIN(growth(now->cost_ns, thread->last.cost_ns), length_ns);
	use.io_bytes = growth(now->io_bytes, thread->last.io_bytes);
	use.io_calls = growth(now->io_calls, thread->last.io_calls);
	add_use(&thread->gap, use);
	queued_ns = MIN(growth(now->queued_ns, thread->last.queued_ns), length_ns);
	memmove(thread->recent + 1, thread->recent, sizeof(thread->recent) - sizeof(use));
	thread->recent[0] = use;
	thread->last = *now;
	thread->reading = pacer->readings;
	tick->all.cpu_ns += use.cpu_ns;
	if (use.cpu_ns)
		tick->delay_ns =
			MAX(tick->delay_ns,
			    use.cost_ns + (uint64_t)((double)queued_ns * (double)use.cost_ns /
						     (double)MAX(use.cpu_ns, use.cost_ns)));
}

struct ending {
	struct pacer *pacer;
	uint64_t cpu_ns; /* that the readings have shown of the threads that have ended since */
};

/* A busy thread's samples join the pool, so that they stand for the threads that follow it. */
static bool drop_if_ended(const void *tid UNUSED, void *value, void *ctx)
{
	const struct thread *thread = value;
	struct ending *ending = ctx;

	if (thread->reading == ending->pacer->readings)
		return false;
	ending->cpu_ns += thread->last.cpu_ns;
	add_use(&ending->pacer->pool_window, thread->window);
	return true;
}

/* Returns the CPU time that threads used between the last reading and their end. */
static uint64_t read_ended(struct pacer *pacer, uint64_t exited_cpu_ns)
{
	struct ending ending = { pacer, 0 };

	hashmap_remove_if(&pacer->threads, drop_if_ended, &ending);
	return growth(growth(exited_cpu_ns, pacer->last.exited_cpu_ns), ending.cpu_ns);
}

/* The share by which the useful time of a window may be off. */
static double useful_error(struct pacer_use window)
{
	return COST_ERROR * (double)window.cost_ns / MAX(useful_ns(window), 1);
}

static bool is_within_twice(double a, double b)
{
	return a <= 2 * b && b <= 2 * a;
}

/*
 * I/O that keeps in step with the work speeds up when the probes go, by about their share of the
 * CPU time. What a timer drives does not, and other work shows by the size of its calls.
 */
static bool io_shows_progress(const struct thread *thread)
{
	const struct pacer_use window = thread->window, gap = thread->gap;
	double speedup;

	if (window.io_calls < IO_CALLS_MIN || !window.io_bytes || !gap.io_calls || !gap.io_bytes)
		return false;
	speedup = (double)gap.io_bytes / MAX(useful_ns(gap), 1) /
		  ((double)window.io_bytes / (double)window.cpu_ns);
	return speedup <= IO_SPEEDUP_MAX &&
	       is_within_twice(1 - 1 / speedup, (double)window.cost_ns / (double)window.cpu_ns) &&
	       is_within_twice((double)gap.io_bytes / (double)gap.io_calls,
			       (double)window.io_bytes / (double)window.io_calls);
}

/* Counts the calls that a factor stands for, by what they would have cost. Returns the factor. */
static double account(struct pacer *pacer, struct pacer_use window, double factor, double error)
{
	pacer->filled_ns += factor * (double)window.cost_ns;
	pacer->doubted_ns += factor * (double)window.cost_ns * error;
	return factor;
}

static double factor_of(struct pacer *pacer, const struct thread *thread)
{
	const struct pacer_use window = thread->window, tick = thread->recent[0];
	const double error = useful_error(window);

	if (error > TOTAL_ERROR_MAX && io_shows_progress(thread))
		return account(pacer, window, (double)tick.io_bytes / (double)window.io_bytes, 0);
	return account(pacer, window, useful_ns(tick) / useful_ns(window), error);
}

static struct probe_gap_record *describe_gap(struct pacer *pacer, uint64_t time_ns)
{
	struct probe_gap_record *gap =
		calloc(1, sizeof(*gap) + PROBE_GAP_THREADS_MAX * sizeof(gap->threads[0]));
	struct pacer_use pool = pacer->recent[0].all;
	double least_ns;

	if (!gap)
		return NULL;
	hashmap_for_each(struct thread, thread, &pacer->threads) {
		if (!thread->window.cpu_ns)
			continue;
		gap->threads[gap->thread_count++] =
			(struct probe_gap_thread){ thread->last.tid, factor_of(pacer, thread) };
		pool = less_use(pool, thread->recent[0]);
	}
	gap->header = (struct record_header){
		.time_ns = time_ns,
		.bytes = (uint32_t)(sizeof(*gap) + gap->thread_count * sizeof(gap->threads[0])),
		.kind = RECORD_PROBE_GAP,
		.source = SOURCE_NONE
	};
	gap->from_ns = pacer->window_from_ns;
	gap->to_ns = pacer->window_to_ns;
	/* A pool that hardly ran in the window says little of what it does now. */
	least_ns = (double)(gap->to_ns - gap->from_ns) * USEFUL_SHARE_MIN;
	gap->factor = account(pacer, pacer->pool_window,
			      useful_ns(pool) / MAX(useful_ns(pacer->pool_window), least_ns),
			      useful_error(pacer->pool_window));
	return gap;
}

/* Threads that are too brief to be seen hold the target up by their share of its CPU time. */
static void spend(struct pacer *pacer, struct pacer_tick *tick, uint64_t length_ns)
{
	const double shared_ns = (double)tick->all.cost_ns * (double)length_ns /
				 (double)MAX(tick->all.cpu_ns, length_ns);

	tick->delay_ns = (uint64_t)MIN(MAX((double)tick->delay_ns, shared_ns),
				       (double)length_ns * (1 - USEFUL_SHARE_MIN));
	pacer->delay_ns += tick->delay_ns;
	pacer->credit_ns += share_allowed(pacer) * (double)(length_ns - tick->delay_ns) -
			    (double)tick->delay_ns;
	if (!pacer->needs_every_call)
		pacer->credit_ns = MIN(pacer->credit_ns, burst_ns(pacer));
}

/* The doubt is weighed against all calls so far, seen or not. */
static void judge_totals(struct pacer *pacer)
{
	if (pacer->is_window_rough ||
	    pacer->doubted_ns <= TOTAL_ERROR_MAX * ((double)pacer->last.cost_ns + pacer->filled_ns))
		return;
	pacer->is_window_rough = true;
	pacer->rough_windows++;
}

struct probe_gap_record *pacer_read(struct pacer *pacer, const struct pacer_reading *reading)
{
	const uint64_t length_ns = MAX(growth(reading->time_ns, pacer->last.time_ns), 1);
	struct pacer_tick tick = { .start_ns = pacer->last.time_ns };
	struct probe_gap_record *gap = NULL;

	pacer->readings++;
	for (size_t i = 0; i < reading->thread_count; i++)
		read_thread(pacer, &reading->threads[i], length_ns, &tick);
	tick.all.cpu_ns += read_ended(pacer, reading->exited_cpu_ns);
	tick.all.cost_ns = growth(reading->cost_ns, pacer->last.cost_ns);
	if (pacer->has_reading) {
		spend(pacer, &tick, length_ns);
		memmove(pacer->recent + 1, pacer->recent, sizeof(pacer->recent) - sizeof(tick));
		pacer->recent[0] = tick;
		pacer->ticks_on += pacer->is_on;
		pacer->off_ns += pacer->is_on ? 0 : length_ns;
		gap = pacer->is_on ? NULL : describe_gap(pacer, reading->time_ns);
	}
	pacer->last = *reading;
	pacer->has_reading = true;
	if (gap)
		judge_totals(pacer);
	return gap;
}

bool pacer_wants_probes(const struct pacer *pacer)
{
	return pacer->credit_ns >= 0 || (pacer->is_on && pacer->ticks_on < PACER_WINDOW_TICKS);
}

/* The last ticks become the window that stands for the gap. */
static void end_window(struct pacer *pacer)
{
	struct pacer_use pool = { 0 };
	size_t busy = 0;
	double least_ns;

	pacer->window_from_ns = pacer->recent[PACER_WINDOW_TICKS - 1].start_ns;
	pacer->window_to_ns = pacer->last.time_ns;
	least_ns = (double)(pacer->window_to_ns - pacer->window_from_ns) * OWN_FACTOR_SHARE;
	for (size_t i = 0; i < PACER_WINDOW_TICKS; i++)
		add_use(&pool, pacer->recent[i].all);
	hashmap_for_each(struct thread, thread, &pacer->threads) {
		struct pacer_use use = { 0 };

		for (size_t i = 0; i < PACER_WINDOW_TICKS; i++)
			add_use(&use, thread->recent[i]);
		if ((double)use.cpu_ns < least_ns || busy == PROBE_GAP_THREADS_MAX)
			continue;
		busy++;
		thread->window = use;
		pool = less_use(pool, use);
	}
	pacer->pool_window = pool;
	pacer->is_window_rough = false;
}

void pacer_switch(struct pacer *pacer, bool is_on)
{
	hashmap_for_each(struct thread, thread, &pacer->threads)
		thread->window = thread->gap = (struct pacer_use){ 0 };
	if (!is_on)
		end_window(pacer);
	pacer->is_on = is_on;
	pacer->ticks_on = 0;
}

uint64_t pacer_needed_percent(const struct pacer *pacer)
{
	static const uint64_t steps[] = { 5, 10, 20, 50, 100, 200, 500 };
	const uint64_t length_ns =
		pacer->last.time_ns - pacer->recent[PACER_WINDOW_TICKS - 1].start_ns;
	uint64_t delay_ns = 0;

	for (size_t i = 0; i < PACER_WINDOW_TICKS; i++)
		delay_ns += pacer->recent[i].delay_ns;
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i] > pacer->limit_percent &&
		    steps[i] * growth(length_ns, delay_ns) >= 200 * delay_ns)
			return steps[i];
	}
	return PROBING_PERCENT_MAX;
}
