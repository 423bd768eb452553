/*
 * The step over one of V8's frames, in BPF and in userspace alike.
 *
 * All of V8's generated code keeps a frame pointer, and the words below it say what the frame is:
 *
 *	fp + 8	the return address
 *	fp	the caller's frame pointer
 *	fp - 8	a context, in a JavaScript frame; in any other, a small marker of its type
 *	fp - 16	the function
 *	fp - 32	its bytecode, unless it is optimised
 *	fp - 40	the offset in that bytecode, if it is interpreted
 *
 * Interrupted code may have no frame of its own: a prologue, an epilogue, most bytecode handlers
 * and many builtins. The frame pointer is then the caller's. The step does not try to tell. It
 * always leaves the frame that the frame pointer names, and notes the return address that frameless
 * code would have. Naming (runtime/v8/naming.h) then decides whether that was one call or two.
 */
#pragma once

#include "walk/code_claim.h"
#include "walk/unwind_step.h"

#define V8_FP_CONTEXT 8
#define V8_FP_FUNCTION 16
#define V8_FP_BYTECODE 32
#define V8_FP_BYTECODE_OFFSET 40
/* Above the frame pointer of a regular expression's code: its ninth argument, the expression. */
#define V8_FP_REGEXP (ARCH_LINK_REG == RULE_NO_REG ? 32 : 96)

#define V8_MARKERS_MAX 128
#define V8_POINTER_MIN (1ULL << 20)
#define V8_ADDRESS_MASK ((1ULL << 48) - 1)
#define V8_SCRIPT_ID 64

/* What the step needs of a process. Offsets are from an object's start. */
struct v8_layout {
	__u64 identity;
	__u16 function_shared; /* in a JSFunction, its SharedFunctionInfo */
	__u16 shared_scope;    /* in that, the start of a struct v8_shared_words */
	__u8 regexp_marker;    /* 0 if such frames have none */
};

/* The part of a SharedFunctionInfo that tells it from a later one at the same address. */
struct v8_shared_words {
	__u64 name_or_scope_info, unused, script;
};

enum v8_note_flag {
	V8_NOTE_INTERRUPTED = 1 << 0,
	/* There is no whole frame, and the step has moved to the code's own caller. */
	V8_NOTE_FRAMELESS = 1 << 1,
	V8_NOTE_JAVASCRIPT = 1 << 2,
	/* BPF has followed the JSFunction to its SharedFunctionInfo, which moves far less often. */
	V8_NOTE_RESOLVED = 1 << 3,
	V8_NOTE_CODE_HASHED = 1 << 4,
};

/* A struct frame_note, as V8's step fills it. */
struct __attribute__((may_alias)) v8_note {
	/* A JSFunction; once resolved, its SharedFunctionInfo; or a regular expression. */
	__u64 object : 48;
	__u64 code_hash : 16;
	/* The low half of the bytecode's address; once resolved, v8_cookie(). */
	__u32 cookie;
	__u32 bytecode_offset;
	__u64 return_addr : 48; /* of interrupted code, if that has no frame */
	__u64 marker : 8;
	__u64 flags : 8;
};

_Static_assert(sizeof(struct v8_note) <= sizeof(struct frame_note), "it must fit");

/* A side note: what a JSFunction on the copied part of the stack was at the time of the sample. */
struct v8_resolution {
	__u64 function, shared_info, cookie;
};

/* A pointer to an object has its lowest bit set. A small integer lies in a word's upper half. */
UNWIND_INLINE bool v8_is_object(__u64 word)
{
	return (word & 7) == 1 && word >= V8_POINTER_MIN && word <= V8_ADDRESS_MASK;
}

UNWIND_INLINE __u64 v8_field_addr(__u64 object, __u64 offset)
{
	return object - 1 + offset;
}

UNWIND_INLINE __u32 v8_cookie(const struct v8_shared_words *words, __u64 script_id)
{
	const __u64 odd = 0x9e3779b97f4a7c15ULL;

	return (__u32)(((words->name_or_scope_info * odd + words->script) * odd +
			(script_id >> 32)) *
			       odd >>
		       32);
}

UNWIND_INLINE void v8_note_resolve(struct v8_note *note, const struct v8_resolution *found)
{
	note->object = found->shared_info & V8_ADDRESS_MASK;
	note->cookie = (__u32)found->cookie;
	note->flags |= V8_NOTE_RESOLVED;
}

/* Of the 8 bytes at the instruction pointer. It tells code from later code at the same address. */
UNWIND_INLINE __u16 v8_code_hash(__u64 code)
{
	return (__u16)(code * 0x9e3779b97f4a7c15ULL >> 48);
}

/* A word of the frame, or 0 if it has not been pushed yet. */
UNWIND_INLINE __u64 v8_frame_word(const struct unwind_state *state, struct unwind_memory *memory,
				  __u64 addr)
{
	__u64 word = 0;

	return addr >= state->regs.r[ARCH_REG_SP] && unwind_read_word(memory, addr, &word) ? word
											   : 0;
}

UNWIND_INLINE void v8_note_frame(const struct v8_layout *layout, const struct unwind_state *state,
				 struct unwind_memory *memory, __u64 fp, struct v8_note *note)
{
	const __u64 context = v8_frame_word(state, memory, fp - V8_FP_CONTEXT);
	const __u64 function = v8_frame_word(state, memory, fp - V8_FP_FUNCTION);

	if (v8_is_object(context) && v8_is_object(function)) {
		note->flags |= V8_NOTE_JAVASCRIPT;
		note->object = function & V8_ADDRESS_MASK;
		note->cookie = (__u32)v8_frame_word(state, memory, fp - V8_FP_BYTECODE);
		note->bytecode_offset =
			(__u32)(v8_frame_word(state, memory, fp - V8_FP_BYTECODE_OFFSET) >> 32);
		return;
	}
	if (context < 2 * V8_MARKERS_MAX && !(context & 1))
		note->marker = context >> 1 & 0xff;
	if (note->marker == layout->regexp_marker)
		note->object = v8_frame_word(state, memory, fp + V8_FP_REGEXP) & V8_ADDRESS_MASK;
}

/* Where interrupted code returns to, if it has pushed nothing. */
UNWIND_INLINE __u64 v8_frameless_return(const struct unwind_state *state,
					struct unwind_memory *memory)
{
	return ARCH_LINK_REG == RULE_NO_REG
		       ? v8_frame_word(state, memory, state->regs.r[ARCH_REG_SP])
		       : unwind_reg(state, memory, ARCH_LINK_REG);
}

/*
 * At the instructions that push the frame pointer, set it and return, the caller is certain. That
 * matters where it is native code, whose frame pointer may be anything.
 */
UNWIND_INLINE bool v8_step_at_edge(struct unwind_state *state, struct unwind_memory *memory)
{
	const __u64 sp = state->regs.r[ARCH_REG_SP];
	enum frame_stage stage = STAGE_SET;
	__u64 code = 0, ip, bytes;

	if (unwind_read_code(memory, state->regs.r[ARCH_REG_IP], &code))
		stage = arch_frame_stage(code);
	if (stage == STAGE_SET)
		return false;
	ip = stage == STAGE_PUSHED ? v8_frame_word(state, memory, sp + 8)
				   : v8_frameless_return(state, memory);
	bytes = stage == STAGE_PUSHED ? 16 : ARCH_LINK_REG == RULE_NO_REG ? 8 : 0;
	if (!ip)
		return false;
	unwind_move(state, ip, sp + bytes, 0);
	state->is_sp_loose = stage == STAGE_PUSHED;
	return true;
}

UNWIND_INLINE enum unwind_end v8_step(const struct v8_layout *layout, struct unwind_state *state,
				      struct unwind_memory *memory, struct v8_note *note)
{
	const __u64 fp = unwind_reg(state, memory, ARCH_REG_FP);
	__u64 ip = 0;

	if (state->is_interrupted && v8_step_at_edge(state, memory)) {
		note->flags = V8_NOTE_INTERRUPTED | V8_NOTE_FRAMELESS;
		return UNWIND_GOES_ON;
	}
	/* Another compiler in the process need not keep frame pointers. */
	if (!fp || fp % 8 || !unwind_may_move(state, fp + 16, 0))
		return UNWIND_NO_RULE;
	if (state->is_interrupted) {
		note->flags = V8_NOTE_INTERRUPTED;
		note->return_addr =
			v8_frameless_return(state, memory) & state->code_mask & V8_ADDRESS_MASK;
		if (state->regs.r[ARCH_REG_SP] > fp - V8_FP_FUNCTION)
			note->flags |= V8_NOTE_FRAMELESS;
	}
	v8_note_frame(layout, state, memory, fp, note);
	if (!unwind_read_word(memory, fp + 8, &ip))
		return UNWIND_UNREADABLE;
	unwind_lose_saved(state);
	state->saved_at[ARCH_SAVED_FP] = fp;
	unwind_move(state, ip, fp + 16,
		    note->marker || note->flags & V8_NOTE_JAVASCRIPT ? 0 : RULE_GUESSED);
	state->is_sp_loose = true;
	return UNWIND_GOES_ON;
}
