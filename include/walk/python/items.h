/* Writes the items of python_tables.h to a sample's part. Include it through walk.h. */
#pragma once

#include "walk/python/walker.h"

/* Until a part is this large, it takes as much of each line table as it is likely to need. */
#define PYTHON_ROOMY_BYTES 8192

PYTHON_INLINE void *python_item(python_handle handle, struct python_walker *walker, __u64 size)
{
	return walker->used_bytes + size > SAMPLE_SIDE_STACK_BYTES_MAX ? 0
								       : python_room(handle, size);
}

PYTHON_INLINE void python_item_done(python_handle handle, struct python_walker *walker, __u32 size)
{
	walker->used_bytes += size;
	python_commit(handle, size);
}

/* Fills in a text's sizes from its object's header. Returns where its bytes start, or 0. */
PYTHON_INLINE __u64 python_measure_text(const struct python_walker *walker,
					struct python_text *text)
{
	const __u64 length = python_field(walker->small_words, PYTHON_OBJECT_SIZE);
	const __u32 state = (__u32)python_field(walker->small_words, PYTHON_STRING_STATE);
	const __u32 char_bytes = PYTHON_STRING_CHAR_BYTES(state);

	if (length >> 28)
		return 0;
	if (text->tag == PYTHON_LINES) {
		text->char_bytes = 1;
		text->full_bytes = (__u32)length;
		return text->addr + PYTHON_BYTES_DATA;
	}
	if (!PYTHON_STRING_IS_COMPACT(state) || !(1 << char_bytes & (1 << 1 | 1 << 2 | 1 << 4)))
		return 0;
	text->char_bytes = char_bytes;
	text->full_bytes = (__u32)length * char_bytes;
	return text->addr + (PYTHON_STRING_IS_ASCII(state) ? walker->layout.ascii_bytes
							   : walker->layout.compact_bytes);
}

/* The offset of the object's text in the part, or 0. A set has its latest text first. */
PYTHON_INLINE __u16 python_find_seen(__u64 *set, __u64 addr)
{
	for (int i = 0; i < PYTHON_SEEN_WAYS; i++) {
		const __u64 entry = set[i];

		if (entry >> 16 == addr) {
			set[i] = set[0];
			set[0] = entry;
			return (__u16)entry;
		}
	}
	return 0;
}

PYTHON_INLINE void python_note_seen(__u64 *set, __u64 addr, __u32 offset)
{
	for (int i = PYTHON_SEEN_WAYS - 1; i; i--)
		set[i] = set[i - 1];
	set[0] = addr << 16 | offset;
}

/* Adds up to `limit` bytes of an object. Returns the text's offset, or minus an side_stack_end. */
PYTHON_STEP int python_add_text(python_handle handle, __u64 addr, __u32 tag, __u32 limit)
{
	struct python_walker *walker = python_walker_of(handle);
	struct python_text *text;
	__u64 *seen, from, size;
	__u16 offset;

	if (!walker || !addr)
		return -SIDE_STACK_BROKEN;
	seen = walker->seen[(addr >> 4 ^ addr >> 9) % PYTHON_SEEN_SETS];
	offset = python_find_seen(seen, addr);
	if (offset)
		return offset;
	text = python_item(handle, walker, sizeof(*text) + PYTHON_TEXT_BYTES_MAX);
	if (!text)
		return -SIDE_STACK_OUT_OF_ROOM;
	*text = (struct python_text){ .tag = (__u16)tag, .addr = addr };
	if (python_read(handle, walker->small_words, sizeof(walker->small_words), addr)) {
		from = python_measure_text(walker, text);
		size = text->full_bytes < limit ? text->full_bytes : limit;
		__asm__ volatile("" : "+r"(size)); /* the verifier must see this very check */
		if (!from || size > PYTHON_TEXT_BYTES_MAX)
			return -SIDE_STACK_BROKEN;
		if (tag == PYTHON_FILE)
			from += text->full_bytes - size;
		if (python_read(handle, text + 1, size, from))
			text->size_bytes = (__u16)size;
		else
			text->char_bytes = 0;
	}
	offset = (__u16)walker->used_bytes;
	python_note_seen(seen, addr, offset);
	python_item_done(handle, walker, sizeof(*text) + ((text->size_bytes + 7U) & ~7U));
	return offset;
}

PYTHON_INLINE int python_add_code_text(python_handle handle, struct python_walker *walker,
				       __u8 field, __u32 tag, __u32 limit)
{
	return python_add_text(handle, python_field(walker->code_words, field), tag, limit);
}

PYTHON_STEP int python_add_frame_item(python_handle handle, __s32 instruction)
{
	struct python_walker *walker = python_walker_of(handle);
	__u32 limit = PYTHON_LINES_BYTES_MIN + 4 * (__u32)(instruction + 1);
	const struct python_layout *layout;
	struct python_frame *frame;
	int name, file, lines;

	if (!walker)
		return SIDE_STACK_BROKEN;
	layout = &walker->layout;
	if (limit > PYTHON_TEXT_BYTES_MAX)
		limit = PYTHON_TEXT_BYTES_MAX;
	if (walker->used_bytes > PYTHON_ROOMY_BYTES)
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
	frame = python_item(handle, walker, sizeof(*frame));
	if (!frame)
		return SIDE_STACK_OUT_OF_ROOM;
	*frame = (struct python_frame){
		PYTHON_FRAME, (__u16)name,
		(__u16)file,  (__u16)lines,
		instruction,  (__s32)python_field(walker->code_words, layout->code_first_line)
	};
	python_item_done(handle, walker, sizeof(*frame));
	return SIDE_STACK_GOES_ON;
}

PYTHON_STEP int python_add_anchor(python_handle handle, __u64 stack_addr)
{
	struct python_walker *walker = python_walker_of(handle);
	__u64 *place = walker ? python_item(handle, walker, sizeof(*place)) : 0;

	if (!place)
		return SIDE_STACK_OUT_OF_ROOM;
	*place = stack_addr << PYTHON_ANCHOR_SHIFT | PYTHON_ANCHOR;
	python_item_done(handle, walker, sizeof(*place));
	return SIDE_STACK_GOES_ON;
}
