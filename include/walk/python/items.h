/* Writes the items of python_tables.h to a sample's part. Include it through walk.h. */
#pragma once

#include "walk/python/walker.h"

/* Until a part is this large, it takes as much of each line table as it is likely to need. */
#define PYTHON_ROOMY_BYTES 8192

/* How much of a text is read with its length, in the hope that no second read is needed. */
#define PYTHON_USUAL_NAME_BYTES 48
#define PYTHON_USUAL_FILE_BYTES 128

/*
 * Fills in a text's sizes from `text_words`. Returns how far its bytes lie from its length, or 0.
 */
SIDE_INLINE __u64 python_measure_text(const struct python_walker *walker, struct python_text *text)
{
	const struct python_layout *layout = &walker->layout;
	const __u64 length = walker->text_words[0];
	const __u32 state = (__u32)side_field(walker->text_words, PYTHON_STRING_STATE) >>
			    layout->string_state_shift;
	const __u32 char_bytes = PYTHON_STRING_CHAR_BYTES(state);

	if (length >> 28)
		return 0;
	if (text->tag == PYTHON_LINES) {
		text->char_bytes = 1;
		text->full_bytes = (__u32)length;
		return PYTHON_BYTES_DATA;
	}
	if (!PYTHON_STRING_IS_COMPACT(state) || !(1 << char_bytes & (1 << 1 | 1 << 2 | 1 << 4)))
		return 0;
	text->char_bytes = char_bytes;
	text->full_bytes = (__u32)length * char_bytes;
	return (PYTHON_STRING_IS_ASCII(state) ? layout->ascii_bytes : layout->compact_bytes) -
	       (__u64)layout->object_bytes;
}

/* Reads an object from its length on into `text_words`. Returns how many bytes, or 0. */
SIDE_INLINE __u64 python_peek_text(side_handle handle, struct python_walker *walker,
				   __u64 length_addr, __u32 tag, __u32 limit)
{
	const __u64 in_page = PYTHON_PAGE_BYTES - length_addr % PYTHON_PAGE_BYTES;
	__u64 head, size;

	head = tag == PYTHON_LINES
		       ? PYTHON_BYTES_DATA
		       : (__u64)walker->layout.ascii_bytes - walker->layout.object_bytes;
	size = head + (tag == PYTHON_LINES  ? limit
		       : tag == PYTHON_FILE ? PYTHON_USUAL_FILE_BYTES
					    : PYTHON_USUAL_NAME_BYTES);
	if (size > in_page)
		size = head > in_page ? head : in_page;
	SIDE_OPAQUE(size);
	if (size > sizeof(walker->text_words))
		return 0;
	return side_read(handle, walker->text_words, size, length_addr) ? size : 0;
}

/* Copies what was read already, from `start` on, to the text that is being added. */
SIDE_INLINE void python_keep_peeked(const struct python_walker *walker, struct python_text *text,
				    __u64 start, __u64 size)
{
	const __u64 *from = walker->text_words + start / 8;

	/* In blocks, for fewer branches. The item has room for the excess. */
	for (__u64 i = 0; i < PYTHON_TEXT_BYTES_MAX / 8 && 8 * i < size; i += 8)
		__builtin_memcpy((__u64 *)(text + 1) + i, from + i, 64);
}

/* Adds up to `limit` bytes of an object. Returns the text's offset, or minus an side_stack_end. */
SIDE_STEP int python_add_text(side_handle handle, __u64 addr, __u32 tag, __u32 limit)
{
	struct python_walker *walker = python_walker_of(handle);
	struct python_text *text;
	__u64 *seen, length_addr, peeked, start, size;
	__u16 offset;

	if (!walker || !addr)
		return -SIDE_STACK_BROKEN;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	text = side_item(handle, &walker->part, sizeof(*text) + PYTHON_TEXT_BYTES_MAX);
	if (!text)
		return -SIDE_STACK_OUT_OF_ROOM;
	*text = (struct python_text){ .tag = (__u16)tag, .addr = addr };
	length_addr = addr + walker->layout.object_bytes;
	peeked = python_peek_text(handle, walker, length_addr, tag, limit);
	if (peeked) {
		start = python_measure_text(walker, text);
		size = text->full_bytes < limit ? text->full_bytes : limit;
		SIDE_OPAQUE(size);
		if (!start || size > PYTHON_TEXT_BYTES_MAX)
			return -SIDE_STACK_BROKEN;
		if (tag == PYTHON_FILE)
			start += text->full_bytes - size;
		text->size_bytes = (__u16)size;
		SIDE_OPAQUE(start);
		if (start <= PYTHON_TEXT_HEAD_BYTES && start + size <= peeked)
			python_keep_peeked(walker, text, start, size);
		else if (!side_read(handle, text + 1, size, length_addr + start))
			text->size_bytes = text->char_bytes = 0;
	}
	offset = (__u16)walker->part.used_bytes;
	side_note_seen(seen, addr, offset);
	side_item_done(handle, &walker->part, sizeof(*text) + ((text->size_bytes + 7U) & ~7U));
	return offset;
}

SIDE_INLINE int python_add_code_text(side_handle handle, struct python_walker *walker, __u8 field,
				     __u32 tag, __u32 limit)
{
	return python_add_text(handle, side_field(walker->code_words, field), tag, limit);
}

/* Adds the texts of the code in `code_words`, and refers to them in `item`. */
SIDE_STEP int python_add_code(side_handle handle, __s32 instruction)
{
	struct python_walker *walker = python_walker_of(handle);
	__u32 limit = PYTHON_LINES_BYTES_MIN + 4 * (__u32)(instruction + 1);
	const struct python_layout *layout;
	int name, file, lines;

	if (!walker)
		return SIDE_STACK_BROKEN;
	layout = &walker->layout;
	if (limit > PYTHON_TEXT_BYTES_MAX)
		limit = PYTHON_TEXT_BYTES_MAX;
	if (walker->part.used_bytes > PYTHON_ROOMY_BYTES)
		limit = PYTHON_LINES_BYTES_MIN;
	name = python_add_code_text(handle, walker, layout->code_name, PYTHON_NAME,
				    PYTHON_TEXT_BYTES_MAX);
	if (name < 0)
		return -name;
	file = python_add_code_text(handle, walker, layout->code_file, PYTHON_FILE,
				    PYTHON_TEXT_BYTES_MAX);
	if (file < 0)
		return -file;
	lines = python_add_code_text(handle, walker, layout->code_lines, PYTHON_LINES, limit);
	if (lines < 0)
		return -lines;
	walker->item = (struct python_frame){
		PYTHON_FRAME, (__u16)name,
		(__u16)file,  (__u16)lines,
		instruction,  (__s32)side_field(walker->code_words, layout->code_first_line)
	};
	return SIDE_STACK_GOES_ON;
}

SIDE_INLINE int python_add_frame_item(side_handle handle, struct python_walker *walker,
				      __s32 instruction)
{
	const int end =
		walker->item.tag ? SIDE_STACK_GOES_ON : python_add_code(handle, instruction);
	struct python_frame *frame = side_item(handle, &walker->part, sizeof(*frame));

	if (end || !frame)
		return end ?: SIDE_STACK_OUT_OF_ROOM;
	*frame = walker->item;
	frame->instruction = instruction;
	side_item_done(handle, &walker->part, sizeof(*frame));
	return SIDE_STACK_GOES_ON;
}

/* Adds an item of one word. */
SIDE_STEP int python_add_word(side_handle handle, __u64 word)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 *place = walker ? side_item(handle, &walker->part, sizeof(*place)) : 0;

	if (!place)
		return SIDE_STACK_OUT_OF_ROOM;
	*place = word;
	side_item_done(handle, &walker->part, sizeof(*place));
	return SIDE_STACK_GOES_ON;
}

SIDE_INLINE int python_add_anchor(side_handle handle, __u64 stack_addr)
{
	return python_add_word(handle, stack_addr << PYTHON_ANCHOR_SHIFT | PYTHON_ANCHOR);
}

/* Follows the outermost frame. Without it a thread only lacks its name. */
SIDE_STEP int python_add_thread(side_handle handle)
{
	struct python_walker *walker = python_walker_of(handle);
	struct python_thread *thread =
		walker ? side_item(handle, &walker->part, sizeof(*thread)) : 0;

	if (!thread || walker->first_thread_id)
		return 0;
	*thread = (struct python_thread){ .tag = PYTHON_THREAD, .own_tid = python_own_tid(handle) };
	if (side_read(handle, &thread->first_argument, 8,
		      walker->added + walker->layout.frame_locals))
		side_item_done(handle, &walker->part, sizeof(*thread));
	return 0;
}

/* futex()'s operations, as the C library gives them for a mutex or a condition. */
#define PYTHON_FUTEX_WAIT_PRIVATE 128
#define PYTHON_FUTEX_WAIT_BITSET_PRIVATE 137
#define PYTHON_FUTEX_CLOCK_REALTIME 256U

/* For a thread that is in the kernel, with the first two arguments of its system call. */
SIDE_INLINE void python_add_gil_wait(side_handle handle, const struct python_process *process,
				     __u64 futex_addr, __u32 operation)
{
	operation &= ~PYTHON_FUTEX_CLOCK_REALTIME;
	if (futex_addr - process->runtime_addr < process->runtime_bytes &&
	    (operation == PYTHON_FUTEX_WAIT_PRIVATE ||
	     operation == PYTHON_FUTEX_WAIT_BITSET_PRIVATE))
		python_add_word(handle, PYTHON_GIL_WAIT);
}
