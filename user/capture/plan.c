#include "capture/plan.h"

#include "capture/probing.h"
#include "capture/source/source.h"
#include "wire/walk_tables.h"

#define CPUS_PER_RING 16
#define TYPICAL_SAMPLE_BYTES (2 * KIB)
#define RING_MIN_BYTES MIB
#define RING_MAX_BYTES (16 * MIB)

/* The budget's own share suits the default. With this limit, a CPU has a quarter left. */
#define OVERHEAD_BUDGETED_PERCENT_MAX 120

#define CLAMP(value, low, high) MIN(MAX(value, low), high)

static uint64_t round_up_to_power_of_two(uint64_t value)
{
	uint64_t power = 1;

	while (power < value)
		power *= 2;
	return power;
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
	if (target->name) {
		settings->name_bytes = (uint32_t)strnlen(target->name, sizeof(settings->name) - 1);
		memcpy(settings->name, target->name, settings->name_bytes);
	}
	settings->by_pid = target->pids.len;
	settings->by_tid = target->tids.len;
	settings->idle = target->all && target->idle;
	settings->children = !target->no_children;
	settings->held_pid = target->from_exec && target->pids.len ? target->pids.items[0] : 0;
}

/* Gives a source the tally of an earlier one of its type, or else the next that is free. */
static void assign_tally(struct capture_plan *plan, enum source_id id)
{
	struct source_plan *own = &plan->sources[id];

	for (const struct source_plan *earlier = plan->sources; earlier < own; earlier++) {
		if (!strcmp(earlier->type, own->type)) {
			own->tally = earlier->tally;
			return;
		}
		if (earlier->type[0])
			own->tally = MAX(own->tally, earlier->tally + 1);
	}
}

static int plan_sources(struct capture_plan *plan, const struct capture_options *options,
			const struct capture_setup *setup, struct error *err)
{
	if (!perf_event_kind_by_name(options->event))
		return error_set(err, -EINVAL, "there is no event called %s", options->event);
	for (enum source_id id = 0; id <= SOURCE_PROBE; id++) {
		int ret;

		if (!source_of(id)->is_wanted(options))
			continue;
		ret = source_of(id)->plan(plan, &plan->sources[id], options, setup, err);
		if (ret)
			return ret;
		plan->source_mask |= SOURCE_BIT(id);
	}
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		if (plan->sources[id].type[0])
			assign_tally(plan, id);
	}
	return 0;
}

int capture_plan_make(struct capture_plan *plan, const struct capture_options *options,
		      const struct capture_setup *setup, uint32_t online_cpus,
		      uint32_t possible_cpus, struct error *err)
{
	struct settings *settings = &plan->settings;
	uint64_t rate_hz = 0;
	int ret;

	*plan = (struct capture_plan){ 0 };
	plan_targets(settings, &options->target);
	settings->cgroup_id = setup->cgroup_id;
	settings->cgroup_hierarchy = setup->cgroup_hierarchy;
	settings->max_depth = MIN(setup->max_depth, SAMPLE_WALKED_FRAMES_MAX);
	settings->walk = setup->walk;
	settings->hook_share_percent =
		(uint32_t)MIN(options->max_overhead_percent ?: PROBING_PERCENT_DEFAULT,
			      OVERHEAD_BUDGETED_PERCENT_MAX) *
		100 / PROBING_PERCENT_DEFAULT;
	settings->has_budget = !options->no_budget;
	settings->read_interpreters = setup->read_interpreters;
	settings->cpu_count = possible_cpus;
	/* Each part asks for the most room that it may need, the stack for a whole last piece. */
	settings->tail_bytes =
		sizeof(__u64) * (2 * SAMPLE_KERNEL_FRAMES_MAX + 2 * settings->max_depth) +
		(setup->read_interpreters ? SAMPLE_SIDE_STACK_BYTES_MAX : 0) +
		SAMPLE_STACK_BYTES_MAX + STACK_PIECE_BYTES + sizeof(struct return_probes) +
		RETURN_PROBES_MAX * sizeof(struct return_probe) +
		PART_TAG_COUNT * sizeof(struct part_header);

	ret = plan_sources(plan, options, setup, err);
	if (ret)
		return ret;
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		rate_hz += plan->sources[id].rate_hz;
		plan->has_uprobes |= plan->sources[id].is_probed;
	}
	if (plan->has_uprobes && options->target.name)
		return error_set(err, -EINVAL,
				 "probes in a process do not go with --name, since they would slow "
				 "every other program too");
	plan_rings(plan, options->ring_count, online_cpus, MAX(rate_hz, 1),
		   setup->buffer_bytes_max);
	return 0;
}
