/*
 * What the step over HotSpot's frames knows of the code that it generates for arm64.
 *
 * Each processor's header defines the same names. Include it through step.h.
 */
#pragma once

#define HOTSPOT_METHOD_REG 12
#define HOTSPOT_OPERANDS_REG 20
#define HOTSPOT_BCP_REG 22

#define HOTSPOT_BCP_SLOT(release) ((release) == 8 ? 7 : 9)
#define HOTSPOT_SENDER_SP_REG(release) ((release) < 20 ? 13 : 19)

#define A64_RET 0xd65f03c0
#define A64_PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define A64_POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define A64_IS_STORE_RECORD(word) (((word)&0xffc07fff) == 0xa9007bfd)
#define A64_IS_LOAD_RECORD(word) (((word)&0xffc07fff) == 0xa9407bfd)
#define A64_IS_SUB_SP(word) (((word)&0xff8003ff) == 0xd10003ff)
#define A64_IS_JUMP(word) (((word)&0x7c000000) == 0x14000000 || ((word)&0xfe000000) == 0xd6000000)

#define HOTSPOT_PROLOGUE_INSTRUCTIONS (2 * HOTSPOT_CODE_WORDS)
#define HOTSPOT_EPILOGUE_INSTRUCTIONS 12

UNWIND_INLINE __u32 hotspot_instruction(const struct hotspot_walker *walker, __u32 index)
{
	return (__u32)(walker->code[index / 2] >> index % 2 * 32);
}

UNWIND_INLINE __u64 hotspot_arch_call_target(struct hotspot_walker *walker, __u64 ip)
{
	const __u32 word = (__u32)hotspot_code_word(walker, ip - 4);

	if (word >> 26 == 0x25) /* bl */
		return ip - 4 + (__u64)((__s64)((__u64)word << 38) >> 36);
	return (word & 0xfffffc1f) == 0xd63f0000 ? HOTSPOT_UNKNOWN_TARGET : 0; /* blr */
}

UNWIND_INLINE bool hotspot_arch_is_return_barrier(struct hotspot_walker *walker, __u64 ip)
{
	/* ldr x8, [x28, #OFFSET]; mov sp, x8 */
	return (hotspot_code_word(walker, ip) & 0xffffffffffc003ff) == 0x9100011ff9400388;
}

UNWIND_INLINE int hotspot_try_link(struct hotspot_walker *walker, const struct unwind_state *state,
				   struct unwind_memory *stack, __u64 sp)
{
	return hotspot_try(walker, stack, state->regs.r[ARCH_REG_LR], sp, walker->frame.fp);
}

/* The bytes that the prologue has taken from the stack so far, plus 1 once it has saved a record.
 */
HOTSPOT_FUNCTION __u64 hotspot_prologue_progress(struct hotspot_walker *walker)
{
	__u64 done, bytes = 0;

	if (!walker || walker->frame.ip < walker->blob.verified_entry ||
	    !hotspot_read(walker, walker->code, sizeof(walker->code), walker->blob.verified_entry))
		return 0;
	done = (walker->frame.ip - walker->blob.verified_entry) / 4;
	for (__u32 i = 0; i < HOTSPOT_PROLOGUE_INSTRUCTIONS && i < done; i++) {
		const __u32 word = hotspot_instruction(walker, i);

		if (A64_IS_SUB_SP(word))
			bytes += (word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
		else if (word == A64_PUSH_RECORD)
			bytes = 16 + 1;
		else if (A64_IS_STORE_RECORD(word))
			bytes |= 1;
	}
	return bytes;
}

/* Once an epilogue has loaded the record: the bytes of the frame that it has yet to free. Else -1.
 */
HOTSPOT_FUNCTION __s64 hotspot_epilogue_remainder(struct hotspot_walker *walker)
{
	const __u64 bytes = 4 * HOTSPOT_EPILOGUE_INSTRUCTIONS;

	if (!walker || !hotspot_read(walker, walker->code, bytes, walker->frame.ip - bytes))
		return -1;
	for (__u32 back = 1; back <= HOTSPOT_EPILOGUE_INSTRUCTIONS; back++) {
		const __u32 word =
			hotspot_instruction(walker, HOTSPOT_EPILOGUE_INSTRUCTIONS - back);

		if (A64_IS_JUMP(word))
			break;
		if (word == A64_POP_RECORD)
			return 0;
		if (A64_IS_LOAD_RECORD(word))
			return back == 1 ? (__s64)walker->blob.frame_bytes : 0;
	}
	return -1;
}

UNWIND_INLINE enum hotspot_stage hotspot_arch_compiled_stage(struct hotspot_walker *walker,
							     const struct unwind_state *state,
							     struct unwind_memory *stack)
{
	const __u64 sp = walker->frame.sp;
	__s64 remainder;
	int fit;

	if (walker->frame.ip < walker->blob.frame_complete) {
		const __u64 progress = hotspot_prologue_progress(walker);

		fit = progress & 1 ? hotspot_try_record(walker, stack, sp + (progress - 1) - 16)
				   : hotspot_try_link(walker, state, stack, sp + progress);
	} else if ((__u32)hotspot_code_word(walker, walker->frame.ip) == A64_POP_RECORD) {
		fit = hotspot_try_record(walker, stack, sp);
	} else {
		remainder = hotspot_epilogue_remainder(walker);
		if (remainder < 0)
			return HOTSPOT_IN_BODY;
		fit = hotspot_try_link(walker, state, stack, sp + (__u64)remainder);
	}
	return fit >= HOTSPOT_FITS_OTHER_CALL ? HOTSPOT_AT_EDGE : HOTSPOT_LOST;
}

#define A64_SP_FROM_OPERANDS 0x927cee9f /* and sp, x20, #-16 */
#define A64_SP_IS_OPERANDS 0x9100029f	/* mov sp, x20 */
#define A64_OPERANDS_FROM_X9 0xaa0903f4 /* mov x20, x9 */

/* A return pops the record, takes the caller's stack pointer from x20, and returns. */
UNWIND_INLINE enum hotspot_activity hotspot_arch_activity(struct hotspot_walker *walker,
							  const struct unwind_state *state,
							  struct unwind_memory *stack)
{
	const __u64 sender_sp = unwind_reg(state, stack, walker->layout.sender_sp_reg);
	const __u64 code = hotspot_code_word(walker, walker->frame.ip);
	const __u64 link = state->regs.r[ARCH_REG_LR];
	__u64 sp = 0;

	if ((__u32)code == A64_RET)
		sp = walker->frame.sp;
	else if ((__u32)code == A64_SP_FROM_OPERANDS || (__u32)code == A64_SP_IS_OPERANDS)
		sp = state->regs.r[HOTSPOT_OPERANDS_REG] & ~15ULL;
	else if (code == ((__u64)A64_SP_FROM_OPERANDS << 32 | A64_OPERANDS_FROM_X9) ||
		 code >> 32 == A64_OPERANDS_FROM_X9)
		sp = state->regs.r[9] & ~15ULL;
	if (sp && hotspot_try_outside_interpreter(walker, stack, link, sp))
		return HOTSPOT_RETURNS;
	return hotspot_may_be_entering(&walker->frame, sender_sp) &&
			       hotspot_try_outside_interpreter(walker, stack, link, sender_sp)
		       ? HOTSPOT_ENTERS
		       : HOTSPOT_RUNS_FRAME;
}

#define HOTSPOT_FIXED_FRAME_BYTES 80

/*
 * Whether a stopped frame's slot, so many words below its frame pointer, has been filled. Only the
 * caller's stack pointer is stored after the frame pointer is set, and before the frame grows.
 */
UNWIND_INLINE bool hotspot_arch_has_slot(const struct hotspot_walker *walker, __u64 sender_sp,
					 __u64 slot)
{
	return slot != 1 || walker->frame.fp - walker->frame.sp != HOTSPOT_FIXED_FRAME_BYTES ||
	       !hotspot_is_near_above(sender_sp, walker->frame.fp);
}

/* For a stub that has no frame record. */
UNWIND_INLINE bool hotspot_arch_leave_frameless(struct hotspot_walker *walker,
						const struct unwind_state *state,
						struct unwind_memory *stack)
{
	const __u64 sender_sp = unwind_reg(state, stack, walker->layout.sender_sp_reg);
	const struct hotspot_regs *frame = &walker->frame;

	if (!state->is_interrupted)
		return false;
	/* A stub that has made its record still has the address in the register too. */
	if (frame->fp - frame->sp < 1024 &&
	    hotspot_stack_word(walker, stack, frame->fp + 8) == state->regs.r[ARCH_REG_LR] &&
	    !hotspot_in_interpreter(&walker->layout, state->regs.r[ARCH_REG_LR]) &&
	    hotspot_try_record(walker, stack, frame->fp) >= HOTSPOT_FITS_CALL)
		return true;
	/* An adapter to the interpreter keeps the stack pointer in a register. */
	if (sender_sp - frame->sp < 4096 && hotspot_is_adapter(walker) &&
	    hotspot_try_link(walker, state, stack, sender_sp) == HOTSPOT_FITS_THIS_CALL)
		return true;
	return hotspot_try_link(walker, state, stack, frame->sp) >= HOTSPOT_FITS_OTHER_CALL ||
	       hotspot_try_link(walker, state, stack, frame->sp + 16) >= HOTSPOT_FITS_OTHER_CALL;
}

/* The return address of a stopped stub that has not touched the stack. */
UNWIND_INLINE struct hotspot_regs
hotspot_arch_caller_at_entry(struct hotspot_walker *walker, const struct unwind_state *state,
			     struct unwind_memory *stack HOTSPOT_UNUSED)
{
	return (struct hotspot_regs){ state->regs.r[ARCH_REG_LR], walker->frame.sp,
				      walker->frame.fp };
}
