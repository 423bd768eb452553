#include "capture/plan.h"

#include <linux/perf_event.h>

#include "base/clock.h"

#define CPUS_PER_RING 16
#define TYPICAL_SAMPLE_BYTES (2 * KIB)
#define RING_MIN_BYTES MIB
#define RING_MAX_BYTES (16 * MIB)
#define HASH_ENTRY_BYTES 80   /* what a BPF hash table adds to each value, with its bucket */
#define WAITS_PER_SECOND 1000 /* walked on each CPU, unless the rate is lower still */
#define WAIT_WINDOWS_PER_SECOND 7
#define GOLDEN_RATIO 1.618033988749895

#define CLAMP(value, low, high) MIN(MAX(value, low), high)

static uint64_t round_up_to_power_of_two(uint64_t value)
{
	uint64_t power = 1;

	while (power < value)
		power *= 2;
	return power;
}

/*
 * One timer keeps step with any work that repeats at its rate, and then sees only one phase of that
 * work. So two timers share the rate in the golden ratio. Their rates add up to the one asked for,
 * so each sample still weighs one period, but each visits the phases of such work evenly.
 */
static void plan_clock(struct capture_plan *plan, uint64_t period_ns)
{
	const double first_ns = (double)MIN(period_ns, INT64_MAX / 4) * GOLDEN_RATIO;

	plan->kernel_period = (uint64_t)first_ns;
	plan->second_period = (uint64_t)(first_ns * GOLDEN_RATIO);
}

/*
 * With too short a period, a counter overflows again within its own interrupt, and the kernel
 * throttles it or lowers the host's rate. So the period is doubled as need be, which is thinning.
 */
static void plan_counter(struct capture_plan *plan, const struct perf_event_kind *event)
{
	while (plan->kernel_period && plan->kernel_period < perf_event_kind_period_min(event)) {
		plan->kernel_period *= 2;
		plan->settings.thinning_min++;
	}
}

static int plan_event(struct capture_plan *plan, const struct capture_options *options,
		      struct error *err)
{
	const struct perf_event_kind *event = perf_event_kind_by_name(options->event);
	uint64_t period = options->period;

	if (!event)
		return error_set(err, -EINVAL, "there is no event called %s", options->event);
	if (!period && !options->frequency_hz)
		return error_set(err, -EINVAL, "the sampling rate must be above zero");
	if (event->is_clock && !period)
		period = MAX(NS_PER_SEC / options->frequency_hz, 1);
	if (event->is_clock && period < PERF_CLOCK_PERIOD_MIN_NS)
		return error_set(err, -EINVAL,
				 "%s counts nanoseconds, and cannot fire more often "
				 "than every %d of them",
				 event->name, PERF_CLOCK_PERIOD_MIN_NS);
	plan->event = options->mode == CAPTURE_OFF_CPU ? NULL : event;
	plan->settings.by_clock = event->is_clock;
	plan->settings.period = period;
	plan->settings.count_in_bpf =
		period && event->type == PERF_TYPE_SOFTWARE && !event->is_clock;
	plan->kernel_period = plan->settings.count_in_bpf ? 1 : period;
	plan->frequency_hz = event->is_clock ? MAX(NS_PER_SEC / period, 1) : options->frequency_hz;
	if (event->is_clock)
		plan_clock(plan, period);
	else
		plan_counter(plan, event);
	return 0;
}

/* A ring holds about a second of ordinary samples. */
static void plan_rings(struct capture_plan *plan, uint64_t ring_count, uint32_t cpus,
		       uint64_t rate_hz, uint64_t bytes_max)
{
	uint64_t bytes;

	ring_count = ring_count ?: (cpus + CPUS_PER_RING - 1) / CPUS_PER_RING;
	ring_count = MIN(round_up_to_power_of_two(ring_count), RINGS_MAX);
	bytes = round_up_to_power_of_two(cpus * rate_hz * TYPICAL_SAMPLE_BYTES / ring_count);
	while (bytes_max && bytes * ring_count > bytes_max)
		bytes /= 2;
	plan->settings.ring_count = (uint32_t)ring_count;
	plan->settings.ring_bytes = (uint32_t)CLAMP(bytes, RING_MIN_BYTES, RING_MAX_BYTES);
	plan->sideband_bytes = cpus <= 32 ? 512 * KIB : 128 * KIB;
	plan->tick_ns = CLAMP(20 * NS_PER_SEC / rate_hz, 100 * NS_PER_MS, 500 * NS_PER_MS);
}

static void plan_targets(struct settings *settings, const struct capture_target *target)
{
	settings->all = target->all;
	settings->by_pid = target->pids.len;
	settings->by_tid = target->tids.len;
	settings->idle = target->all && target->idle;
	settings->children = !target->no_children;
	settings->held_pid = target->from_exec && target->pids.len ? target->pids.items[0] : 0;
}

/* The kernel allocates the whole table at the start, and charges kprof's cgroup for it. */
static uint32_t count_waiting_threads(const struct settings *settings,
				      const struct capture_setup *setup)
{
	const uint64_t wanted = settings->all ? 65536 : 16384;
	const uint64_t fitting =
		setup->buffer_bytes_max / (sizeof(struct wait_state) + HASH_ENTRY_BYTES);

	return (uint32_t)(fitting ? MIN(wanted, fitting) : wanted);
}

int capture_plan_make(struct capture_plan *plan, const struct capture_options *options,
		      const struct capture_setup *setup, uint32_t online_cpus,
		      uint32_t possible_cpus, struct error *err)
{
	struct settings *settings = &plan->settings;
	uint64_t rate_hz;
	int ret;

	*plan = (struct capture_plan){ 0 };
	ret = plan_event(plan, options, err);
	if (ret)
		return ret;
	plan_targets(settings, &options->target);
	settings->cgroup_id = setup->cgroup_id;
	settings->max_depth = MIN(setup->max_depth, SAMPLE_WALKED_FRAMES_MAX);
	settings->walk = setup->walk;
	settings->has_budget = !options->no_budget;
	settings->read_interpreters = setup->read_interpreters;
	settings->cpu_count = possible_cpus;
	/* Each part asks for the most room that it may need, the stack for a whole last piece. */
	settings->tail_bytes =
		sizeof(__u64) * (2 * SAMPLE_KERNEL_FRAMES_MAX + 2 * settings->max_depth) +
		(setup->read_interpreters ? SAMPLE_SIDE_STACK_BYTES_MAX : 0) +
		SAMPLE_STACK_BYTES_MAX + STACK_PIECE_BYTES +
		PART_TAG_COUNT * sizeof(struct part_header);

	/* How often other events come is not known beforehand. */
	rate_hz = settings->period && plan->event && !plan->event->is_clock ? 10000
									    : plan->frequency_hz;
	settings->waits = options->mode != CAPTURE_CPU;
	settings->scratch_per_cpu = !!plan->event + settings->waits;
	settings->scratch_spares = settings->waits; /* for the scan */
	if (settings->waits) {
		const uint64_t walks_hz = CLAMP(10 * rate_hz, 100, WAITS_PER_SECOND);

		settings->waits_per_window = walks_hz / WAIT_WINDOWS_PER_SECOND;
		plan->waiting_threads_max = count_waiting_threads(settings, setup);
		rate_hz += walks_hz;
	}
	plan_rings(plan, options->ring_count, online_cpus, rate_hz, setup->buffer_bytes_max);
	return 0;
}
