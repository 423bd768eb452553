/* Rules made from hand-written call frame information, and followed through made-up memory. */
#include "unit.h"
#include "unwind/image.h"
#include "unwind/rules/file_rules.h"
#include "walk/unwind_program.h"

#ifdef ARCH_X86_64

#define CODE 0x1100
#define BASE 0x400000
#define STACK 0x7000000
#define RAX 0
#define RBX 3

/* Each word holds the complement of its address, and nothing below the stack can be read. */
struct unwind_memory {
	int unused;
};

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory UNUSED, __u64 addr, __u64 *word)
{
	*word = ~addr;
	return addr >= STACK;
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory UNUSED, __u64 addr UNUSED,
				    struct user_regs *regs UNUSED)
{
	return false;
}

UNUSED UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory UNUSED, __u64 addr UNUSED,
					   __u64 *code UNUSED)
{
	return false;
}

/* Register N holds 100 * N, but for these two. */
static struct unwind_state leaf(void)
{
	struct unwind_state state;
	struct user_regs regs;

	for (size_t reg = 0; reg < ARCH_REG_COUNT; reg++)
		regs.r[reg] = 100 * reg;
	regs.r[ARCH_REG_SP] = STACK;
	regs.r[ARCH_REG_IP] = BASE + CODE + 4;
	unwind_start(&state, &regs, 8, UINT64_MAX);
	return state;
}

static enum unwind_end step_by(struct unwind_state *state, const void *instructions, size_t size)
{
	struct file_rules *rules with_cleanup(file_rules_closep) = NULL;
	struct image image = { .machine = EM_X86_64 };
	struct unwind_machine machine = { 0 };
	struct rule_span span;

	image_add_fde(&image, CODE, 32, instructions, size);
	REQUIRE_OK(file_rules_open(image_open(&image), &rules));
	REQUIRE_OK(file_rules_from_tables(rules, CODE + 4, &span));
	if (span.rule.kind != RULE_PROGRAM)
		return unwind_step(state, &span.rule, NULL);
	unwind_settle(state, NULL);
	unwind_program_start(&machine, state);
	for (int i = 0; i < UNWIND_PROGRAM_STEPS_MAX && machine.next_op < (__u32)span.rule.op_count;
	     i++)
		unwind_program_run(&machine, state, NULL,
				   file_rules_program(rules)[machine.next_op]);
	return unwind_program_end(&machine, state, &span.rule);
}

/* The caller's rbx by DW_CFA_val_expression. The CFA is on the stack at first. */
static int64_t value_of(const char *expression, size_t size)
{
	char instructions[64] = { 0x16, RBX, (char)size };
	struct unwind_state state = leaf();

	memcpy(instructions + 3, expression, size);
	CHECK_EQ(step_by(&state, instructions, 3 + size), UNWIND_GOES_ON);
	return (int64_t)state.regs.r[RBX];
}

#define CHECK_VALUE(expression, value) CHECK_EQ(value_of(BYTES(expression)), (int64_t)(value))

TEST(expressions_have_dwarfs_constants_registers_and_loads)
{
	CHECK_VALUE("\x96", STACK + 8);
	CHECK_VALUE("\x4f", 31);
	CHECK_VALUE("\x08\xff", 255);
	CHECK_VALUE("\x0b\xfe\xff", -2);
	CHECK_VALUE("\x0c\0\0\0\x80", 0x80000000);
	CHECK_VALUE("\x0e\xf1\2\3\x84\5\6\7\x88", 0x88070605840302f1);
	CHECK_VALUE("\x10\x80\x01", 128);
	CHECK_VALUE("\x11\x7b", -5);
	CHECK_VALUE("\x03\0\x20\0\0\0\0\0\0", BASE + 0x2000);
	CHECK_VALUE("\x70\x05", 5);
	CHECK_VALUE("\x7b\x7f", 1099);
	CHECK_VALUE("\x92\x09\x02", 902);
	CHECK_VALUE("\x58", 800);
	CHECK_VALUE("\x80\0", BASE + CODE + 4);
	CHECK_VALUE("\x13\x9c", STACK + 8);
	CHECK_VALUE("\x06", ~(STACK + 8LL));
	CHECK_VALUE("\x94\x02", 0xfff7);
}

TEST(expressions_have_dwarfs_arithmetic)
{
	CHECK_VALUE("\x37\x32\x1c", 5);
	CHECK_VALUE("\x37\x32\x1e\x23\x03\x31\x22", 18);
	CHECK_VALUE("\x37\x1f\x32\x1b", -3);
	CHECK_VALUE("\x37\x1f\x32\x1f\x1b", 3);
	CHECK_VALUE("\x37\x34\x1d", 3);
	CHECK_VALUE("\x37\x1f\x19", 7);
	CHECK_VALUE("\x37\x19\x20", -8);
	CHECK_VALUE("\x36\x33\x1a", 2);
	CHECK_VALUE("\x36\x33\x21", 7);
	CHECK_VALUE("\x36\x33\x27", 5);
	CHECK_VALUE("\x33\x34\x24", 48);
	CHECK_VALUE("\x33\x08\x40\x24", 0);
	CHECK_VALUE("\x38\x1f\x31\x25", INT64_MAX - 3);
	CHECK_VALUE("\x38\x1f\x31\x26", -4);
}

TEST(expressions_compare_signed_numbers)
{
	for (int left = -1; left <= 1; left++) {
		/* DW_OP_eq, ge, gt, le, lt and ne, with a right side of 0. */
		const bool want[] = {
			left == 0, left >= 0, left > 0, left <= 0, left < 0, left != 0
		};

		for (size_t i = 0; i < ARRAY_SIZE(want); i++) {
			const char code[] = {
				0x3a, 0x09, (char)left, 0x30, (char)(0x29 + i), 0x22
			};

			CHECK_EQ(value_of(code, sizeof(code)), 10 + want[i]);
		}
	}
}

/* Makes the top three values the digits of one number, the top being the first. */
#define DIGITS "\x3a\x1e\x22\x3a\x1e\x22"

TEST(expressions_shuffle_their_stack_and_jump)
{
	CHECK_VALUE("\x31\x32\x33" DIGITS, 321);
	CHECK_VALUE("\x31\x32\x33\x16" DIGITS, 231);
	CHECK_VALUE("\x31\x32\x33\x17" DIGITS, 213);
	CHECK_VALUE("\x31\x32\x12" DIGITS, 221);
	CHECK_VALUE("\x31\x32\x14" DIGITS, 121);
	CHECK_VALUE("\x31\x32\x33\x15\x02" DIGITS, 132);
	CHECK_VALUE("\x31\x2f\x01\0\x32", 1);
	CHECK_VALUE("\x31\x30\x28\x01\0\x32", 2);
	CHECK_VALUE("\x35\x30\x23\x08\x16\x31\x1c\x16\x14\x28\xf6\xff", 40);
}

TEST(register_that_cannot_be_worked_out_is_lost_and_the_step_goes_on)
{
	CHECK_VALUE("\x31\x30\x1b", UNWIND_LOST); /* a division by zero */
	CHECK_VALUE("\x22", UNWIND_LOST);	  /* too few values */
	CHECK_VALUE("\x30\x06", UNWIND_LOST);	  /* no such memory */
	CHECK_VALUE("\x92\x2e\0", UNWIND_LOST);	  /* a vector register */
	CHECK_VALUE("\x98\0\0", UNWIND_LOST);	  /* a call */
	CHECK_VALUE("\x2f\xfe\xff", UNWIND_LOST); /* a jump into an operand */
}

TEST(step_fails_on_an_endless_loop_or_a_lost_register_and_stays_where_it_was)
{
	struct unwind_state state = leaf();

	CHECK_EQ(step_by(&state, BYTES("\x0f\x03\x2f\xfd\xff")), UNWIND_BAD_RULE);
	CHECK_EQ(step_by(&state, BYTES("\x0f\x04\x70\0\x06\x06")), UNWIND_UNREADABLE);
	CHECK_EQ(state.regs.r[ARCH_REG_SP], STACK);
	CHECK_EQ(step_by(&state, BYTES("\x07\x09")), UNWIND_GOES_ON);
	CHECK_EQ(step_by(&state, BYTES("\x0c\x09\x08")), UNWIND_BAD_RULE);
	CHECK_EQ(step_by(&state, BYTES("\x0f\x04\x79\0\x12\x22")), UNWIND_BAD_RULE);
}

TEST(every_kind_of_column_gives_any_register)
{
	struct unwind_state state = leaf();

	/* rax at CFA + 16, rdx in r8, rcx = CFA - 24, rsi at an expression, rsp the same */
	CHECK_EQ(step_by(&state,
			 BYTES("\x11\0\x7e\x09\x01\x08\x14\x02\x03\x10\x04\x02\x77\x20\x08\x07")),
		 UNWIND_GOES_ON);
	CHECK_EQ(unwind_reg(&state, NULL, RAX), ~(STACK + 24ULL));
	CHECK_EQ(unwind_reg(&state, NULL, 1), 800);
	CHECK_EQ(unwind_reg(&state, NULL, 2), STACK - 16);
	CHECK_EQ(unwind_reg(&state, NULL, 4), ~(STACK + 32ULL));
	CHECK_EQ(unwind_reg(&state, NULL, 5), 500);
	CHECK_EQ(state.regs.r[ARCH_REG_SP], STACK);
	/* The same step again would change nothing. */
	CHECK_EQ(step_by(&state, BYTES("\x08\x07")), UNWIND_BAD_FRAME);
}

TEST(return_after_a_pop_that_the_table_omits_has_no_frame)
{
	struct file_rules *rules with_cleanup(file_rules_closep) = NULL;
	struct image image = { .machine = EM_X86_64 };
	struct rule_span span;

	image_add_code(&image, CODE, BYTES("\x55\x90\x5d\xc3\x90"));
	image_add_fde(&image, CODE, 32, BYTES("\x41\x0e\x10"));
	REQUIRE_OK(file_rules_open(image_open(&image), &rules));
	for (uint64_t at = CODE + 1; at <= CODE + 4; at++) {
		REQUIRE_OK(file_rules_from_tables(rules, at, &span));
		CHECK_EQ(span.rule.cfa_offset, at == CODE + 3 ? 8 : 16);
		CHECK_EQ(span.end, at < CODE + 3    ? CODE + 3
				   : at == CODE + 3 ? CODE + 4
						    : CODE + 32);
	}
}

TEST(registers_alone_tell_another_walk_which_of_them_are_lost)
{
	struct unwind_state state = leaf(), next;

	CHECK_EQ(step_by(&state, BYTES("\x0e\x10\x83\x02")), UNWIND_GOES_ON);
	unwind_settle(&state, NULL);
	unwind_start(&next, &state.regs, 8, UINT64_MAX);
	CHECK_EQ(unwind_reg(&next, NULL, RBX), ~(uint64_t)STACK);
	CHECK_EQ(unwind_reg(&next, NULL, 9), 900);
	unwind_move(&state, BASE, STACK + 64, 0);
	unwind_settle(&state, NULL);
	unwind_start(&next, &state.regs, 8, UINT64_MAX);
	CHECK_EQ(unwind_fetch_reg(&next, NULL, 9, &(__u64){ 0 }), UNWIND_BAD_RULE);
}

#endif
