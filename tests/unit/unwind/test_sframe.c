/* Rows of .sframe that Debian's assembler does not write, by the format's description. */
#include "unit.h"
#include "unwind/image.h"
#include "unwind/rules/sframe.h"

#ifdef ARCH_X86_64

#define SECTION 0x5000
#define CODE 0x1000
#define STARTS_COUNT_FROM_ENTRY 4

/* One function of 64 bytes, in version 3. `rows` starts with their number, and three attributes. */
static struct rule_span rule_at(uint64_t offset, const char *rows, size_t size)
{
	static struct cfi_program program;
	const struct {
		int64_t start;
		uint32_t bytes, rows_off;
	} entry = { CODE - (SECTION + 28), 64, 0 };
	const struct sframe_table table = { .functions = cursor_over(&entry, sizeof(entry)),
					    .rows = cursor_over(rows, size),
					    .elf_vaddr = SECTION,
					    .functions_vaddr = SECTION + 28,
					    .function_count = 1,
					    .version = 3,
					    .flags = STARTS_COUNT_FROM_ENTRY,
					    .return_offset = -8 };
	struct rule_span span;

	return sframe_rule_at(&table, CODE + offset, &span, &program) ? span
								      : (struct rule_span){ 0 };
}

TEST(sframe_row_holds_until_the_next_and_loses_the_registers_that_it_does_not_track)
{
	const char rows[] = "\2\0\0\0\0"
			    "\0\x03\x08"
			    "\x04\x24\x10\0\xf0\xff";
	const struct rule_span first = rule_at(3, BYTES(rows)), second = rule_at(4, BYTES(rows));

	CHECK_EQ(first.end, CODE + 4);
	CHECK_EQ(first.rule.cfa_reg, ARCH_REG_SP);
	CHECK_EQ(first.rule.saved[ARCH_SAVED_FP], RULE_SAVED_SAME);
	CHECK_EQ(first.rule.saved[1], RULE_SAVED_LOST);
	CHECK_EQ(second.end, CODE + 64);
	CHECK_EQ(second.rule.cfa_reg, ARCH_REG_FP);
	CHECK_EQ(second.rule.cfa_offset, 16);
	CHECK_EQ(second.rule.saved_offset, -16);
	CHECK_EQ(rule_at(64, BYTES(rows)).rule.kind, RULE_UNKNOWN);
}

TEST(sframe_rows_repeat_for_each_stub)
{
	const char rows[] = "\2\0\x10\0\x10"
			    "\0\x03\x08"
			    "\x0b\x03\x10";

	CHECK_EQ(rule_at(42, BYTES(rows)).rule.cfa_offset, 8);
	CHECK_EQ(rule_at(42, BYTES(rows)).end, CODE + 43);
	CHECK_EQ(rule_at(43, BYTES(rows)).rule.cfa_offset, 16);
	CHECK_EQ(rule_at(43, BYTES(rows)).end, CODE + 48);
}

TEST(flexible_sframe_row_gives_a_realigned_frame)
{
	/* The CFA is stored at rbp - 8, the return address is as usual, and rbp is stored at rbp.
	 */
	const struct unwind_rule rule = rule_at(0, BYTES("\1\0\0\1\0\0\x0a\x33\xf8\0\x33\0")).rule;

	CHECK_EQ(rule.kind, RULE_FRAME);
	CHECK_EQ(rule.flags, RULE_CFA_IS_STORED | RULE_SAVED_FROM_FP);
	CHECK_EQ(rule.cfa_reg, ARCH_REG_FP);
	CHECK_EQ(rule.cfa_offset, -8);
	CHECK_EQ(rule.return_offset, -8);
	/* The return address is in rdi. */
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\1\0\0\x08\x39\0\x29\0")).rule.kind, RULE_PROGRAM);
}

TEST(sframe_row_without_words_is_a_root_and_a_damaged_one_is_none)
{
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\0\0\0\x01")).rule.kind, RULE_TOP);
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\0\0\0\x03")).rule.kind, RULE_DAMAGED);
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\0\0\0\x07\1\2\3")).rule.kind, RULE_DAMAGED);
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\2\0\0\x03\x08")).rule.kind, RULE_DAMAGED);
	CHECK_EQ(rule_at(0, BYTES("\1\0\x10\0\0\0\x03\x08")).rule.kind, RULE_DAMAGED);
	CHECK_EQ(rule_at(0, BYTES("\1\0\0\1\0\0\x04\x02\x08")).rule.kind, RULE_DAMAGED);
}

#endif
