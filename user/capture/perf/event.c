#include "capture/perf/event.h"

#include <linux/perf_event.h>
#include <string.h>

#define CLOCK(name, id)                                                                            \
	{                                                                                          \
		name, NULL, PERF_COUNT_SW_##id, PERF_TYPE_SOFTWARE, true                           \
	}
#define SOFTWARE(name, alias, id)                                                                  \
	{                                                                                          \
		name, alias, PERF_COUNT_SW_##id, PERF_TYPE_SOFTWARE, false                         \
	}
#define HARDWARE(name, alias, id)                                                                  \
	{                                                                                          \
		name, alias, PERF_COUNT_HW_##id, PERF_TYPE_HARDWARE, false                         \
	}
#define CACHE(name, cache, operation, result)                                                      \
	{                                                                                          \
		name, NULL,                                                                        \
			PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16,                         \
			PERF_TYPE_HW_CACHE, false                                                  \
	}

static const struct perf_event_kind kinds[] = {
	CLOCK("cpu-clock", CPU_CLOCK),
	CLOCK("task-clock", TASK_CLOCK),
	SOFTWARE("page-faults", "faults", PAGE_FAULTS),
	SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN),
	SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ),
	SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS),
	SOFTWARE("cgroup-switches", NULL, CGROUP_SWITCHES),
	HARDWARE("cycles", "cpu-cycles", CPU_CYCLES),
	HARDWARE("instructions", NULL, INSTRUCTIONS),
	HARDWARE("cache-references", NULL, CACHE_REFERENCES),
	HARDWARE("cache-misses", NULL, CACHE_MISSES),
	HARDWARE("branches", "branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", NULL, BRANCH_MISSES),
	HARDWARE("bus-cycles", NULL, BUS_CYCLES),
	HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES),
	HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND),
	CACHE("L1-dcache-loads", L1D, READ, ACCESS),
	CACHE("L1-dcache-load-misses", L1D, READ, MISS),
	CACHE("L1-dcache-stores", L1D, WRITE, ACCESS),
	CACHE("L1-dcache-store-misses", L1D, WRITE, MISS),
	CACHE("L1-icache-loads", L1I, READ, ACCESS),
	CACHE("L1-icache-load-misses", L1I, READ, MISS),
	CACHE("LLC-loads", LL, READ, ACCESS),
	CACHE("LLC-load-misses", LL, READ, MISS),
	CACHE("LLC-stores", LL, WRITE, ACCESS),
	CACHE("LLC-store-misses", LL, WRITE, MISS),
	CACHE("dTLB-loads", DTLB, READ, ACCESS),
	CACHE("dTLB-load-misses", DTLB, READ, MISS),
	CACHE("dTLB-stores", DTLB, WRITE, ACCESS),
	CACHE("dTLB-store-misses", DTLB, WRITE, MISS),
	CACHE("iTLB-loads", ITLB, READ, ACCESS),
	CACHE("iTLB-load-misses", ITLB, READ, MISS),
	CACHE("branch-loads", BPU, READ, ACCESS),
	CACHE("branch-load-misses", BPU, READ, MISS),
	CACHE("node-loads", NODE, READ, ACCESS),
	CACHE("node-load-misses", NODE, READ, MISS),
};

const struct perf_event_kind *perf_event_kind_at(size_t index)
{
	return index < ARRAY_SIZE(kinds) ? &kinds[index] : NULL;
}

const struct perf_event_kind *perf_event_kind_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!name || !strcmp(name, kinds[i].name) ||
		    (kinds[i].alias && !strcmp(name, kinds[i].alias)))
			return &kinds[i];
	}
	return NULL;
}

bool perf_event_kind_is_counter(const struct perf_event_kind *kind)
{
	return kind->type != PERF_TYPE_SOFTWARE;
}

bool perf_event_kind_is_of_kernel(const struct perf_event_kind *kind)
{
	return kind->type == PERF_TYPE_SOFTWARE &&
	       (kind->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		kind->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
		kind->config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

uint64_t perf_event_kind_period_min(const struct perf_event_kind *kind)
{
	if (!perf_event_kind_is_counter(kind))
		return 1;
	/* Most can happen in every cycle, but a miss takes dozens. */
	return strstr(kind->name, "misses") ? 10000 : 500000;
}
