/*
 * What the step over HotSpot's frames knows of the code that it generates for x86-64.
 *
 * Each processor's header defines the same names. Include it through step.h.
 */
#pragma once

#define HOTSPOT_REG_AX 0
#define HOTSPOT_METHOD_REG 3 /* rbx */
#define HOTSPOT_BCP_REG 13

#define HOTSPOT_BCP_SLOT(release) ((release) == 8 ? 7 : 8)
#define HOTSPOT_SENDER_SP_REG(release) 13

#define X86_PUSH_RBP 0x55
#define X86_POP_RBP 0x5d
#define X86_ENTER 0xec8b4855 /* push %rbp; mov %rsp,%rbp */

UNWIND_INLINE __u64 hotspot_arch_call_target(struct hotspot_walker *walker, __u64 ip)
{
	__u64 first, last;

	if (!hotspot_read(walker, walker->code, 16, ip - 16))
		return 0;
	first = walker->code[0];
	last = walker->code[1];
	/* movabs $target,%r10; call *%r10 */
	if (last >> 40 == 0xd2ff41 && (__u16)(first >> 24) == 0xba49)
		return first >> 40 | last << 24;
	if ((__u8)(last >> 24) == 0xe8)
		return ip + (__u64)((__s64)last >> 32);
	/* Through a register, or through memory at a short or a long offset from one. */
	if ((last >> 48 & 0xf8ff) == 0xd0ff || (last >> 40 & 0xf8ff) == 0x50ff ||
	    (last >> 16 & 0xf8ff) == 0x90ff)
		return HOTSPOT_UNKNOWN_TARGET;
	return 0;
}

UNWIND_INLINE bool hotspot_arch_is_return_barrier(struct hotspot_walker *walker, __u64 ip)
{
	return (hotspot_code_word(walker, ip) & 0xffffff) == 0xa78b49; /* mov OFFSET(%r15),%rsp */
}

/* The stack is aligned to 16 bytes in a compiled method's body, and so is not before and after. */
UNWIND_INLINE enum hotspot_stage
hotspot_arch_compiled_stage(struct hotspot_walker *walker,
			    const struct unwind_state *state HOTSPOT_UNUSED,
			    struct unwind_memory *stack)
{
	const struct hotspot_regs *frame = &walker->frame;
	__u64 code;
	__u32 before, next;
	int fit;

	/* A few instructions of the body push a register too. */
	if (frame->sp % 16)
		return hotspot_try_slot(walker, stack, frame->sp) >= HOTSPOT_FITS_OTHER_CALL
			       ? HOTSPOT_AT_EDGE
			       : HOTSPOT_IN_BODY;
	code = hotspot_code_word(walker, frame->ip - 4);
	before = (__u32)code;
	next = code >> 32;
	if ((__u8)next == X86_POP_RBP ||
	    (before >> 24 == X86_PUSH_RBP && (next & 0xffffff) == X86_ENTER >> 8) ||
	    ((before >> 24 == X86_PUSH_RBP || before == X86_ENTER) &&
	     (next & 0xfffdff) == 0xec8148)) /* sub $SIZE,%rsp */
		fit = hotspot_try_record(walker, stack, frame->sp);
	else if (frame->ip < walker->blob.frame_complete &&
		 (next & 0xff3fffff) == 0x242c8948) /* mov %rbp,OFFSET(%rsp) */
		fit = hotspot_try_slot(walker, stack, frame->sp + walker->blob.frame_bytes - 8);
	else
		return HOTSPOT_IN_BODY;
	return fit >= HOTSPOT_FITS_OTHER_CALL ? HOTSPOT_AT_EDGE : HOTSPOT_LOST;
}

/* A return ends with: leave; pop ADDRESS; mov SENDER_SP,%rsp; jmp *ADDRESS. */
UNWIND_INLINE bool hotspot_x86_is_returning(struct hotspot_walker *walker,
					    const struct unwind_state *state,
					    struct unwind_memory *stack, __u64 top)
{
	const __u64 code = hotspot_code_word(walker, walker->frame.ip);
	const __u64 *regs = state->regs.r;
	__u64 ip = regs[13], sp = regs[3];

	/* From Java's 25 on, a flag of the thread's is cleared before the pop. */
	if ((code & 0xffffffffff) == 0xe38b485d41 ||
	    ((code & 0xffffff) == 0x87c641 && (code >> 56) == 0 &&
	     (hotspot_code_word(walker, walker->frame.ip + 8) & 0xffffffffff) == 0xe38b485d41)) {
		ip = top;
	} else if ((code & 0xffffff) == 0xe5ff41) {
		sp = walker->frame.sp;
	} else if ((code & 0xffffffffffff) == 0xe7ffe38b495f) {
		ip = top; /* a native method uses rdi and r11 */
		sp = regs[11];
	} else if ((code & 0xffffffffff) == 0xe7ffe38b49) {
		ip = regs[5];
		sp = regs[11];
	} else if ((code & 0xffff) == 0xe7ff) {
		ip = regs[5];
		sp = walker->frame.sp;
	} else if ((code & 0xffffffffffff) != 0xe5ff41e38b48) {
		return false;
	}
	return hotspot_try_outside_interpreter(walker, stack, ip, sp);
}

/* An entry pops the return address into rax, pushes the locals, and pushes the address again. */
UNWIND_INLINE enum hotspot_activity hotspot_arch_activity(struct hotspot_walker *walker,
							  const struct unwind_state *state,
							  struct unwind_memory *stack)
{
	const __u64 sender_sp = state->regs.r[HOTSPOT_BCP_REG];
	const __u64 top = hotspot_stack_word(walker, stack, walker->frame.sp);

	if (hotspot_x86_is_returning(walker, state, stack, top))
		return HOTSPOT_RETURNS;
	if (!hotspot_may_be_entering(&walker->frame, sender_sp) ||
	    hotspot_in_interpreter(&walker->layout, top))
		return HOTSPOT_RUNS_FRAME;
	return hotspot_try_outside_interpreter(walker, stack, top, sender_sp) ||
			       hotspot_try_outside_interpreter(
				       walker, stack, state->regs.r[HOTSPOT_REG_AX], sender_sp)
		       ? HOTSPOT_ENTERS
		       : HOTSPOT_RUNS_FRAME;
}

/* Whether a stopped frame's slot, so many words below its frame pointer, has been filled. */
UNWIND_INLINE bool hotspot_arch_has_slot(const struct hotspot_walker *walker,
					 __u64 sender_sp HOTSPOT_UNUSED, __u64 slot)
{
	return walker->frame.sp <= walker->frame.fp - 8 * slot;
}

#define HOTSPOT_STUB_PUSHES_MAX 6

/* For a stub that has no frame record. */
UNWIND_INLINE bool hotspot_arch_leave_frameless(struct hotspot_walker *walker,
						const struct unwind_state *state,
						struct unwind_memory *stack)
{
	const __u64 sp = walker->frame.sp, fp = walker->frame.fp;
	const __u64 r13 = unwind_reg(state, stack, HOTSPOT_BCP_REG);
	const bool is_adapter = r13 - sp < 4096 && hotspot_is_adapter(walker);

	/* An adapter to the interpreter keeps the stack pointer in r13, and moves the address. */
	if (is_adapter && state->is_interrupted &&
	    hotspot_try(walker, stack, hotspot_stack_word(walker, stack, sp), r13, fp) ==
		    HOTSPOT_FITS_THIS_CALL)
		return true;
	for (__u64 i = 0; i < HOTSPOT_STUB_PUSHES_MAX; i++) {
		if (hotspot_try_slot(walker, stack, sp + 8 * i) >= HOTSPOT_FITS_OTHER_CALL)
			return true;
	}
	if (is_adapter && hotspot_try_slot(walker, stack, r13) >= HOTSPOT_FITS_OTHER_CALL)
		return true;
	return state->is_interrupted &&
	       hotspot_try(walker, stack, state->regs.r[HOTSPOT_REG_AX], is_adapter ? r13 : sp,
			   fp) >= HOTSPOT_FITS_OTHER_CALL;
}

/* The return address of a stopped stub that has not touched the stack. */
UNWIND_INLINE struct hotspot_regs
hotspot_arch_caller_at_entry(struct hotspot_walker *walker,
			     const struct unwind_state *state HOTSPOT_UNUSED,
			     struct unwind_memory *stack)
{
	return (struct hotspot_regs){ hotspot_stack_word(walker, stack, walker->frame.sp),
				      walker->frame.sp + 8, walker->frame.fp };
}
