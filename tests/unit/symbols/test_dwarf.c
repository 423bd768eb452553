#include "symbols/dwarf/budget.h"
#include "unit.h"

/* How many such lookups a file gets, up to a million. */
static size_t count_lookups(uint64_t file_bytes, uint64_t lookup_ms)
{
	struct dwarf_budget budget = dwarf_budget_for(file_bytes);
	size_t count = 0;

	for (; dwarf_budget_allows(&budget, 0) && count < 1000000; count++)
		dwarf_budget_charge(&budget, lookup_ms * NS_PER_MS);
	return count;
}

TEST(many_lookups_that_are_a_little_slow_use_up_the_time)
{
	CHECK_EQ(count_lookups(157 * KIB, 2), 1000000);
	CHECK_EQ(count_lookups(157 * KIB, 12), 2000);
	CHECK_EQ(count_lookups(100 * MIB, 12), 3000);
	CHECK_EQ(count_lookups(32 * GIB, 12), 12000);
}

/* How many of a day's intervals get lines, if each spends so long on the file. */
static size_t count_served_intervals(uint64_t interval_cpu_ms)
{
	struct dwarf_budget budget = dwarf_budget_for(0);
	size_t count = 0;

	for (uint64_t now_ns = 0; now_ns < NS_PER_DAY; now_ns += 10 * NS_PER_SEC) {
		count += dwarf_budget_allows(&budget, now_ns);
		dwarf_budget_charge(&budget, interval_cpu_ms * NS_PER_MS);
	}
	return count;
}

TEST(file_that_an_agent_keeps_open_gets_its_time_anew_every_ten_minutes)
{
	CHECK_EQ(count_served_intervals(100), 24 * 360);
	CHECK_EQ(count_served_intervals(30000), 24 * 6);
}
