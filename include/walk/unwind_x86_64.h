/*
 * What the unwind step knows of x86-64: which registers a function preserves, where a signal frame
 * keeps them, and which instructions show that a frame is not yet set up.
 *
 * Each processor's header defines the same names. Include it through unwind_rule.h.
 */
#pragma once

/* A call pushes its return address. */
#define ARCH_LINK_REG RULE_NO_REG

/* The registers that a function must preserve: rbp, rbx and r12 to r15. */
#define ARCH_SAVED_COUNT 6
#define ARCH_SAVED_FP 0

UNWIND_INLINE __u32 arch_saved_reg(__u32 index)
{
	return index == 0 ? ARCH_REG_FP : index == 1 ? 3 : index + 10;
}

/* ARCH_SAVED_COUNT or more for any other register. */
UNWIND_INLINE __u32 arch_saved_index(__u32 reg)
{
	return reg == ARCH_REG_FP ? 0 : reg == 3 ? 1 : reg >= 12 ? reg - 10 : ARCH_SAVED_COUNT;
}

/* From the stack pointer in a 64-bit signal trampoline to the registers in its ucontext. */
#define ARCH_SIGNAL_REGS_OFFSET 40

/* They lie as r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip. */
UNWIND_INLINE __u64 arch_signal_reg(const struct user_regs *saved, __u32 reg)
{
	return saved->r[reg < 8 ? (0xfa89becdU >> 4 * reg) & 15 : reg < 16 ? reg - 8 : 16];
}

/* In 32-bit code: edi, esi, ebp, esp, ebx, edx, ecx, eax, two other words, and eip. */
UNWIND_INLINE __u64 arch_narrow_signal_reg(const struct user_regs *saved, __u32 reg)
{
	const __u32 slot = reg < 8 ? (0x32014657U >> 4 * reg) & 15 : 10;

	return reg < 8 || reg == ARCH_REG_IP ? (__u32)(saved->r[slot / 2] >> slot % 2 * 32) : 0;
}

/* `code` holds the 8 bytes at the instruction pointer. */
UNWIND_INLINE enum frame_stage arch_frame_stage(__u64 code)
{
	__u32 one = code & 0xff, three = code & 0xffffff;

	if (three == 0xe58948 || three == 0xec8b48) /* mov %rsp,%rbp */
		return STAGE_PUSHED;
	if (one == 0xc3 || one == 0xc2 || (__u32)code == 0xfa1e0ff3) /* ret, endbr64 */
		return STAGE_ABSENT;
	if ((__u32)code == 0xe5894855 || (__u32)code == 0xec8b4855) /* push %rbp, then the mov */
		return STAGE_ABSENT;
	/* HotSpot probes the stack before the push, and polls for a safepoint before the ret. */
	if ((three == 0x248489 && code >> 48 == 0x55ff) || three == 0xa73b49 ||
	    (code & 0xff00000000ffff) == 0xc300000000870f)
		return STAGE_ABSENT;
	return STAGE_SET;
}

#define ARCH_GO_G_REG 14
/* In the frame of runtime.asmcgocall: from the goroutine to the depth of its stack. */
#define ARCH_GO_DEPTH_OFFSET (-8)
/* In the frame of runtime.cgocallback: where the system stack ended before. */
#define ARCH_GO_OUTER_SP_OFFSET 0
