/*
 * Walks a thread's Python frames, in BPF and in userspace alike. Each step is bounded, and trusts
 * nothing that it reads.
 *
 * The includer first defines python_handle, which names one walk, and PYTHON_STEP, the linkage of
 * the functions that BPF verifies one by one. Afterwards it defines those that
 * walker.h declares.
 */
#pragma once

#include "walk/python/items.h"
#include "walk/python/thread.h"

/* Adds the frame that is in `words`. */
PYTHON_STEP int python_add_frame(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;
	__s64 instruction, length;
	__u64 code;

	if (!walker)
		return SIDE_STACK_BROKEN;
	if (!walker->frames_left)
		return SIDE_STACK_AT_MAX_DEPTH;
	walker->frames_left--;
	layout = &walker->layout;
	code = python_field(walker->words, layout->frame_code);
	if (!code || (code != walker->code &&
		      !python_read(handle, walker->code_words, layout->code_bytes, code)))
		return SIDE_STACK_BROKEN;
	walker->code = code;
	instruction = (__s64)python_field(walker->words, layout->frame_instruction);
	if (layout->minor == 10)
		return (__s32)instruction < -1 || (__s32)instruction >> 28 > 0
			       ? SIDE_STACK_BROKEN
			       : python_add_frame_item(handle, (__s32)instruction);
	instruction = (__s64)((__u64)instruction - code - layout->code_bytes) >> 1;
	length = (__s64)python_field(walker->code_words, PYTHON_OBJECT_SIZE);
	if (instruction < -1 || instruction >= length || length >> 28)
		return SIDE_STACK_BROKEN;
	/* 3.13 puts a helper's frame under __init__, and hides it: none of it is traceable. */
	if ((__s32)python_field(walker->code_words, layout->code_first_traceable) >= length)
		return SIDE_STACK_GOES_ON;
	return python_add_frame_item(handle, (__s32)instruction);
}

/*
 * Whether the frame in `words` may be a generator's or coroutine's that is passing an exception on
 * to what it awaits. throw() links such a frame in, but calls no evaluation function for it.
 */
PYTHON_INLINE bool python_may_be_relaying(const struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;

	if (layout->minor > 10)
		return (__u8)python_field(walker->words, layout->frame_owner) ==
		       PYTHON_OWNED_BY_GENERATOR;
	/* The depth is -1 while a frame is evaluated. */
	return python_field(walker->words, layout->frame_generator) &&
	       (__s32)python_field(walker->words, layout->frame_stack_depth) >= 0;
}

/* Adds the anchor of the current cframe, and moves to the one before. */
PYTHON_STEP int python_leave_cframe(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 cframe, previous;

	if (!walker)
		return SIDE_STACK_BROKEN;
	cframe = walker->cframe;
	previous = walker->cframe_previous;
	if (!previous)
		return SIDE_STACK_GOES_ON;
	if (!python_load_cframe(handle, walker, previous))
		return SIDE_STACK_BROKEN;
	if (walker->layout.minor == 10 || python_cframe_frame(walker) == walker->frame)
		return python_add_anchor(handle, cframe);
	/* A cframe is linked in before it is filled in, so it can point to a frame that is gone. */
	if (!python_may_be_relaying(walker))
		return SIDE_STACK_BROKEN;
	/* This frame's mark is left over from its last run, and the cframe has more frames. */
	walker->cframe = cframe;
	walker->cframe_previous = previous;
	return SIDE_STACK_GOES_ON;
}

/*
 * Adds one frame. In 3.10 each frame has its own call of the evaluation function. Later, one call
 * runs many: 3.11 marks the first of them, and 3.12 puts a frame on the native stack before it.
 */
PYTHON_STEP int python_frame_step(python_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	const struct python_layout *layout;
	bool is_leaf;
	__u64 addr;
	int end;

	if (!walker)
		return SIDE_STACK_BROKEN;
	layout = &walker->layout;
	addr = walker->frame;
	if (!addr)
		return (layout->minor == 10 ? python_leave_cframe(handle) : 0) ?: SIDE_STACK_WHOLE;
	if (!python_read(handle, walker->words, layout->frame_bytes, addr))
		return SIDE_STACK_BROKEN;
	walker->frame = python_field(walker->words, layout->frame_previous);
	if (layout->minor >= 12 &&
	    (__u8)python_field(walker->words, layout->frame_owner) == PYTHON_OWNED_BY_C_STACK)
		return python_add_anchor(handle, addr);
	is_leaf = !walker->code;
	end = python_add_frame(handle);
	if (end != SIDE_STACK_GOES_ON || layout->minor >= 12)
		return end;
	if (layout->minor == 10 ? !is_leaf && python_may_be_relaying(walker)
				: !(__u8)python_field(walker->words, layout->frame_is_entry))
		return SIDE_STACK_GOES_ON;
	return python_leave_cframe(handle);
}

/* How many steps a walk of this depth can take. */
#define PYTHON_FRAME_STEPS(depth) (2 * (depth) + 2)
