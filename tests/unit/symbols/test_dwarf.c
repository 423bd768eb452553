#include "symbols/dwarf/budget.h"
#include "unit.h"

/* How many such lookups a file gets, up to a million. */
static size_t count_lookups(uint64_t file_bytes, uint64_t lookup_ms)
{
	struct dwarf_budget budget = dwarf_budget_for(file_bytes);
	size_t count = 0;

	for (; budget.left_ns && count < 1000000; count++)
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
