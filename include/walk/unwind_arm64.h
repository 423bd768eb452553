/*
 * What the unwind step knows of arm64: which registers a function preserves, where a signal frame
 * keeps them, and which instructions show that a frame is not yet set up.
 *
 * Each processor's header defines the same names. Include it through unwind_rule.h.
 */
#pragma once

#define ARCH_LINK_REG ARCH_REG_LR

/* The registers that a function must preserve: x19 to x29. */
#define ARCH_SAVED_COUNT 11
#define ARCH_SAVED_FP 10

UNWIND_INLINE __u32 arch_saved_reg(__u32 index)
{
	return index + 19;
}

/* ARCH_SAVED_COUNT or more for any other register. */
UNWIND_INLINE __u32 arch_saved_index(__u32 reg)
{
	return reg - 19;
}

/* From the stack pointer in a signal trampoline, past a siginfo, to the registers in a ucontext. */
#define ARCH_SIGNAL_REGS_OFFSET 312

UNWIND_INLINE __u64 arch_signal_reg(const struct user_regs *saved, __u32 reg)
{
	return saved->r[reg];
}

/* 32-bit Arm programs are not unwound. */
#define arch_narrow_signal_reg arch_signal_reg

/* `code` holds the 8 bytes at the instruction pointer. */
UNWIND_INLINE enum frame_stage arch_frame_stage(__u64 code)
{
	__u32 word = (__u32)code;

	if (word == 0x910003fd) /* mov x29, sp */
		return STAGE_PUSHED;
	/* stp x29, x30, [sp, #-N]!; ret; paciasp and pacibsp; autiasp and autibsp */
	if ((word & 0xffc07fff) == 0xa9807bfd || word == 0xd65f03c0 ||
	    (word & ~0xc0U) == 0xd503233f)
		return STAGE_ABSENT;
	return STAGE_SET;
}

#define ARCH_GO_G_REG 28
/* In the frame of runtime.asmcgocall: from the goroutine to the depth of its stack. */
#define ARCH_GO_DEPTH_OFFSET 8
/* In the frame of runtime.cgocallback: where the system stack ended before. */
#define ARCH_GO_OUTER_SP_OFFSET 16
