/* arm64's rules and step, compiled for it on whatever host runs the tests. */
#define __TARGET_ARCH_arm64
#define cfi_expression_reduce arm64_cfi_expression_reduce
#define cfi_rule_at arm64_cfi_rule_at
#define file_rules_bytes arm64_file_rules_bytes
#define file_rules_close arm64_file_rules_close
#define file_rules_ends_call arm64_file_rules_ends_call
#define file_rules_from_code arm64_file_rules_from_code
#define file_rules_from_tables arm64_file_rules_from_tables
#define file_rules_open arm64_file_rules_open
#define file_rules_word_bytes arm64_file_rules_word_bytes
#define go_rule_at arm64_go_rule_at
#define machine_code_mask arm64_code_mask
#define machine_entry_end arm64_entry_end
#define machine_follows_call arm64_follows_call
#define machine_go_fp_offset arm64_go_fp_offset
#define machine_go_goroutine_offset arm64_go_goroutine_offset
#define machine_go_rule arm64_go_rule
#define machine_known_code arm64_known_code
#define machine_read_rule arm64_read_rule
#define machine_reg arm64_reg
#define machine_runs arm64_runs

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "unwind/cfi.c"
#include "unwind/cfi_expression.c"
#include "unwind/file_rules.c"
#include "unwind/go_rules.c"
#include "unwind/machine_arm64.c"
/* NOLINTEND(bugprone-suspicious-include) */

#include "unit.h"
#include "unwind/image.h"
#include "unwind_step.h"

#define STACK 0x7000000
#define SIGNATURE 0x003a000000000000

struct unwind_memory {
	uint64_t words[128]; /* from STACK up */
	uint64_t code;
};

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	if (addr - STACK >= sizeof(memory->words))
		return false;
	*word = memory->words[(addr - STACK) / 8];
	return true;
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	memcpy(regs, &memory->words[(addr - STACK) / 8], sizeof(*regs));
	return true;
}

UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory, __u64 addr UNUSED, __u64 *code)
{
	*code = memory->code;
	return true;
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
	struct image image = { .machine = EM_AARCH64 };

	image_add_code(&image, IMAGE_CODE_VADDR, entry, sizeof(entry));
	image_add_code(&image, 0x1100, function, sizeof(function));
	image_add_fde(&image, 0x1100, sizeof(function),
		      BYTES("\x41\x2d\x41\x0e\x30\x9d\x06\x9e\x05\x43\xde\xdd\x0e\0\x41\x2d"));
	image_add_code(&image, 0x1200, function, sizeof(function));
	image_add_code(&image, 0x1300, plt, sizeof(plt));
	image_add_code(&image, 0x1400, trampoline, sizeof(trampoline));
	REQUIRE_OK(file_rules_open(image_open(&image), &thread->rules));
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
		thread.memory.code = function[index];
		CHECK_CALLER(&thread, 0x1008, STACK + (has_frame && !has_tables ? 16 : 48), 0xf0);
		CHECK_EQ(step(&thread), UNWIND_AT_TOP);
	}
}

TEST(frame_after_a_frame_pointer_step_is_placed_by_its_own_record)
{
	struct thread thread with_cleanup(
		thread_free) = { .memory.words = { STACK + 48, 0x1110, [6] = 0xf0, 0x1008 } };

	load(&thread);
	stop_at(&thread, 0x1308, STACK, STACK, 0x1210);
	CHECK_CALLER(&thread, 0x1210, STACK, STACK);
	CHECK_CALLER(&thread, 0x1110, STACK + 16, STACK + 48);
	CHECK_CALLER(&thread, 0x1008, STACK + 96, 0xf0);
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
	static const struct image_go_function functions[] = { { "runtime.asyncPreempt", 32, 0, 32 },
							      { "main.leaf", 32, 0, 0 },
							      { "main.caller", 32, 0, 48 },
							      { "runtime.goexit", 32, 0, 0 } };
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
}
