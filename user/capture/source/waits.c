/* Waits: time off the CPU. bpf/source/waits.h tells how it is measured; this runs the scans. */
#include "capture/bpf/programs.h"
#include "capture/source/clock.h"
#include "capture/source/source.h"

#define WALKS_PER_SECOND_MIN 100
#define WALKS_PER_SECOND_MAX 1000 /* on each CPU */
#define WINDOWS_PER_SECOND 7	  /* in which BPF counts the rates of waits */
#define HASH_ENTRY_BYTES 80	  /* what a BPF hash table adds to each value, with its bucket */
#define SCAN_INTERVAL_MIN_NS (100 * NS_PER_MS)
#define SCAN_INTERVAL_MAX_NS (5 * NS_PER_SEC)
#define SCAN_COST_SHARE 500 /* scans take one part in this many of the time */

/* The kernel allocates the whole table at the start, and charges kprof's cgroup for it. */
static uint32_t count_waiting_threads(const struct settings *settings,
				      const struct capture_setup *setup)
{
	const uint64_t wanted = settings->all ? 65536 : 16384;
	const uint64_t fitting =
		setup->buffer_bytes_max / (sizeof(struct wait_state) + HASH_ENTRY_BYTES);

	return (uint32_t)(fitting ? MIN(wanted, fitting) : wanted);
}

static int plan_waits(struct capture_plan *plan, struct source_plan *own,
		      const struct capture_options *options, const struct capture_setup *setup,
		      struct error *err)
{
	struct settings *settings = &plan->settings;
	uint64_t period_ns = 0;
	const int ret = clock_source_period(options, &period_ns, err);

	if (ret)
		return ret;
	clock_source_describe(own, options);
	own->is_duration = true;
	own->rate_hz =
		MIN(MAX(10 * (NS_PER_SEC / period_ns), WALKS_PER_SECOND_MIN), WALKS_PER_SECOND_MAX);
	own->table_entries = count_waiting_threads(settings, setup);
	settings->waits_per_window = (uint32_t)own->rate_hz / WINDOWS_PER_SECOND;
	settings->scratch_per_cpu++;
	settings->scratch_spares++; /* for the scan */
	return 0;
}

static void size_maps(const struct source_context *context)
{
	const uint32_t threads = context->plan->sources[SOURCE_WAITS].table_entries;

	programs_size_map(context->programs, "waits", threads);
	if (context->plan->settings.nested)
		programs_size_map(context->programs, "nested_tids", threads);
}

static void start(const struct source_context *context)
{
	struct shared_state *shared = programs_shared(context->programs);

	shared->scan_to_ns = clock_monotonic_ns(context->clock);
	shared->timing_waits = true;
}

/* A scan leaves tasks out while the ring is half full, so it is repeated with the ring emptied. */
static uint64_t scan(const struct source_context *context, bool is_flush)
{
	struct shared_state *shared = programs_shared(context->programs);
	uint64_t cost_ns = 0;

	shared->scan_from_ns = shared->scan_to_ns;
	shared->scan_to_ns = clock_monotonic_ns(context->clock);
	shared->scan_reports_all = is_flush;
	do {
		const uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		shared->scan_unfinished = false;
		programs_iterate(context->programs, "kprof_scan");
		cost_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
		context->read_records(context->ctx);
	} while (shared->scan_unfinished &&
		 clock_monotonic_ns(context->clock) < shared->scan_to_ns + NS_PER_SEC);
	return clock_monotonic_ns(context->clock) +
	       MAX(SCAN_INTERVAL_MIN_NS, MIN(cost_ns * SCAN_COST_SHARE, SCAN_INTERVAL_MAX_NS));
}

static void stop(const struct source_context *context)
{
	programs_shared(context->programs)->timing_waits = false;
}

static void forget(const struct source_context *context)
{
	programs_clear_map(context->programs, "waits");
	programs_clear_map(context->programs, "nested_tids");
}

const struct source waits_source = {
	.programs = (const char *const[]){ "kprof_switch", "kprof_wakeup", "kprof_wake_new",
					   "kprof_exec", "kprof_scan", NULL },
	.is_wanted = capture_times_waits,
	.plan = plan_waits,
	.size_maps = size_maps,
	.start = start,
	.tend = scan,
	.stop = stop,
	.forget = forget,
};
