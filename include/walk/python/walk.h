/*
 * Walks a thread's Python frames, in BPF and in userspace alike. Each step is bounded, and trusts
 * nothing that it reads.
 *
 * Include a host of walk/side_walk.h first, and afterwards define the functions that walker.h
 * declares.
 */
#pragma once

#include "walk/python/items.h"
#include "walk/python/thread.h"

/* Reads a window that ends with the frame at `addr`, and stays within that frame's page. */
SIDE_INLINE void python_move_window(side_handle handle, struct python_walker *walker, __u64 addr)
{
	__u64 below = addr % PYTHON_PAGE_BYTES & ~7ULL;

	if (below > PYTHON_WINDOW_BYTES - PYTHON_FRAME_BYTES_MAX)
		below = PYTHON_WINDOW_BYTES - PYTHON_FRAME_BYTES_MAX;
	walker->window_addr = addr - below;
	walker->window_bytes =
		side_read(handle, walker->window, below + PYTHON_FRAME_BYTES_MAX, addr - below)
			? below + 1
			: 0;
}

/* Reads the next frame into `words`, and moves on to its caller. */
SIDE_INLINE bool python_load_frame(side_handle handle, struct python_walker *walker)
{
	const __u64 addr = walker->frame;
	__u64 offset;

	if (walker->wants_window && addr - walker->window_addr >= walker->window_bytes)
		python_move_window(handle, walker, addr);
	offset = addr - walker->window_addr;
	SIDE_OPAQUE(offset);
	if (offset < walker->window_bytes && offset < PYTHON_WINDOW_BYTES)
		__builtin_memcpy(walker->words, &walker->window[offset / 8],
				 PYTHON_FRAME_BYTES_MAX);
	else if (!side_read(handle, walker->words, walker->layout.frame_bytes, addr))
		return false;
	walker->frame = side_field(walker->words, walker->layout.frame_previous);
	walker->wants_window =
		walker->layout.minor > 10 && addr - walker->frame < PYTHON_WINDOW_BYTES / 2;
	return true;
}

/* Where the instructions start that the frame in `words` runs; 0 if that cannot be read. */
SIDE_INLINE __u64 python_bytecode_addr(side_handle handle, struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;
	const __u64 index = layout->code_copies
				    ? (__u32)side_field(walker->words, layout->frame_copy_index)
				    : 0;

	if (!index)
		return walker->code + layout->code_bytes;
	return side_read(handle, walker->small_words, 8,
			 side_field(walker->code_words, layout->code_copies) +
				 PYTHON_COPIES_ENTRIES + 8 * index)
		       ? walker->small_words[0]
		       : 0;
}

/* Adds the frame that is in `words`. */
SIDE_INLINE int python_add_frame(side_handle handle, struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;
	__s64 instruction, length = 1 << 27;
	__u64 code;

	if (!walker->frames_left)
		return SIDE_STACK_AT_MAX_DEPTH;
	walker->frames_left--;
	code = side_field(walker->words, layout->frame_code) & ~PYTHON_REFERENCE_TAGS;
	if (!code)
		return SIDE_STACK_BROKEN;
	if (code != walker->code) {
		walker->code = code;
		walker->item.tag = 0;
		if (!side_read(handle, walker->code_words, layout->code_bytes, code))
			return SIDE_STACK_BROKEN;
	}
	instruction = (__s64)side_field(walker->words, layout->frame_instruction);
	if (layout->minor <= 10) {
		instruction = (__s32)instruction >> (layout->minor < 10); /* those count bytes */
	} else {
		instruction =
			(__s64)((__u64)instruction - python_bytecode_addr(handle, walker)) >> 1;
		length = (__s64)side_field(walker->code_words, layout->object_bytes);
	}
	if (instruction < -1 || instruction >= length || length >> 28)
		return SIDE_STACK_BROKEN;
	/* 3.13 puts a helper's frame under __init__, and hides it: none of it is traceable. */
	if (layout->code_first_traceable &&
	    (__s32)side_field(walker->code_words, layout->code_first_traceable) >= length)
		return SIDE_STACK_GOES_ON;
	return python_add_frame_item(handle, walker, (__s32)instruction);
}

/*
 * Whether the frame in `words` may be a generator's or coroutine's that is passing an exception on
 * to what it awaits. throw() links such a frame in, but calls no evaluation function for it.
 */
SIDE_INLINE bool python_may_be_relaying(const struct python_walker *walker)
{
	const struct python_layout *layout = &walker->layout;

	if (layout->minor > 10)
		return (__u8)side_field(walker->words, layout->frame_owner) ==
		       PYTHON_OWNED_BY_GENERATOR;
	if (!side_field(walker->words, layout->frame_generator))
		return false;
	/* The depth is -1 while a frame is evaluated. */
	return layout->minor == 10
		       ? (__s32)side_field(walker->words, layout->frame_stack_depth) >= 0
		       : !(__u8)side_field(walker->words, layout->frame_is_executing);
}

/* Adds the anchor of the current cframe, and moves to the one before. */
SIDE_STEP int python_leave_cframe(side_handle handle)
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
 * Adds one frame. Up to 3.10 each frame has its own call of the evaluation function. Later, one
 * call runs many: 3.11 marks the first of them, and 3.12 puts a frame on the native stack before
 * it.
 */
SIDE_STEP int python_frame_step(side_handle handle)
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
	if (!python_load_frame(handle, walker))
		return SIDE_STACK_BROKEN;
	if (layout->minor >= 12 &&
	    (__u8)side_field(walker->words, layout->frame_owner) >= PYTHON_OWNED_BY_C_STACK)
		return python_add_anchor(handle, addr);
	is_leaf = !walker->code;
	walker->added = addr;
	end = python_add_frame(handle, walker);
	if (end != SIDE_STACK_GOES_ON || layout->minor >= 12)
		return end;
	if (layout->minor <= 10 ? !is_leaf && python_may_be_relaying(walker)
				: !(__u8)side_field(walker->words, layout->frame_is_entry))
		return SIDE_STACK_GOES_ON;
	return layout->minor < 10 ? python_add_anchor(handle, 0) : python_leave_cframe(handle);
}

/* How many steps a walk of this depth can take. */
#define PYTHON_FRAME_STEPS(depth) (2 * (depth) + 2)
