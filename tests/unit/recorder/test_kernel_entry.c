/* An NMI in the kernel's entry code. No test machine has hardware counters to send a real one. */
#include "recorder/rig.h"
#include "walk/kernel_entry.h"

#define SAVED_BYTES 168
#define SAVED_ADDR (0xffffc90000404000 - SAVED_BYTES)

TEST(registers_are_trusted_once_the_kernel_s_stack_pointer_is_below_them)
{
	static const struct {
		uint64_t sp;
		bool is_entering;
	} cases[] = {
		{ 0x7ffc12345678, true },	    /* a system call's first instructions */
		{ 0xfffffe0000003000, true },	    /* the entry trampoline's stack */
		{ SAVED_ADDR + SAVED_BYTES, true }, /* nothing is pushed yet */
		{ SAVED_ADDR + 8, true },	    /* all but one are */
		{ SAVED_ADDR, false },
		{ SAVED_ADDR - 4096, false },
		{ 0xffffc90000800f00, false }, /* an interrupt's stack, which may lie higher */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		CHECK_EQ(x86_is_entering_kernel(cases[i].sp, SAVED_ADDR, SAVED_BYTES),
			 cases[i].is_entering);
}

TEST(a_sample_with_half_saved_registers_is_cut_with_that_cause)
{
	const struct health *health;
	struct rig rig auto_rig;

	rig_open(&rig, CAPTURE_CPU);
	made_sample(&rig.tape, RIG_PID, 0)->flags = SAMPLE_NO_USER_STACK | SAMPLE_REGS_HALF_SAVED;
	health = rig_take(&rig);
	CHECK_EQ(health->causes[CAUSE_ENTERING_KERNEL], 1);
	CHECK_EQ(health->complete_stacks, 0);
}
