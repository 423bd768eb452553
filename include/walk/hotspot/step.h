/*
 * One step over a frame in HotSpot's code cache, for BPF and userspace alike.
 *
 * An interpreted frame has a frame pointer, and below it the method and the bytecode pointer. A
 * compiled one has a size, which its blob tells, and uses that register for anything. A stub's
 * caller is searched for (caller.h). The includer defines what walker.h asks for.
 */
#pragma once

#include "walk/hotspot/caller.h"

#ifdef ARCH_X86_64
#include "walk/hotspot/x86_64.h"
#else
#include "walk/hotspot/arm64.h"
#endif

/* Words below an interpreted frame's pointer. */
#define HOTSPOT_SENDER_SP_SLOT 1
#define HOTSPOT_METHOD_SLOT 3

/* What the functions below return. All but the first leave the caller in the walker. */
enum hotspot_step {
	HOTSPOT_FAILED,
	HOTSPOT_LEFT_JAVA, /* a Java frame, so the next one's size is right */
	HOTSPOT_LEFT_STUB,
	HOTSPOT_GUESSED, /* a stub that native code seems to have called */
};

/* The frame's slot is written only at calls. The register is right whenever it is in the method. */
UNWIND_INLINE __u32 hotspot_bytecode_index(const struct hotspot_method *method, __u64 in_register,
					   __u64 in_frame)
{
	if (in_register - method->code_begin < method->code_bytes)
		return (__u32)(in_register - method->code_begin);
	if (in_frame - method->code_begin < method->code_bytes)
		return (__u32)(in_frame - method->code_begin);
	/* Java 8 turns the pointer into an index during a collection. */
	return in_frame < method->code_bytes ? (__u32)in_frame : 0;
}

HOTSPOT_FUNCTION int hotspot_note_method(struct hotspot_walker *walker, struct frame_note *note,
					 __u64 addr, __u64 bcp_register, __u64 bcp_slot)
{
	if (walker && note && hotspot_read_method(walker, addr))
		hotspot_note(note, HOTSPOT_FRAME_INTERPRETED, addr, walker->method.cookie,
			     hotspot_bytecode_index(&walker->method, bcp_register, bcp_slot));
	return 0;
}

HOTSPOT_FUNCTION int hotspot_find_activity(struct hotspot_walker *walker,
					   const struct unwind_state *state,
					   struct unwind_memory *stack)
{
	return walker && state && stack ? hotspot_arch_activity(walker, state, stack)
					: HOTSPOT_RUNS_FRAME;
}

HOTSPOT_FUNCTION int hotspot_leave_interpreted(struct hotspot_walker *walker,
					       const struct unwind_state *state,
					       struct unwind_memory *stack, struct frame_note *note)
{
	__u64 fp, sender_sp, method, bcp = 0, bcp_slot;

	if (!walker || !state || !stack)
		return HOTSPOT_FAILED;
	fp = walker->frame.fp;
	if (!hotspot_is_near_above(fp, walker->frame.sp))
		return HOTSPOT_FAILED;
	bcp_slot = hotspot_stack_word(walker, stack, fp - 8ULL * walker->layout.bcp_slot);
	method = hotspot_stack_word(walker, stack, fp - 8ULL * HOTSPOT_METHOD_SLOT);
	sender_sp = hotspot_stack_word(walker, stack, fp - 8ULL * HOTSPOT_SENDER_SP_SLOT);
	walker->caller.fp = hotspot_stack_word(walker, stack, fp);
	walker->caller.ip = hotspot_stack_word(walker, stack, fp + 8) & walker->code_mask;
	if (state->is_interrupted) {
		const __u64 in_register = unwind_reg(state, stack, walker->layout.sender_sp_reg);

		bcp = state->regs.r[HOTSPOT_BCP_REG];
		if (!hotspot_arch_has_slot(walker, in_register, HOTSPOT_SENDER_SP_SLOT))
			sender_sp = in_register;
		if (!hotspot_arch_has_slot(walker, in_register, HOTSPOT_METHOD_SLOT))
			method = state->regs.r[HOTSPOT_METHOD_REG];
	}
	/* The locals have extended the caller's frame, whose size counts from where it ended. */
	walker->caller.sp = hotspot_is_near_above(sender_sp, fp + 16) ? sender_sp : fp + 16;
	if (!hotspot_in_code_cache(&walker->layout, walker->caller.ip))
		return HOTSPOT_FAILED;
	hotspot_note_method(walker, note, method, bcp, bcp_slot);
	return HOTSPOT_LEFT_JAVA;
}

UNWIND_INLINE int hotspot_leave_interpreter(struct hotspot_walker *walker,
					    const struct unwind_state *state,
					    struct unwind_memory *stack, struct frame_note *note)
{
	const int activity = state->is_interrupted ? hotspot_find_activity(walker, state, stack)
						   : HOTSPOT_RUNS_FRAME;

	if (activity == HOTSPOT_RUNS_FRAME)
		return hotspot_leave_interpreted(walker, state, stack, note);
	hotspot_note(note, HOTSPOT_FRAME_INTERPRETER, 0, 0, 0);
	if (activity == HOTSPOT_ENTERS)
		hotspot_note_method(walker, note, state->regs.r[HOTSPOT_METHOD_REG], 0, 0);
	return HOTSPOT_LEFT_JAVA;
}

HOTSPOT_FUNCTION int hotspot_find_stage(struct hotspot_walker *walker,
					const struct unwind_state *state,
					struct unwind_memory *stack)
{
	return walker && state && stack ? hotspot_arch_compiled_stage(walker, state, stack)
					: HOTSPOT_LOST;
}

HOTSPOT_FUNCTION int hotspot_leave_compiled(struct hotspot_walker *walker,
					    const struct unwind_state *state,
					    struct unwind_memory *stack, struct frame_note *note)
{
	const struct hotspot_blob *blob;
	__u64 ip, record;
	int stage;

	if (!walker || !state || !stack || !note)
		return HOTSPOT_FAILED;
	blob = &walker->blob;
	ip = walker->frame.ip;
	record = walker->frame.sp + blob->frame_bytes - 16;
	hotspot_note(note, HOTSPOT_FRAME_COMPILED, blob->start, blob->compile_id,
		     HOTSPOT_NO_POSITION);
	stage = state->is_interrupted ? hotspot_find_stage(walker, state, stack) : HOTSPOT_IN_BODY;
	if (stage != HOTSPOT_IN_BODY)
		return stage == HOTSPOT_AT_EDGE ? HOTSPOT_LEFT_JAVA : HOTSPOT_FAILED;
	if (hotspot_is_deopt_handler(blob, ip))
		ip = hotspot_stack_word(walker, stack, walker->frame.sp + blob->orig_pc_offset);
	if (ip >= blob->frame_complete && ip < blob->end)
		hotspot_note(note, HOTSPOT_FRAME_COMPILED, blob->start, blob->compile_id,
			     (__u32)(ip - blob->code_begin));
	if (!state->is_interrupted && walker->frame.sp == walker->trusted_sp) {
		walker->caller.fp = hotspot_stack_word(walker, stack, record);
		walker->caller.ip =
			hotspot_stack_word(walker, stack, record + 8) & walker->code_mask;
		walker->caller.sp = record + 16;
		if (hotspot_in_code_cache(&walker->layout, walker->caller.ip))
			return HOTSPOT_LEFT_JAVA;
	}
	return hotspot_search(walker, stack, record, HOTSPOT_FITS_OTHER_CALL) ? HOTSPOT_LEFT_JAVA
									      : HOTSPOT_FAILED;
}

HOTSPOT_FUNCTION int hotspot_leave_frameless(struct hotspot_walker *walker,
					     const struct unwind_state *state,
					     struct unwind_memory *stack)
{
	return walker && state && stack && hotspot_arch_leave_frameless(walker, state, stack);
}

/* Code that has no frame of its own, or uses no frame pointer, leaves an older one in place. */
HOTSPOT_FUNCTION int hotspot_fp_is_interpreted(struct hotspot_walker *walker,
					       struct unwind_memory *stack)
{
	__u64 fp;

	if (!walker || !stack)
		return false;
	fp = walker->frame.fp;
	return fp - walker->frame.sp >= 8ULL * walker->layout.bcp_slot &&
	       hotspot_read_method(walker, hotspot_stack_word(walker, stack,
							      fp - 8ULL * HOTSPOT_METHOD_SLOT)) &&
	       hotspot_stack_word(walker, stack, fp - 8ULL * walker->layout.bcp_slot) -
			       walker->method.code_begin <=
		       walker->method.code_bytes;
}

/* The call stub's code lies within this distance of its return address. */
#define HOTSPOT_CALL_STUB_REACH 512

/* Native code calls some stubs: to enter Java, to flush caches, to read a field. */
HOTSPOT_FUNCTION int hotspot_leave_to_native(struct hotspot_walker *walker,
					     const struct unwind_state *state,
					     struct unwind_memory *stack)
{
	const struct hotspot_layout *layout;
	struct hotspot_regs *caller;
	bool is_call_stub;
	__u64 fp;

	if (!walker || !state || !stack)
		return false;
	layout = &walker->layout;
	caller = &walker->caller;
	fp = walker->frame.fp;
	is_call_stub = walker->frame.ip - layout->call_stub_return + HOTSPOT_CALL_STUB_REACH <
		       2ULL * HOTSPOT_CALL_STUB_REACH;
	if (state->is_interrupted && !is_call_stub) {
		*caller = hotspot_arch_caller_at_entry(walker, state, stack);
		caller->ip &= walker->code_mask;
		if (!(caller->sp % 16) && caller->ip && !hotspot_in_code_cache(layout, caller->ip))
			return true;
	}
	if (!hotspot_is_near_above(fp, walker->frame.sp))
		return false;
	caller->fp = hotspot_stack_word(walker, stack, fp);
	caller->ip = hotspot_stack_word(walker, stack, fp + 8) & walker->code_mask;
	caller->sp = fp + 16;
	/* For any other stub, a record that leads into the JVM lies beyond Java frames. */
	return caller->ip && !hotspot_in_code_cache(layout, caller->ip) &&
	       hotspot_in_jvm(layout, caller->ip) == is_call_stub;
}

HOTSPOT_FUNCTION int hotspot_leave_stub(struct hotspot_walker *walker,
					const struct unwind_state *state,
					struct unwind_memory *stack)
{
	int fp_fit = HOTSPOT_NO_FIT;
	__u64 sp, fp;

	if (!walker || !state || !stack)
		return HOTSPOT_FAILED;
	sp = walker->frame.sp;
	fp = walker->frame.fp;
	if (walker->blob.frame_bytes && !state->is_interrupted &&
	    hotspot_try_record(walker, stack, sp + walker->blob.frame_bytes - 16))
		return HOTSPOT_LEFT_STUB;
	if (fp - sp < 4096 && !(fp % 8))
		fp_fit = hotspot_try_record(walker, stack, fp);
	if (fp_fit == HOTSPOT_FITS_THIS_CALL || hotspot_leave_frameless(walker, state, stack))
		return HOTSPOT_LEFT_STUB;
	if (walker->blob.frame_bytes &&
	    hotspot_try_record(walker, stack, sp + walker->blob.frame_bytes - 16) >=
		    HOTSPOT_FITS_OTHER_CALL)
		return HOTSPOT_LEFT_STUB;
	if (fp_fit == HOTSPOT_FITS_CALL && !hotspot_fp_is_interpreted(walker, stack) &&
	    hotspot_try_record(walker, stack, fp))
		return HOTSPOT_LEFT_STUB;
	if (hotspot_leave_to_native(walker, state, stack) &&
	    hotspot_in_jvm(&walker->layout, walker->caller.ip))
		return HOTSPOT_GUESSED;
	if (hotspot_search(walker, stack, sp, HOTSPOT_FITS_THIS_CALL))
		return HOTSPOT_LEFT_STUB;
	return hotspot_leave_to_native(walker, state, stack) ? HOTSPOT_GUESSED : HOTSPOT_FAILED;
}

UNWIND_INLINE int hotspot_leave(struct hotspot_walker *walker, const struct unwind_state *state,
				struct unwind_memory *stack, struct frame_note *note)
{
	const __u64 ip = walker->frame.ip;

	if (hotspot_in_interpreter(&walker->layout, ip))
		return hotspot_leave_interpreter(walker, state, stack, note);
	if (ip == walker->layout.call_stub_return && !state->is_interrupted) {
		hotspot_note(note, HOTSPOT_FRAME_CALL_STUB, 0, 0, 0);
		return hotspot_leave_to_native(walker, state, stack) ? HOTSPOT_LEFT_STUB
								     : HOTSPOT_FAILED;
	}
	if (!hotspot_find_blob(walker, &walker->blob, unwind_address(state)))
		return HOTSPOT_FAILED;
	if (walker->blob.is_nmethod)
		return hotspot_leave_compiled(walker, state, stack, note);
	if (hotspot_arch_is_return_barrier(walker, ip)) {
		hotspot_note(note, HOTSPOT_FRAME_UNMOUNTED, 0, 0, 0);
		/* Above the thawed frames lie their arguments, and the continuation's entry. */
		return hotspot_search(walker, stack, walker->frame.sp, HOTSPOT_FITS_OTHER_CALL)
			       ? HOTSPOT_LEFT_JAVA
			       : HOTSPOT_FAILED;
	}
	hotspot_note(note, HOTSPOT_FRAME_STUB, walker->blob.name, 0, 0);
	return hotspot_leave_stub(walker, state, stack);
}

/* As the step() of runtime/runtime.h. The walker has the process's layout. */
UNWIND_INLINE enum unwind_end hotspot_step(struct hotspot_walker *walker,
					   struct unwind_state *state, struct unwind_memory *stack,
					   struct frame_note *note)
{
	int result;

	walker->code_mask = state->code_mask;
	walker->lacked_stack = false;
	walker->frame.ip = state->regs.r[ARCH_REG_IP];
	walker->frame.sp = state->regs.r[ARCH_REG_SP];
	walker->frame.fp = unwind_reg(state, stack, ARCH_REG_FP);
	result = hotspot_leave(walker, state, stack, note);
	if (result == HOTSPOT_FAILED)
		return walker->lacked_stack ? UNWIND_UNREADABLE : UNWIND_BAD_RULE;
	if (!unwind_may_move(state, walker->caller.sp, 0))
		return UNWIND_BAD_RULE;
	walker->trusted_sp = result == HOTSPOT_LEFT_JAVA ? walker->caller.sp : 0;
	unwind_lose_saved(state);
	state->regs.r[ARCH_REG_FP] = walker->caller.fp;
	unwind_move(state, walker->caller.ip, walker->caller.sp,
		    result == HOTSPOT_GUESSED ? RULE_GUESSED : 0);
	return UNWIND_GOES_ON;
}
