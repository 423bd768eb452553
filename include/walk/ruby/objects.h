/*
 * The state of one walk of a thread's Ruby frames, and its reading of Ruby's objects: strings,
 * arrays, and the names of IDs and classes. Include it through walk.h.
 *
 * A function that adds a text returns its offset, or minus an enum side_stack_end.
 */
#pragma once

#include "wire/ruby_tables.h"

#define RUBY_OBJECT_WORDS 5 /* no slot of the heap is smaller */
#define RUBY_WINDOW_BYTES 1024
#define RUBY_FRAME_BYTES_MAX 64
#define RUBY_BODY_BYTES 176 /* up to the end of `parent_iseq` */
#define RUBY_KNOWN_FRAMES 64

/* The low bits of an object's flags. */
#define RUBY_TYPE(flags) ((flags)&0x1f)
#define RUBY_T_CLASS 0x02
#define RUBY_T_MODULE 0x03
#define RUBY_T_STRING 0x05
#define RUBY_T_ARRAY 0x07
#define RUBY_T_MOVED 0x1e
/* An internal object has a kind too. */
#define RUBY_KIND(flags) ((flags)&0xf01f)
#define RUBY_KIND_SPECIAL_VARIABLES 0x201a
#define RUBY_KIND_METHOD 0x601a
#define RUBY_KIND_SEQUENCE 0x701a

#define RUBY_STRING_NOT_EMBEDDED (1 << 13)
#define RUBY_ARRAY_EMBEDDED (1 << 13)

/* An operator's ID is its own number. Any other has its scope in the low bits. */
#define RUBY_OPERATOR_IDS 0x100
#define RUBY_ID_SCOPE_BITS 4
#define RUBY_IDS_PER_ARRAY 512 /* each with a string and a symbol */
#define RUBY_ID_ATTACHED 0xc11 /* `__attached__`, in 3.1 */
#define RUBY_CLASS_VARIABLES_MAX 8

struct ruby_walker {
	struct ruby_process process;
	struct side_part part;
	__u64 frames_left;
	__u64 frame, frames_end; /* the next control frame; callers lie above it */

	/* A read costs far more than its bytes do, so one takes many control frames. */
	__u64 window_addr, window_bytes;
	__u64 window[(RUBY_WINDOW_BYTES + RUBY_FRAME_BYTES_MAX) / 8];

	/* The items so far, by a frame's instruction and sequence, or by its C method. */
	__u64 used_known; /* a bit for each */
	struct ruby_known_frame {
		__u64 pc, object;
		struct ruby_frame item;
	} known[RUBY_KNOWN_FRAMES];

	struct ruby_frame item;		 /* that is being made */
	__u64 object_addr;		 /* the object that was loaded last */
	__u64 object[RUBY_OBJECT_WORDS]; /* its start */
	__u64 env[3];			 /* an environment's method, parent and flags */
	__u64 body[32], words[32];
};

/* The host's includer defines this. */
SIDE_INLINE struct ruby_walker *ruby_walker_of(side_handle handle);

/* 0 if it cannot be read. */
SIDE_INLINE __u64 ruby_word(side_handle handle, __u64 addr)
{
	__u64 word;

	return side_read(handle, &word, sizeof(word), addr) ? word : 0;
}

/* Returns the object's flags, or 0. During a compaction, its old slot points to its new one. */
SIDE_INLINE __u64 ruby_load(side_handle handle, struct ruby_walker *walker, __u64 addr)
{
	if (!addr || addr % 8 || !side_read(handle, walker->object, sizeof(walker->object), addr))
		return 0;
	if (RUBY_TYPE(walker->object[0]) == RUBY_T_MOVED) {
		addr = walker->object[2];
		if (!side_read(handle, walker->object, sizeof(walker->object), addr))
			return 0;
	}
	walker->object_addr = addr;
	return walker->object[0];
}

SIDE_INLINE __u64 ruby_array_item(side_handle handle, struct ruby_walker *walker, __u64 array,
				  __u64 index)
{
	const __u64 flags = ruby_load(handle, walker, array);

	if (RUBY_TYPE(flags) != RUBY_T_ARRAY)
		return 0;
	if (flags & RUBY_ARRAY_EMBEDDED)
		return ruby_word(handle, walker->object_addr + 16 + 8 * index);
	return index < walker->object[2] ? ruby_word(handle, walker->object[4] + 8 * index) : 0;
}

/* Adds the text of the string in `object`. */
SIDE_INLINE int ruby_add_loaded_string(side_handle handle, struct ruby_walker *walker, bool is_path)
{
	const __u64 flags = walker->object[0];
	__u64 addr = walker->object_addr + 24, size = walker->object[2];

	if (flags & RUBY_STRING_NOT_EMBEDDED) {
		addr = walker->object[3];
	} else if (walker->process.layout.version == 31) {
		addr = walker->object_addr + 16;
		size = flags >> 14 & 31;
	}
	return size >> 32 ? -SIDE_STACK_BROKEN
			  : side_add_text(handle, &walker->part, addr, size, is_path);
}

/* A path is a string, or an array of the path as it was given and the real one. */
SIDE_STEP int ruby_add_string(side_handle handle, __u64 addr, __u32 is_path)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 *seen, flags;
	int offset;

	if (!walker)
		return -SIDE_STACK_BROKEN;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	flags = ruby_load(handle, walker, addr);
	if (is_path && RUBY_TYPE(flags) == RUBY_T_ARRAY)
		flags = ruby_load(handle, walker,
				  flags & RUBY_ARRAY_EMBEDDED
					  ? walker->object[2]
					  : ruby_word(handle, walker->object[4]));
	if (RUBY_TYPE(flags) != RUBY_T_STRING)
		return -SIDE_STACK_BROKEN;
	offset = ruby_add_loaded_string(handle, walker, is_path);
	if (offset > 0)
		side_note_seen(seen, addr, (__u16)offset);
	return offset;
}

SIDE_INLINE int ruby_add_id(side_handle handle, struct ruby_walker *walker, __u64 id)
{
	const __u64 number = id < RUBY_OPERATOR_IDS ? id : id >> RUBY_ID_SCOPE_BITS;
	__u64 object = ruby_word(handle, walker->process.names_addr);

	object = ruby_array_item(handle, walker, object, number / RUBY_IDS_PER_ARRAY);
	object = ruby_array_item(handle, walker, object, number % RUBY_IDS_PER_ARRAY * 2);
	return ruby_add_string(handle, object, false);
}

/* In 3.1: one of the first instance variables of the class in `object`, or 0. */
SIDE_INLINE __u64 ruby_class_variable(side_handle handle, struct ruby_walker *walker, __u64 id)
{
	__u64 table[2], count; /* how many entries are in use, and where they are */

	if (!side_read(handle, table, sizeof(table), ruby_word(handle, walker->object[3] + 8) + 40))
		return 0;
	count = table[0] < RUBY_CLASS_VARIABLES_MAX ? table[0] : RUBY_CLASS_VARIABLES_MAX;
	SIDE_OPAQUE(count);
	if (count > RUBY_CLASS_VARIABLES_MAX ||
	    !side_read(handle, walker->words, count * 24, table[1]))
		return 0;
	/* An entry is a hash, a key and a value. */
	for (__u64 i = 0; i < RUBY_CLASS_VARIABLES_MAX && i < count; i++) {
		if (walker->words[3 * i + 1] == id)
			return walker->words[3 * i + 2];
	}
	return 0;
}

/*
 * Replaces the class in `object` by its name or, if it is a singleton, by what it belongs to.
 * Returns the low flags of that, or 0.
 */
SIDE_STEP int ruby_follow_class(side_handle handle, __u32 is_singleton)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	const struct ruby_layout *layout;
	__u64 addr;

	if (!walker)
		return 0;
	layout = &walker->process.layout;
	if (layout->class_path)
		addr = ruby_word(handle,
				 walker->object_addr + (is_singleton ? layout->class_attached
								     : layout->class_path));
	else
		addr = ruby_class_variable(
			handle, walker,
			is_singleton ? RUBY_ID_ATTACHED
				     : ruby_word(handle, walker->process.path_id_addr));
	return (__u16)ruby_load(handle, walker, addr);
}

SIDE_INLINE bool ruby_is_singleton(const struct ruby_walker *walker, __u64 flags)
{
	return RUBY_TYPE(flags) == RUBY_T_CLASS && flags & walker->process.layout.singleton_flag;
}

/* The name of a method's class or module, as `owner` in a struct ruby_frame. */
SIDE_STEP int ruby_add_owner(side_handle handle, __u64 addr)
{
	struct ruby_walker *walker = ruby_walker_of(handle);
	__u64 *seen, flags;
	bool is_singleton;
	int offset;

	if (!walker)
		return -SIDE_STACK_BROKEN;
	seen = side_seen_set(&walker->part, addr);
	offset = side_find_seen(seen, addr);
	if (offset)
		return offset;
	flags = ruby_load(handle, walker, addr);
	if (!flags)
		return -SIDE_STACK_BROKEN;
	is_singleton = ruby_is_singleton(walker, flags);
	if (is_singleton)
		flags = (__u32)ruby_follow_class(handle, true);
	offset = RUBY_NO_OWNER;
	if ((RUBY_TYPE(flags) == RUBY_T_CLASS || RUBY_TYPE(flags) == RUBY_T_MODULE) &&
	    RUBY_TYPE(ruby_follow_class(handle, false)) == RUBY_T_STRING) {
		offset = ruby_add_loaded_string(handle, walker, false);
		if (offset < 0)
			return offset;
		offset |= is_singleton ? RUBY_SINGLETON : 0;
	}
	side_note_seen(seen, addr, (__u16)offset);
	return offset;
}
