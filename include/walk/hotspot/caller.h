/*
 * Judges a guess at a frame's caller.
 *
 * A Java frame that is in a call has a known size. A stub may have any shape, and so may a frame
 * that was stopped at any instruction. For those the step tries the places where the return address
 * can be. The stack is full of stale ones, so a guess must also lead to a sound frame.
 */
#pragma once

#include "walk/hotspot/walker.h"

/* A method has at most 65,535 locals, and as many words of operands. */
#define HOTSPOT_FRAME_BYTES_MAX (1 << 20)

/* Each level is stronger evidence than the last. */
enum hotspot_fit {
	HOTSPOT_NO_FIT,
	HOTSPOT_FITS_FRAME,	 /* a sound frame, in no call: a safepoint may have stopped it */
	HOTSPOT_FITS_OTHER_CALL, /* it called other code, which may have jumped here */
	HOTSPOT_FITS_CALL,	 /* it called, but not by an address that can be read */
	HOTSPOT_FITS_THIS_CALL,	 /* it called the walker's blob */
};

#define HOTSPOT_UNKNOWN_TARGET 1

/* The target of the call that returns to `ip`, HOTSPOT_UNKNOWN_TARGET, or 0 if there is no call. */
UNWIND_INLINE __u64 hotspot_arch_call_target(struct hotspot_walker *walker, __u64 ip);

UNWIND_INLINE bool hotspot_is_near_above(__u64 addr, __u64 sp)
{
	return addr - sp < HOTSPOT_FRAME_BYTES_MAX && !(addr % 8);
}

HOTSPOT_FUNCTION int hotspot_fit_call(struct hotspot_walker *walker)
{
	__u64 target;

	if (!walker)
		return HOTSPOT_NO_FIT;
	target = hotspot_arch_call_target(walker, walker->caller.ip);
	if (!target)
		return HOTSPOT_FITS_FRAME;
	if (target >= walker->blob.start && target < walker->blob.end)
		return HOTSPOT_FITS_THIS_CALL;
	/* A far call goes by way of a trampoline in the caller. */
	return target == HOTSPOT_UNKNOWN_TARGET || (target >= walker->caller_blob.start &&
						    target < walker->caller_blob.end)
		       ? HOTSPOT_FITS_CALL
		       : HOTSPOT_FITS_OTHER_CALL;
}

/* Whether a slot holds an address of generated code. One beyond a copy of the stack may. */
UNWIND_INLINE bool hotspot_may_return_to_java(struct hotspot_walker *walker,
					      struct unwind_memory *stack, __u64 slot)
{
	return !unwind_read_word(stack, slot, &walker->word) ||
	       hotspot_in_code_cache(&walker->layout, walker->word & walker->code_mask);
}

/* The interpreter pushes a return address and jumps, so its frame pointer is the evidence. */
UNWIND_INLINE enum hotspot_fit hotspot_fit_interpreter(struct hotspot_walker *walker,
						       struct unwind_memory *stack)
{
	const struct hotspot_regs *caller = &walker->caller;

	if (!hotspot_is_near_above(caller->fp, caller->sp) ||
	    !hotspot_may_return_to_java(walker, stack, caller->fp + 8))
		return HOTSPOT_NO_FIT;
	return hotspot_fit_call(walker) == HOTSPOT_FITS_THIS_CALL ? HOTSPOT_FITS_THIS_CALL
								  : HOTSPOT_FITS_CALL;
}

/* Whether a virtual thread's return barrier, which thaws its next frames, starts at `ip`. */
UNWIND_INLINE bool hotspot_arch_is_return_barrier(struct hotspot_walker *walker, __u64 ip);

UNWIND_INLINE enum hotspot_fit hotspot_fit_blob(struct hotspot_walker *walker,
						struct unwind_memory *stack)
{
	const struct hotspot_blob *blob = &walker->caller_blob;
	const struct hotspot_regs *caller = &walker->caller;
	const enum hotspot_fit fit = (enum hotspot_fit)hotspot_fit_call(walker);
	const __u64 slot = caller->sp + blob->frame_bytes - 8;

	if (!blob->is_nmethod && fit == HOTSPOT_FITS_FRAME)
		return hotspot_arch_is_return_barrier(walker, caller->ip) ? HOTSPOT_FITS_CALL
									  : HOTSPOT_NO_FIT;
	if (!blob->is_nmethod)
		return fit;
	if (hotspot_may_return_to_java(walker, stack, slot))
		return hotspot_is_deopt_handler(blob, caller->ip) ? HOTSPOT_FITS_CALL : fit;
	/* Some stubs get two arguments on the stack. */
	return fit == HOTSPOT_FITS_THIS_CALL && hotspot_may_return_to_java(walker, stack, slot + 16)
		       ? fit
		       : HOTSPOT_NO_FIT;
}

/* Makes these registers the walker's caller, and returns an enum hotspot_fit. */
HOTSPOT_FUNCTION int hotspot_try(struct hotspot_walker *walker, struct unwind_memory *stack,
				 __u64 ip, __u64 sp, __u64 fp)
{
	if (!walker || !stack)
		return HOTSPOT_NO_FIT;
	ip &= walker->code_mask;
	walker->caller = (struct hotspot_regs){ ip, sp, fp };
	walker->caller_blob.end = 0;
	if (hotspot_in_interpreter(&walker->layout, ip))
		return hotspot_fit_interpreter(walker, stack);
	if (ip == walker->layout.call_stub_return)
		return hotspot_is_near_above(fp, sp) ? HOTSPOT_FITS_CALL : HOTSPOT_NO_FIT;
	if (hotspot_in_code_cache(&walker->layout, ip) &&
	    hotspot_find_blob(walker, &walker->caller_blob, ip - 1))
		return hotspot_fit_blob(walker, stack);
	return HOTSPOT_NO_FIT;
}

/* The same for a frame record: the caller's frame pointer, and after it the return address. */
UNWIND_INLINE int hotspot_try_record(struct hotspot_walker *walker, struct unwind_memory *stack,
				     __u64 record)
{
	const __u64 fp = hotspot_stack_word(walker, stack, record);

	return hotspot_try(walker, stack, hotspot_stack_word(walker, stack, record + 8),
			   record + 16, fp);
}

/* The same for a return address that a call pushed, where the frame pointer is the caller's. */
UNWIND_INLINE int hotspot_try_slot(struct hotspot_walker *walker, struct unwind_memory *stack,
				   __u64 slot)
{
	return hotspot_try(walker, stack, hotspot_stack_word(walker, stack, slot), slot + 8,
			   walker->frame.fp);
}

/* Slow paths save registers below their frame: at most 32 vectors of 64 bytes, and the others. */
#define HOTSPOT_SEARCHED_RECORDS 144

/* Finds the first record from `record` up that fits so well. Records are aligned to 16 bytes. */
HOTSPOT_FUNCTION int hotspot_search(struct hotspot_walker *walker, struct unwind_memory *stack,
				    __u64 record, int fit_min)
{
	if (!walker || !stack)
		return false;
	record = (record + 8) & ~15ULL;
#ifdef __bpf__
#pragma nounroll
#endif
	for (int i = 0; i < HOTSPOT_SEARCHED_RECORDS && !walker->lacked_stack; i++, record += 16) {
		if (hotspot_try_record(walker, stack, record) >= fit_min)
			return true;
	}
	return false;
}

/* Whether the walker's blob moves arguments between compiled code and the interpreter. */
UNWIND_INLINE bool hotspot_is_adapter(struct hotspot_walker *walker)
{
	return hotspot_word(walker, walker->blob.name) == 0x204932432f433249; /* "I2C/C2I " */
}

/* How far a thread that was stopped in a compiled method had built its frame. */
enum hotspot_stage {
	HOTSPOT_IN_BODY,
	HOTSPOT_AT_EDGE, /* in the prologue or an epilogue; the walker has the caller */
	HOTSPOT_LOST,
};

/* What a thread that was stopped in the interpreter was doing. */
enum hotspot_activity {
	HOTSPOT_RUNS_FRAME, /* the frame pointer is the innermost Java frame's */
	HOTSPOT_ENTERS,	    /* the method in its register has no frame; the walker has the caller */
	HOTSPOT_RETURNS,    /* the frame is gone; the walker has the caller */
};

/* Whether these are the registers of a caller that is not the interpreter itself. */
UNWIND_INLINE bool hotspot_try_outside_interpreter(struct hotspot_walker *walker,
						   struct unwind_memory *stack, __u64 ip, __u64 sp)
{
	return !hotspot_in_interpreter(&walker->layout, ip & walker->code_mask) &&
	       hotspot_try(walker, stack, ip, sp, walker->frame.fp) >= HOTSPOT_FITS_OTHER_CALL;
}

/*
 * Whether a method is being entered. A register then holds the caller's stack pointer, and the
 * frame pointer is not yet below that.
 */
UNWIND_INLINE bool hotspot_may_be_entering(const struct hotspot_regs *frame, __u64 sender_sp)
{
	return hotspot_is_near_above(sender_sp, frame->sp) &&
	       (frame->fp >= sender_sp || frame->fp < frame->sp);
}
