/* The CPU time that the lookups in one file's DWARF may take, so that no file can stall kprof. */
#pragma once

#include "symbols/dwarf/tree.h"

/* This much of each lookup is free, so that any number of ordinary ones may be made. */
#define DWARF_FREE_LOOKUP_NS (2 * NS_PER_MS)

/* Reading every unit of a large program is honest work, so size earns time, up to a limit. */
#define DWARF_NS_PER_FILE_MIB (100 * NS_PER_MS)
#define DWARF_EARNED_NS_MAX (100 * NS_PER_SEC)

/* Nothing is looked up once `left_ns` is 0. */
struct dwarf_budget {
	uint64_t left_ns;
};

static inline struct dwarf_budget dwarf_budget_for(uint64_t file_bytes)
{
	uint64_t earned_ns = MIN(file_bytes / MIB * DWARF_NS_PER_FILE_MIB, DWARF_EARNED_NS_MAX);

	return (struct dwarf_budget){ DWARF_CPU_SECONDS_MAX * NS_PER_SEC + earned_ns };
}

static inline void dwarf_budget_charge(struct dwarf_budget *budget, uint64_t lookup_ns)
{
	if (lookup_ns > DWARF_FREE_LOOKUP_NS)
		budget->left_ns -= MIN(lookup_ns - DWARF_FREE_LOOKUP_NS, budget->left_ns);
}
