/*
 * Limits on the work that one file's DWARF may cause. Entries share abbreviations and lists, so a
 * small file can be made to take hours, and kprof reads whatever files its targets map.
 *
 * Each long loop checks dwarf_is_overdue(). Across lookups, a `struct dwarf_budget` is charged for
 * the slow ones, and the file's DWARF is given up when nothing is left. An agent keeps a file open
 * for months, so the budget is renewed now and then.
 */
#pragma once

#include "base/clock.h"
#include "base/macros.h"

#define DWARF_CPU_SECONDS_MAX 20

/* libdw keeps a kilobyte for each unit. A browser has 50,000. */
#define DWARF_UNITS_MAX 500000

/* This much of each lookup is free, so that any number of ordinary ones may be made. */
#define DWARF_FREE_LOOKUP_NS (2 * NS_PER_MS)

/* Reading every unit of a large program is honest work, so size earns time, up to a limit. */
#define DWARF_NS_PER_FILE_MIB (100 * NS_PER_MS)
#define DWARF_EARNED_NS_MAX (100 * NS_PER_SEC)

#define DWARF_BUDGET_RENEWAL_NS (600 * NS_PER_SEC)

static inline uint64_t dwarf_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline bool dwarf_is_overdue(uint64_t started_cpu_ns)
{
	return dwarf_cpu_ns() - started_cpu_ns > DWARF_CPU_SECONDS_MAX * NS_PER_SEC;
}

struct dwarf_budget {
	uint64_t left_ns; /* of CPU time; nothing is looked up once it is 0 */
	uint64_t whole_ns;
	uint64_t renewal_ns; /* by the monotonic clock */
};

static inline struct dwarf_budget dwarf_budget_for(uint64_t file_bytes)
{
	uint64_t earned_ns = MIN(file_bytes / MIB * DWARF_NS_PER_FILE_MIB, DWARF_EARNED_NS_MAX);

	return (struct dwarf_budget){ .whole_ns = DWARF_CPU_SECONDS_MAX * NS_PER_SEC + earned_ns };
}

static inline bool dwarf_budget_allows(struct dwarf_budget *budget, uint64_t now_ns)
{
	if (now_ns >= budget->renewal_ns) {
		budget->left_ns = budget->whole_ns;
		budget->renewal_ns = now_ns + DWARF_BUDGET_RENEWAL_NS;
	}
	return budget->left_ns;
}

static inline void dwarf_budget_charge(struct dwarf_budget *budget, uint64_t lookup_ns)
{
	if (lookup_ns > DWARF_FREE_LOOKUP_NS)
		budget->left_ns -= MIN(lookup_ns - DWARF_FREE_LOOKUP_NS, budget->left_ns);
}
