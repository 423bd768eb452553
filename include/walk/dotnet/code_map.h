/*
 * From an address to the function that holds it, as the runtime's ExecutionManager finds it.
 *
 * A radix tree of five levels leads to a section. In a ReadyToRun image, that has one sorted table
 * of functions. In a code heap, a "nibble map" gives the method's start, and the method its table.
 */
#pragma once

#include "walk/dotnet/search.h"

#define DOTNET_TREE_LEVELS 5
#define DOTNET_TREE_TOP_SHIFT 49
#define DOTNET_TREE_LEVEL_BITS 8
#define DOTNET_TREE_TAG 1ULL /* in a pointer: what it leads to is collectible */
#define DOTNET_FRAGMENTS_MAX 32
#define DOTNET_SEARCH_ROUNDS 33

/* A nibble stands for 32 bytes of code. It is 0, or says where in them a method starts. */
#define DOTNET_NIBBLE_CODE_BYTES 32
#define DOTNET_WORD_NIBBLES 8
#define DOTNET_WORD_CODE_BYTES 256
#define DOTNET_START_UNIT 4
/* From .NET 10 on, a word that lies within one method holds its start, marked by this or more. */
#define DOTNET_POINTER_NIBBLE 9
/* Before that, the words are searched backwards: this many chunks, or a method of 1 MiB. */
#define DOTNET_MAP_CHUNKS_MAX 256

#define DOTNET_STUB_HEADER_MAX 15 /* a block of stubs has its kind in the place of a header */

DOTNET_STAGE int dotnet_next_fragment(struct dotnet_search *search)
{
	struct clr_fragment *fragment;
	__u64 addr;

	if (!search)
		return DOTNET_BROKEN;
	fragment = &search->fragment;
	addr = fragment->next & ~DOTNET_TREE_TAG;
	if (!addr)
		return DOTNET_ABSENT;
	if (!DOTNET_READ(search, *fragment, addr))
		return DOTNET_BROKEN;
	return search->ip >= fragment->start && search->ip < fragment->end ? DOTNET_FOUND
									   : DOTNET_GOES_ON;
}

DOTNET_STAGE int dotnet_find_section(struct dotnet_search *search)
{
	__u64 node;
	int progress;

	if (!search)
		return DOTNET_BROKEN;
	node = search->layout.code_map_addr;
	for (int level = 0; level < DOTNET_TREE_LEVELS; level++) {
		const __u8 index = (__u8)(search->ip >>
					  (DOTNET_TREE_TOP_SHIFT - level * DOTNET_TREE_LEVEL_BITS));

		if (!DOTNET_READ(search, search->fragment.next, node + index * sizeof(node)))
			return DOTNET_BROKEN;
		node = search->fragment.next & ~DOTNET_TREE_TAG;
		if (!node)
			return DOTNET_ABSENT;
	}
	progress = DOTNET_REPEAT(dotnet_next_fragment, search, DOTNET_FRAGMENTS_MAX);
	if (progress != DOTNET_FOUND)
		return progress;
	search->frame.section = search->fragment.section;
	if (!DOTNET_READ(search, search->section, search->frame.section))
		return DOTNET_BROKEN;
	if (search->section.flags & CLR_SECTION_COLLECTIBLE)
		search->frame.flags |= DOTNET_FRAME_COLLECTIBLE;
	return DOTNET_FOUND;
}

/* Sets `base` to the last start, if any, that a word of the map gives up to the address. */
DOTNET_STAGE int dotnet_read_nibbles(struct dotnet_search *search, __u32 word)
{
	if (!search)
		return false;
	if ((word & 0xf) >= DOTNET_POINTER_NIBBLE) {
		search->base = search->heap.map_base + (word & ~0xfU) +
			       (__u64)((word & 0xf) - DOTNET_POINTER_NIBBLE) * DOTNET_START_UNIT;
		return true;
	}
	/* The highest nibble is the first. */
	for (__u64 i = DOTNET_WORD_NIBBLES; i-- > 0; word >>= 4) {
		search->base = search->heap.map_base + search->map_index * DOTNET_WORD_CODE_BYTES +
			       i * DOTNET_NIBBLE_CODE_BYTES +
			       ((__u64)(word & 0xf) - 1) * DOTNET_START_UNIT;
		if (word & 0xf && search->base <= search->ip)
			return true;
	}
	return false;
}

/* Searches the chunk of the map that ends with `map_index`, backwards. */
DOTNET_STAGE int dotnet_next_map_chunk(struct dotnet_search *search)
{
	__u64 count;

	if (!search)
		return DOTNET_BROKEN;
	count = search->map_index % DOTNET_MAP_CHUNK_WORDS + 1;
	if (!dotnet_read(search, search->map_chunk, count * sizeof(__u32),
			 search->heap.map + (search->map_index + 1 - count) * sizeof(__u32)))
		return DOTNET_BROKEN;
	DOTNET_LOOP
	for (int i = 0; i < DOTNET_MAP_CHUNK_WORDS; i++) {
		const __u32 word = search->map_chunk[search->map_index % DOTNET_MAP_CHUNK_WORDS];

		if (word && dotnet_read_nibbles(search, word))
			return DOTNET_FOUND;
		if (!search->map_index)
			return DOTNET_BROKEN;
		if (!(search->map_index-- % DOTNET_MAP_CHUNK_WORDS))
			break;
	}
	return DOTNET_GOES_ON;
}

/* Finds the table of functions of the compiled method. DOTNET_ABSENT for a stub. */
DOTNET_STAGE int dotnet_find_compiled(struct dotnet_search *search)
{
	struct clr_code_header header;
	__u64 header_addr;

	if (!search || !DOTNET_READ(search, search->heap, search->section.heap) ||
	    search->ip < search->heap.map_base)
		return DOTNET_BROKEN;
	search->map_index = (search->ip - search->heap.map_base) / DOTNET_WORD_CODE_BYTES;
	if (DOTNET_REPEAT(dotnet_next_map_chunk, search, DOTNET_MAP_CHUNKS_MAX) != DOTNET_FOUND ||
	    !DOTNET_READ(search, header_addr, search->base - sizeof(header_addr)))
		return DOTNET_BROKEN;
	if (header_addr <= DOTNET_STUB_HEADER_MAX)
		return DOTNET_ABSENT;
	if (!DOTNET_READ(search, header, header_addr))
		return DOTNET_BROKEN;
	search->frame.method = header.method;
	search->base -= header.first_start;
	search->functions_addr =
		header_addr + __builtin_offsetof(struct clr_code_header, first_start);
	search->high = header.function_count;
	return DOTNET_FOUND;
}

DOTNET_STAGE int dotnet_find_precompiled(struct dotnet_search *search)
{
	__u64 info;

	if (!search ||
	    !DOTNET_READ(search, info,
			 search->section.module + search->layout.module_precompiled) ||
	    !DOTNET_READ(search, search->functions_addr,
			 info + search->layout.precompiled_functions) ||
	    !DOTNET_READ(search, search->high, info + search->layout.precompiled_function_count))
		return DOTNET_BROKEN;
	search->base = search->section.start;
	return DOTNET_FOUND;
}

/* One round of a binary search. It leaves the index of what it finds in `low`. */
DOTNET_STAGE int dotnet_halve_functions(struct dotnet_search *search)
{
	__u64 offset;
	__u32 middle;

	if (!search)
		return DOTNET_BROKEN;
	if (search->low >= search->high)
		return DOTNET_ABSENT;
	middle = search->low + (search->high - search->low) / 2;
	if (!DOTNET_READ(search, search->function,
			 search->functions_addr + middle * sizeof(search->function)))
		return DOTNET_BROKEN;
	offset = search->ip - search->base;
	if (offset < search->function.start) {
		search->high = middle;
		return DOTNET_GOES_ON;
	}
	search->low = middle + (offset >= search->function.end);
	return offset < search->function.end ? DOTNET_FOUND : DOTNET_GOES_ON;
}

/* Fills in the frame's method and kind, and but for a stub sets `function` and `base`. */
UNWIND_INLINE int dotnet_find_function(struct dotnet_search *search)
{
	bool is_compiled;
	int progress = dotnet_find_section(search);

	if (progress != DOTNET_FOUND)
		return progress;
	search->frame.code = DOTNET_CODE_STUB;
	if (search->section.flags & CLR_SECTION_STUBS)
		return DOTNET_FOUND;
	is_compiled = search->section.flags & CLR_SECTION_CODE_HEAP;
	progress = is_compiled ? dotnet_find_compiled(search) : dotnet_find_precompiled(search);
	if (progress != DOTNET_FOUND)
		return progress == DOTNET_ABSENT ? DOTNET_FOUND : DOTNET_BROKEN;
	search->low = 0;
	progress = DOTNET_REPEAT(dotnet_halve_functions, search, DOTNET_SEARCH_ROUNDS);
	/* Between an image's functions lie the stubs for its imports. */
	if (progress != DOTNET_FOUND)
		return progress == DOTNET_ABSENT && !is_compiled ? DOTNET_FOUND : DOTNET_BROKEN;
	search->frame.code = is_compiled ? DOTNET_CODE_COMPILED : DOTNET_CODE_PRECOMPILED;
	if (!is_compiled)
		search->frame.method =
			search->functions_addr + search->low * sizeof(search->function);
	else if (search->low)
		search->frame.flags |= DOTNET_FRAME_FUNCLET;
	return DOTNET_FOUND;
}
