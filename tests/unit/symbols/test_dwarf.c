#include <dwarf.h>

#include "symbols/dwarf/budget.h"
#include "symbols/dwarf/fetch.h"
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

static bool may_need_str(uint8_t directory_form, uint8_t file_form)
{
	const uint8_t table[] = {
		/* clang-format off */
		32, 0, 0, 0, 5, 0, 8, 0, 24, 0, 0, 0,	/* length, version, sizes, header's length */
		1, 1, 1, 0, 1, 2, 0,			/* the line program, with one opcode */
		1, DW_LNCT_path, directory_form, 2, 'a', 'b', 'c', 0, 'd', 'e', 'f', 0,
		2, DW_LNCT_directory_index, DW_FORM_udata, DW_LNCT_path, file_form,
		/* clang-format on */
	};

	return dwarf_lines_may_need_str(cursor_over(table, sizeof(table)));
}

TEST(paths_in_debug_str_are_noticed_among_directories_and_among_files)
{
	CHECK(!may_need_str(DW_FORM_line_strp, DW_FORM_line_strp));
	CHECK(!may_need_str(DW_FORM_string, DW_FORM_string));
	CHECK(may_need_str(DW_FORM_strp, DW_FORM_line_strp));
	CHECK(may_need_str(DW_FORM_line_strp, DW_FORM_strp));
	CHECK(may_need_str(DW_FORM_string, DW_FORM_strp));
}
