/* arm64's rules and step, compiled for it on whatever host runs the tests. */
#include "unwind/arm64_reader.h"

#define cfi_expression_constant arm64_cfi_expression_constant
#define cfi_program_make arm64_cfi_program_make
#define sframe_rule_at arm64_sframe_rule_at
#define sframe_table_open arm64_sframe_table_open
#define cfi_row_rule arm64_cfi_row_rule
#define file_rules_program arm64_file_rules_program
#define cfi_expression_reduce arm64_cfi_expression_reduce
#define cfi_rule_at arm64_cfi_rule_at
#define file_rules_bytes arm64_file_rules_bytes
#define file_rules_close arm64_file_rules_close
#define file_rules_ends_call arm64_file_rules_ends_call
#define file_rules_find_root arm64_file_rules_find_root
#define file_rules_has_go arm64_file_rules_has_go
#define file_rules_release_pages arm64_file_rules_release_pages
#define file_rules_source arm64_file_rules_source
#define file_rules_from_code arm64_file_rules_from_code
#define file_rules_from_tables arm64_file_rules_from_tables
#define file_rules_open arm64_file_rules_open
#define file_rules_word_bytes arm64_file_rules_word_bytes
#define go_rule_at arm64_go_rule_at

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "unwind/rules/cfi.c"
#include "unwind/rules/cfi_expression.c"
#include "unwind/rules/cfi_program.c"
#include "unwind/rules/cfi_row.c"
#include "unwind/rules/file_rules.c"
#include "unwind/rules/go_rules.c"
#include "unwind/rules/sframe.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "unit.h"
#include "unwind/image.h"
#include "walk/unwind_step.h"

#define STACK 0x7000000
#define SIGNATURE 0x003a000000000000

struct unwind_memory {
	uint64_t words[128]; /* from STACK up */
};

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	if (addr - STACK >= sizeof(memory->words))
		return false;
	*word = memory->words[(addr - STACK) / 8];
	return true;
}

/* No rule needs it. */
UNWIND_INLINE UNUSED bool unwind_read_code(struct unwind_memory *memory UNUSED, __u64 addr UNUSED,
					   __u64 *code)
{
	*code = 0;
	return false;
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	memcpy(regs, &memory->words[(addr - STACK) / 8], sizeof(*regs));
	return true;
}

static struct code_reading read_file(const struct elf_file *file, uint64_t addr, bool is_return)
{
	struct code_reading reading;

	code_read(&(struct code_source){ .file = file }, addr, is_return, &reading);
	return reading;
}

static struct unwind_rule certain_rule(const struct elf_file *file, uint64_t addr, bool is_return)
{
	const struct code_reading reading = read_file(file, addr, is_return);

	return code_reading_rule(&reading);
}

struct thread {
	struct file_rules *rules;
	struct unwind_state state;
	struct unwind_memory memory;
};

static void thread_free(struct thread *thread)
{
	file_rules_close(thread->rules);
}

static void stop_at(struct thread *thread, uint64_t pc, uint64_t sp, uint64_t fp, uint64_t lr)
{
	const struct user_regs regs = {
		{ [ARCH_REG_IP] = pc, [ARCH_REG_SP] = sp, [ARCH_REG_FP] = fp, [ARCH_REG_LR] = lr }
	};

	unwind_start(&thread->state, &regs, 8, machine_code_mask());
}

static enum unwind_end step(struct thread *thread)
{
	uint64_t addr = unwind_address(&thread->state);
	struct rule_span span;

	if (file_rules_from_tables(thread->rules, addr, &span))
		span.rule =
			file_rules_from_code(thread->rules, addr, !thread->state.is_interrupted);
	return unwind_step(&thread->state, &span.rule, &thread->memory);
}

#define CHECK_CALLER(thread, pc, sp, fp)                                                           \
	do {                                                                                       \
		CHECK_EQ(step(thread), UNWIND_GOES_ON);                                            \
		CHECK_EQ((thread)->state.regs.r[ARCH_REG_IP], pc);                                 \
		CHECK_EQ((thread)->state.regs.r[ARCH_REG_SP], sp);                                 \
		CHECK_EQ(unwind_reg(&(thread)->state, &(thread)->memory, ARCH_REG_FP), fp);        \
	} while (0)

/* paciasp; stp x29, x30, [sp, #-48]!; mov x29, sp; bl; ldp x29, x30, [sp], #48; autiasp; ret */
static const uint32_t function[] = { 0xd503233f, 0xa9bd7bfd, 0x910003fd, 0x94000040,
				     0xa8c37bfd, 0xd50323bf, 0xd65f03c0 };

/* That function lies at 0x1100 with an FDE, and at 0x1200 without. */
static void load(struct thread *thread)
{
	/* adrp x16; ldr x17, [x16]; add x16, x16, #0; br x17 */
	static const uint32_t plt[] = { 0x90000010, 0xf9400211, 0x91000210, 0xd61f0220 };
	/* mov x0, sp; bl; br x21 */
	static const uint32_t entry[] = { 0x910003e0, 0x94000040, 0xd61f02a0 };
	/* nop; mov x8, #139; svc #0 */
	static const uint32_t trampoline[] = { 0xd503201f, 0xd2801168, 0xd4000001 };
	/* stp x29, x30, [sp, #-48]!; mov x29, sp; bl */
	static const uint32_t never_returns[] = { 0xa9bd7bfd, 0x910003fd, 0x94000040 };
	struct image image = { .machine = EM_AARCH64 };

	image_add_code(&image, IMAGE_CODE_VADDR, entry, sizeof(entry));
	image_add_code(&image, 0x1100, function, sizeof(function));
	image_add_fde(&image, 0x1100, sizeof(function),
		      BYTES("\x41\x2d\x41\x0e\x30\x9d\x06\x9e\x05\x43\xde\xdd\x0e\0\x41\x2d"));
	image_add_code(&image, 0x1200, function, sizeof(function));
	image_add_code(&image, 0x1300, plt, sizeof(plt));
	image_add_code(&image, 0x1400, trampoline, sizeof(trampoline));
	image_add_code(&image, 0x1500, never_returns, sizeof(never_returns));
	image_add_code(&image, 0x150c, function, sizeof(function));
	REQUIRE(!file_rules_open(image_open(&image), &thread->rules));
}

TEST(signed_return_address_is_found_at_every_instruction)
{
	struct thread thread with_cleanup(
		thread_free) = { .memory.words = { 0xf0, SIGNATURE | 0x1008 } };

	load(&thread);
	for (uint64_t i = 0; i < 2 * ARRAY_SIZE(function); i++) {
		uint64_t index = i / 2, has_tables = i % 2;
		bool has_frame = index >= 2 && index <= 4;

		stop_at(&thread, (has_tables ? 0x1100 : 0x1200) + 4 * index,
			STACK + (has_frame ? 0 : 48), index == 3 || index == 4 ? STACK : 0xf0,
			index == 4 ? 0xbad0 : SIGNATURE | 0x1008);
		CHECK_CALLER(&thread, 0x1008, STACK + 48, 0xf0);
		CHECK_EQ(step(&thread), UNWIND_AT_TOP);
	}
}

TEST(frame_after_a_frame_pointer_step_is_placed_by_its_own_record)
{
	struct thread thread with_cleanup(
		thread_free) = { .memory.words = { STACK + 48, 0x1110, [6] = 0xf0, 0x1008 } };

	load(&thread);
	stop_at(&thread, 0x1308, STACK, STACK, 0x150c);
	CHECK_CALLER(&thread, 0x150c, STACK, STACK);
	/* Its code never returns, so only the stack can prove that it has set x29. */
	CHECK_EQ(step(&thread), UNWIND_NO_RULE);
	CHECK_EQ(unwind_frame_pointer(&thread.state, RULE_GUESSED, &thread.memory), UNWIND_GOES_ON);
	CHECK_EQ(thread.state.regs.r[ARCH_REG_SP], STACK + 16);
	CHECK_CALLER(&thread, 0x1008, STACK + 96, 0xf0);
}

TEST(resolver_whose_table_forgets_what_the_plt_pushed_has_its_true_frame)
{
	static struct cfi_program program;
	const struct cfi_row row = {
		.cfa = { .place = CFI_IS, .base = ARCH_REG_SP, .offset = 208 },
		.columns[ARCH_REG_LR] = { .place = CFI_AT, .base = UNWIND_REG_CFA, .offset = 8 },
	};
	const struct cfi_function traits = { ARCH_REG_LR, 8, false };
	const struct unwind_rule rule = cfi_row_rule(&row, traits, 0, 4, &program).rule;

	CHECK_EQ(rule.cfa_offset, 224);
	CHECK_EQ(rule.return_offset, -8);
}

TEST(caller_of_a_plt_entry_may_use_x29_for_anything)
{
	struct thread thread with_cleanup(thread_free) = { .memory.words = { 0xf0, 0x1008 } };

	load(&thread);
	stop_at(&thread, 0x1308, STACK, 1, 0x1110);
	CHECK_CALLER(&thread, 0x1110, STACK, 1);
	CHECK_CALLER(&thread, 0x1008, STACK + 48, 0xf0);
}

TEST(record_of_zeros_is_the_first_only_at_the_bottom_of_its_frame)
{
	struct thread thread with_cleanup(thread_free) = { .memory.words = { [5] = 0x1008 } };

	load(&thread);
	CHECK(read_file(thread.rules->file, 0x150c, true).never_returns);
	CHECK(!read_file(thread.rules->file, 0x1210, true).never_returns);
	stop_at(&thread, 0x1508, STACK, STACK, 0);
	CHECK(unwind_has_first_record(&thread.state, &thread.memory));
	stop_at(&thread, 0x1508, STACK, STACK + 16, 0);
	CHECK(!unwind_has_first_record(&thread.state, &thread.memory));
	stop_at(&thread, 0x1508, STACK + 32, STACK + 32, 0);
	CHECK(!unwind_has_first_record(&thread.state, &thread.memory));
}

#define SP ARCH_REG_SP
#define FP ARCH_REG_FP
#define IN_LINK 0

/* A rule for the first instruction. `x19_offset` is 0 if that register is not saved. */
static const struct reading {
	const char *text;
	uint32_t code[8];
	uint8_t cfa_reg;
	int32_t cfa_offset, return_offset, x19_offset;
} readings[] = {
	/* clang-format off */
	{ "add sp, sp, #32; ret",
	  { 0x910083ff, 0xd65f03c0 }, SP, 32, IN_LINK, 0 },
	{ "bl .; ldp x19, x30, [sp], #16; ret",
	  { 0x94000000, 0xa8c17bf3, 0xd65f03c0 }, SP, 16, -8, -16 },
	{ "ldr x19, [sp, #16]; ldr x30, [sp], #32; b .+8; udf #0; retaa",
	  { 0xf9400bf3, 0xf84207fe, 0x14000002, 0x0, 0xd65f0bff }, SP, 32, -32, -16 },
	{ "str x30, [sp, #8]; bl .; ldr x30, [sp, #8]; add sp, sp, #16; ret",
	  { 0xf90007fe, 0x94000000, 0xf94007fe, 0x910043ff, 0xd65f03c0 }, SP, 16, IN_LINK, 0 },
	{ "sub sp, sp, x0; mov sp, x29; ldp x29, x30, [sp], #48; ret",
	  { 0xcb2063ff, 0x910003bf, 0xa8c37bfd, 0xd65f03c0 }, FP, 48, -40, 0 },
	{ "ldp x29, x30, [sp]; mov x12, #5008; add sp, sp, x12; br x1",
	  { 0xa9407bfd, 0xd282720c, 0x8b2c63ff, 0xd61f0020 }, SP, 5008, -5000, 0 },
	{ "ldp q8, q9, [sp], #32; ldr d10, [sp], #16; add sp, sp, #1, lsl #12; ret",
	  { 0xacc127e8, 0xfc4107ea, 0x914007ff, 0xd65f03c0 }, SP, 4144, IN_LINK, 0 },
	{ "tbz w0, #1, .+12; bl .; ret; add sp, sp, #16; ret",
	  { 0x36080060, 0x94000000, 0xd65f03c0, 0x910043ff, 0xd65f03c0 }, SP, 16, IN_LINK, 0 },
	{ "stp x29, x30, [sp, #-16]!; bl .; brk #0",
	  { 0xa9bf7bfd, 0x94000000, 0xd4200000 }, SP, 0, IN_LINK, 0 },
	{ "and sp, x0, #-16; ret",
	  { 0x927cec1f, 0xd65f03c0 }, RULE_NO_REG, 0, 0, 0 },
	{ "bl .; sub sp, sp, #16; str x30, [sp]; ldr x30, [sp], #16; ret",
	  { 0x94000000, 0xd10043ff, 0xf90003fe, 0xf84107fe, 0xd65f03c0 }, RULE_NO_REG, 0, 0, 0 },
	{ "mov x16, x1; br x16",
	  { 0xaa0103f0, 0xd61f0200 }, SP, 0, IN_LINK, 0 },
	{ "add x16, x1, w0, sxtb #2; br x16",
	  { 0x8b208830, 0xd61f0200 }, RULE_NO_REG, 0, 0, 0 },
	{ "ldr x17, [x1, x0, lsl #3]; br x17",
	  { 0xf8607831, 0xd61f0220 }, RULE_NO_REG, 0, 0, 0 },
	{ "br x1",
	  { 0xd61f0020 }, RULE_NO_REG, 0, 0, 0 },
	/* clang-format on */
};

TEST(code_without_tables_is_followed_to_its_return)
{
	for (const struct reading *want = readings; want < readings + ARRAY_SIZE(readings);
	     want++) {
		struct image image = { .machine = EM_AARCH64 };
		struct elf_file *file with_cleanup(elf_file_closep) = NULL;
		struct code_reading reading;
		struct unwind_rule rule;

		image_add_code(&image, 0x1100, want->code, sizeof(want->code));
		file = image_open(&image);
		reading = read_file(file, 0x1100, false);
		rule = reading.count && !reading.is_certain ? reading.rules[0].rule
							    : code_reading_rule(&reading);
		CHECK_MSG(rule.cfa_reg == want->cfa_reg && rule.cfa_offset == want->cfa_offset &&
				  rule.return_offset == want->return_offset &&
				  (rule.saved[0] ? rule.saved_offset + 8 * (rule.saved[0] - 1)
						 : 0) == want->x19_offset,
			  "%s", want->text);
	}
}

TEST(any_code_gives_a_frame_that_lies_above_its_stack_pointer)
{
	struct image image = { .machine = EM_AARCH64 };
	struct elf_file *file with_cleanup(elf_file_closep) = NULL;
	size_t frames = 0;

	/* Instructions that matter, half of them with one bit changed. */
	for (uint64_t at = IMAGE_CODE_VADDR; at < IMAGE_DATA_VADDR; at += 4) {
		const struct reading *from = &readings[unit_random_below(ARRAY_SIZE(readings))];
		const uint32_t word = from->code[unit_random_below(3)] ^
				      (uint32_t)(1ULL << unit_random_below(64));

		image_add_code(&image, at, &word, sizeof(word));
	}
	file = image_open(&image);
	for (uint64_t at = IMAGE_CODE_VADDR; at < IMAGE_DATA_VADDR; at += 4) {
		const struct unwind_rule rule = certain_rule(file, at, at % 8);

		frames += rule.cfa_reg == SP;
		CHECK(rule.cfa_reg != SP ||
		      (rule.return_offset <= 0 && rule.cfa_offset + rule.return_offset >= 0));
		CHECK(at % 8 == 0 || rule.return_reg != ARCH_REG_LR);
	}
	CHECK_GT(frames, 100);
}

TEST(link_register_is_not_used_twice)
{
	struct thread thread with_cleanup(thread_free) = { 0 };

	load(&thread);
	stop_at(&thread, 0x1100, STACK, 0, 0x1104);
	CHECK_EQ(step(&thread), UNWIND_GOES_ON);
	CHECK_EQ(step(&thread), UNWIND_BAD_FRAME);
}

TEST(signal_frame_restores_the_link_register)
{
	/* A siginfo, the head of a ucontext and the faulting address come before x0. */
	const size_t x0 = (128 + 176 + 8) / 8;
	struct thread thread with_cleanup(thread_free) = { 0 };

	load(&thread);
	memcpy(&thread.memory.words[x0 + 29], (uint64_t[]){ 0xf0, 0x1008, STACK + 0x2000, 0x1100 },
	       32);
	stop_at(&thread, 0x1100, STACK, 0xe0, 0x1404);
	CHECK_CALLER(&thread, 0x1404, STACK, 0xe0);
	CHECK_CALLER(&thread, 0x1100, STACK + 0x2000, 0xf0);
	CHECK_CALLER(&thread, 0x1008, STACK + 0x2000, 0xf0);
}

TEST(go_keeps_the_link_register_at_the_bottom_of_a_frame)
{
	static const struct image_go_function functions[] = { { "runtime.asyncPreempt", 32, 0, 32,
								0 },
							      { "main.leaf", 32, 0, 0, 0 },
							      { "main.caller", 32, 0, 48, 0 },
							      { "runtime.goexit", 32, 0, 0, 0 } };
	struct thread thread with_cleanup(thread_free) = {
		.memory.words = { [1] = 0xe0, 0x1128, [6] = 0x1150, 0xf0, 0x1164 }
	};
	struct image image = { .machine = EM_AARCH64 };

	image_add_go(&image, IMAGE_GO_1_26, 0x1100, functions, ARRAY_SIZE(functions));
	REQUIRE_OK(file_rules_open(image_open(&image), &thread.rules));
	stop_at(&thread, 0x1110, STACK + 16, STACK + 8, 0xbad0);
	CHECK_CALLER(&thread, 0x1128, STACK + 64, 0xe0);
	CHECK_CALLER(&thread, 0x1150, STACK + 64, 0xe0);
	CHECK_CALLER(&thread, 0x1164, STACK + 112, 0xf0);
	CHECK_EQ(step(&thread), UNWIND_AT_TOP);
	/* The link register that a faked call has pushed may lie outside the copy. */
	stop_at(&thread, 0x1100, STACK + 0x10000, 0, 0x1128);
	CHECK_EQ(step(&thread), UNWIND_UNREADABLE);
}

TEST(go_assembly_may_make_room_below_its_link_register)
{
	static const struct image_go_function calls_c = { "runtime.callCgoMmap", 32, 0, 16, 16 };
	struct thread thread with_cleanup(thread_free) = { .memory.words = { [1] = 0xf0, 0x1008 } };
	struct image image = { .machine = EM_AARCH64 };

	image_add_go(&image, IMAGE_GO_1_18, 0x1100, &calls_c, 1);
	REQUIRE_OK(file_rules_open(image_open(&image), &thread.rules));
	stop_at(&thread, 0x1110, STACK + 16, STACK + 8, 0xbad0);
	CHECK_CALLER(&thread, 0x1008, STACK + 32, 0xf0);
	stop_at(&thread, 0x1118, STACK, STACK + 8, 0xbad0);
	CHECK_CALLER(&thread, 0x1008, STACK + 32, 0xf0);
}

TEST(way_from_c_into_go_is_unwound_at_every_instruction)
{
	/* sub sp, sp, #48; stp x29, x30, [sp, #16]; bl; ldp x29, x30, [sp, #16]; add sp, ...; ret
	 */
	static const uint32_t code[] = { 0xd100c3ff, 0xa9017bfd, 0x94000040,
					 0xa9417bfd, 0x9100c3ff, 0xd65f03c0 };
	static const struct image_go_function crosscall = { "crosscall2", sizeof(code), 0, 48, 0 };
	struct thread thread with_cleanup(thread_free) = { 0 };
	struct image image = { .machine = EM_AARCH64 };

	image_add_code(&image, 0x1100, code, sizeof(code));
	image_add_go(&image, IMAGE_GO_1_18, 0x1100, &crosscall, 1);
	REQUIRE_OK(file_rules_open(image_open(&image), &thread.rules));
	for (uint64_t i = 0; i < ARRAY_SIZE(code); i++) {
		thread.memory.words[2] = i < 2 ? 0 : 0xf0;
		thread.memory.words[3] = i < 2 ? 0 : 0x1008;
		stop_at(&thread, 0x1100 + 4 * i, STACK + (i % 5 ? 0 : 48), 0xf0,
			i == 3 ? 0xbad0 : 0x1008);
		CHECK_CALLER(&thread, 0x1008, STACK + 48, 0xf0);
	}
}
