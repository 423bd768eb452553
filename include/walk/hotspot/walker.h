/*
 * The state of the step over HotSpot's frames, and its reads of code blobs and methods.
 *
 * BPF's stack is too small for any of it, so every function works on one `struct hotspot_walker`.
 * The includer defines struct hotspot_memory and the two reads, and HOTSPOT_FUNCTION for the
 * functions that BPF verifies on their own. Those check their pointers, as the verifier demands.
 */
#pragma once

#include "walk/hotspot/layout.h"
#include "walk/unwind_step.h"

#define HOTSPOT_UNUSED __attribute__((unused))

#define HOTSPOT_SEGMENT_FREE 0xff
/* Each goes back up to 254 segments, but blocks that were merged can leave shorter ones. */
#define HOTSPOT_SEGMENT_HOPS_MAX 64
#define HOTSPOT_CODE_WORDS 12

/* A run of generated code, with one shape of frame. */
struct hotspot_blob {
	__u64 start, end, code_begin;
	__u64 name;
	__u64 frame_bytes; /* with the return address; 0 if it is not known */
	bool is_nmethod;
	/* Of an nmethod. */
	__u64 verified_entry, frame_complete; /* where its prologue starts and ends */
	__u64 deopt_handler, deopt_mh_handler, orig_pc_offset;
	__u64 compile_id;
};

struct hotspot_method {
	__u64 const_method, constants, holder;
	__u64 name, class_name; /* Symbols */
	__u64 code_begin, code_bytes;
	/*
	 * The lower half is a hash of the ConstMethod, and the upper one of the names. That half is
	 * 0 if their pages are not in memory, as those of the shared archive often are not.
	 */
	__u64 cookie;
};

/* The registers by which the walk goes on. */
struct hotspot_regs {
	__u64 ip, sp, fp;
};

struct hotspot_walker {
	struct hotspot_layout layout;
	struct hotspot_memory memory;
	__u64 code_mask;
	__u64 trusted_sp; /* of the caller of the last Java frame, whose size is sure to be right */

	struct hotspot_regs frame, caller;
	struct hotspot_blob blob, caller_blob;
	struct hotspot_method method;
	bool lacked_stack; /* a word of the stack could not be read */

	/* What was read last. A field is loaded as 8 bytes, so each has a word to spare. */
	__u64 header[HOTSPOT_HEADER_BYTES_MAX / 8 + 1];
	__u64 const_method[HOTSPOT_CONST_METHOD_BYTES_MAX / 8 + 1];
	__u64 code[HOTSPOT_CODE_WORDS];
	__u64 word;
};

/* The first is for the code cache and its maps. The second is for a pointer that may be garbage. */
UNWIND_INLINE bool hotspot_read(struct hotspot_walker *walker, void *data, __u64 size, __u64 addr);
UNWIND_INLINE bool hotspot_read_checked(struct hotspot_walker *walker, void *data, __u64 size,
					__u64 addr);

/* The signed value of a field in a copy of its struct. `bytes_max` is a power of two. */
UNWIND_INLINE __u64 hotspot_field_in(const __u64 *copy, __u64 bytes_max, struct hotspot_field field)
{
	const __u32 unused_bits = (64 - 8 * field.bytes) & 63;
	const char *at = (const char *)copy + (field.offset & (bytes_max - 1));
	__u64 word;

#ifdef __bpf__
	word = *(const __u64 *)at; /* a copy would go byte by byte */
#else
	__builtin_memcpy(&word, at, sizeof(word));
#endif
	return (__u64)((__s64)(word << unused_bits) >> unused_bits);
}

UNWIND_INLINE __u64 hotspot_header_field(const struct hotspot_walker *walker,
					 struct hotspot_field field)
{
	return hotspot_field_in(walker->header, HOTSPOT_HEADER_BYTES_MAX, field);
}

/* For a field that is either a pointer or an offset from `base`. It has no branch to verify. */
UNWIND_INLINE __u64 hotspot_header_address(const struct hotspot_walker *walker,
					   struct hotspot_field field, __u64 base)
{
	return hotspot_header_field(walker, field) + (base & ((__u64)(field.bytes >> 3) - 1));
}

UNWIND_INLINE __u64 hotspot_const_method_field(const struct hotspot_walker *walker,
					       struct hotspot_field field)
{
	return hotspot_field_in(walker->const_method, HOTSPOT_CONST_METHOD_BYTES_MAX, field);
}

/* Both give 0 if it cannot be read. */
UNWIND_INLINE __u64 hotspot_code_word(struct hotspot_walker *walker, __u64 addr)
{
	return hotspot_read(walker, &walker->word, sizeof(walker->word), addr) ? walker->word : 0;
}

UNWIND_INLINE __u64 hotspot_word(struct hotspot_walker *walker, __u64 addr)
{
	return hotspot_read_checked(walker, &walker->word, sizeof(walker->word), addr)
		       ? walker->word
		       : 0;
}

/* The blob that holds an address, or 0. */
UNWIND_INLINE __u64 hotspot_blob_start(struct hotspot_walker *walker, __u64 addr)
{
	const struct hotspot_layout *layout = &walker->layout;
	const __u32 shift = layout->segment_shift & 63;
	__u64 heap_start = 0, segment_map = 0, segment;

	for (int i = 0; i < HOTSPOT_HEAPS_MAX; i++) {
		if (addr >= layout->heaps[i].start && addr < layout->heaps[i].end) {
			heap_start = layout->heaps[i].start;
			segment_map = layout->heaps[i].segment_map;
			break;
		}
	}
	segment = (addr - heap_start) >> shift;
	for (int hop = 0; segment_map && hop < HOTSPOT_SEGMENT_HOPS_MAX; hop++) {
		__u8 distance = 0;

		if (!hotspot_read(walker, &distance, 1, segment_map + segment) ||
		    distance == HOTSPOT_SEGMENT_FREE || distance > segment)
			return 0;
		if (!distance)
			return heap_start + (segment << shift) + layout->block_bytes;
		segment -= distance;
	}
	return 0;
}

/* Reads the blob at `start` into `blob`, and leaves its header in the walker. */
HOTSPOT_FUNCTION int hotspot_read_blob(struct hotspot_walker *walker, struct hotspot_blob *blob,
				       __u64 start)
{
	const struct hotspot_layout *layout;
	__u64 bytes, frame_words;

	if (!walker || !blob)
		return false;
	layout = &walker->layout;
	bytes = layout->nmethod_bytes;
	UNWIND_OPAQUE(bytes);
	if (bytes > HOTSPOT_HEADER_BYTES_MAX || !hotspot_read(walker, walker->header, bytes, start))
		return false;
	blob->start = start;
	blob->end = start + hotspot_header_field(walker, layout->size);
	blob->code_begin = hotspot_header_address(walker, layout->code_begin, start);
	blob->name = hotspot_header_field(walker, layout->name);
	frame_words = hotspot_header_field(walker, layout->frame_size);
	blob->frame_bytes = (__s64)frame_words > 0 ? frame_words * 8 : 0;
	blob->is_nmethod = hotspot_header_field(walker, layout->header_size) == bytes;
	blob->verified_entry =
		hotspot_header_address(walker, layout->verified_entry, blob->code_begin);
	blob->frame_complete =
		blob->code_begin + hotspot_header_field(walker, layout->frame_complete);
	blob->deopt_handler = hotspot_header_address(walker, layout->deopt_handler, start);
	blob->deopt_mh_handler = hotspot_header_address(walker, layout->deopt_mh_handler, start);
	blob->orig_pc_offset = hotspot_header_field(walker, layout->orig_pc);
	blob->compile_id = hotspot_header_field(walker, layout->compile_id);
	return true;
}

HOTSPOT_FUNCTION int hotspot_find_blob(struct hotspot_walker *walker, struct hotspot_blob *blob,
				       __u64 addr)
{
	__u64 start;

	if (!walker || !blob)
		return false;
	start = hotspot_blob_start(walker, addr);
	return start && hotspot_read_blob(walker, blob, start) && addr >= blob->code_begin &&
	       addr < blob->end;
}

/* The JVM deoptimises a frame by making it return to one of these. */
UNWIND_INLINE bool hotspot_is_deopt_handler(const struct hotspot_blob *blob, __u64 ip)
{
	return ip == blob->deopt_handler || ip == blob->deopt_mh_handler;
}

UNWIND_INLINE __u64 hotspot_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/* A Symbol's first word has its length and a random number, so a successor's differs. */
UNWIND_INLINE __u32 hotspot_hash_names(struct hotspot_walker *walker)
{
	const struct hotspot_method *method = &walker->method;
	const __u64 name = hotspot_word(walker, method->name) & walker->layout.symbol_mask;
	const __u64 class = hotspot_word(walker, method->class_name) & walker->layout.symbol_mask;
	const __u64 addresses = hotspot_mix(hotspot_mix(0, method->name), method->class_name);

	return name && class ? (__u32)hotspot_mix(hotspot_mix(addresses, name), class) | 1 : 0;
}

/* Reads a Method into the walker's, and leaves its ConstMethod there too. */
HOTSPOT_FUNCTION int hotspot_read_method(struct hotspot_walker *walker, __u64 addr)
{
	const struct hotspot_layout *layout;
	struct hotspot_method *method;
	__u64 bytes, name_index, shape;

	if (!walker || !addr || addr % 8)
		return false;
	layout = &walker->layout;
	method = &walker->method;
	method->const_method = hotspot_word(walker, addr + layout->const_method.offset);
	bytes = layout->const_method_bytes;
	UNWIND_OPAQUE(bytes);
	if (bytes > HOTSPOT_CONST_METHOD_BYTES_MAX ||
	    !hotspot_read_checked(walker, walker->const_method, bytes, method->const_method))
		return false;
	method->code_begin = method->const_method + bytes;
	method->code_bytes = (__u16)hotspot_const_method_field(walker, layout->code_size);
	method->constants = hotspot_const_method_field(walker, layout->constants);
	name_index = (__u16)hotspot_const_method_field(walker, layout->name_index);
	method->name =
		hotspot_word(walker, method->constants + layout->pool_bytes + 8 * name_index);
	method->holder = hotspot_word(walker, method->constants + layout->pool_holder.offset);
	method->class_name = hotspot_word(walker, method->holder + layout->class_name.offset);
	shape = hotspot_mix(
		hotspot_mix(method->const_method, name_index << 16 | method->code_bytes),
		method->constants);
	method->cookie = (__u32)shape | (__u64)hotspot_hash_names(walker) << 32;
	return true;
}

/* A word of the stack; 0 if it cannot be read. */
UNWIND_INLINE __u64 hotspot_stack_word(struct hotspot_walker *walker, struct unwind_memory *stack,
				       __u64 addr)
{
	if (unwind_read_word(stack, addr, &walker->word))
		return walker->word;
	walker->lacked_stack = true;
	return 0;
}
