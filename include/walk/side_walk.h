/*
 * What every walk of a side stack needs. Such a walk is written once, and has two hosts: BPF
 * (bpf/runtime/side_host.h) for a running thread, and userspace (user/runtime/side_live.h) for one
 * that waits. Include this through one of those.
 *
 * A host defines side_handle, which names one walk; SIDE_STEP, the linkage of the functions that
 * BPF verifies one by one; and the three functions that are declared below.
 */
#pragma once

#include "wire/records.h"
#include "wire/runtime_tables.h"

#define SIDE_INLINE static inline __attribute__((always_inline))

/* Keeps the compiler from moving a check of bounds to where BPF's verifier cannot follow it. */
#define SIDE_OPAQUE(value) __asm__ volatile("" : "+r"(value))

#define SIDE_SEEN_SETS 64
#define SIDE_SEEN_WAYS 4

/* What a walk has written. */
struct side_part {
	__u64 used_bytes; /* with the header, and so the next item's offset */
	__u64 used_sets;  /* a bit for each of `seen` */
	/*
	 * The objects whose texts the part holds, each as its address with an offset below that.
	 * Two that displaced each other would be written anew for each frame of a recursion.
	 */
	__u64 seen[SIDE_SEEN_SETS][SIDE_SEEN_WAYS];
};

SIDE_INLINE bool side_read(side_handle handle, void *data, __u64 size, __u64 addr);
/* Room for a constant size at the end of the part, or NULL; and how much of it was written. */
SIDE_INLINE void *side_room(side_handle handle, const struct side_part *part, __u64 size);
SIDE_INLINE void side_commit(side_handle handle, __u32 size);

SIDE_INLINE void side_begin(struct side_part *part)
{
	part->used_bytes = sizeof(struct side_stack_header);
	part->used_sets = 0;
}

SIDE_INLINE void *side_item(side_handle handle, const struct side_part *part, __u64 size)
{
	return part->used_bytes + size > SAMPLE_SIDE_STACK_BYTES_MAX
		       ? 0
		       : side_room(handle, part, size);
}

/* `size` is a multiple of 8. */
SIDE_INLINE void side_item_done(side_handle handle, struct side_part *part, __u32 size)
{
	part->used_bytes += size;
	side_commit(handle, size);
}

/* A field of any width, in the low bits. */
SIDE_INLINE __u64 side_field(const __u64 *words, __u8 offset)
{
	return words[offset / 8] >> (offset % 8 * 8);
}

/* A set is cleared at its first use, since most walks use few. */
SIDE_INLINE __u64 *side_seen_set(struct side_part *part, __u64 addr)
{
	const __u64 index = (addr >> 4 ^ addr >> 10) % SIDE_SEEN_SETS;
	__u64 *set = part->seen[index];

	if (!(part->used_sets >> index & 1))
		__builtin_memset(set, 0, sizeof(part->seen[0]));
	part->used_sets |= 1ULL << index;
	return set;
}

/* The offset that was noted for the object, or 0. A set has its latest object first. */
SIDE_INLINE __u16 side_find_seen(__u64 *set, __u64 addr)
{
	for (int i = 0; i < SIDE_SEEN_WAYS; i++) {
		const __u64 entry = set[i];

		if (entry >> 16 == addr) {
			set[i] = set[0];
			set[0] = entry;
			return (__u16)entry;
		}
	}
	return 0;
}

SIDE_INLINE void side_note_seen(__u64 *set, __u64 addr, __u16 offset)
{
	for (int i = SIDE_SEEN_WAYS - 1; i; i--)
		set[i] = set[i - 1];
	set[0] = addr << 16 | offset;
}

/*
 * Copies a text into the part, with at most its first or last SIDE_TEXT_BYTES_MAX bytes. Returns
 * its offset, or minus an enum side_stack_end.
 */
SIDE_INLINE int side_add_text(side_handle handle, struct side_part *part, __u64 addr, __u64 size,
			      bool keeps_end)
{
	struct side_text *text = side_item(handle, part, sizeof(*text) + SIDE_TEXT_BYTES_MAX);
	const int offset = (int)part->used_bytes;
	__u16 flags = 0;

	if (!text)
		return -SIDE_STACK_OUT_OF_ROOM;
	if (size > SIDE_TEXT_BYTES_MAX) {
		flags = keeps_end ? SIDE_TEXT_LACKS_START : SIDE_TEXT_LACKS_END;
		addr += keeps_end ? size - SIDE_TEXT_BYTES_MAX : 0;
		size = SIDE_TEXT_BYTES_MAX;
	}
	SIDE_OPAQUE(size);
	if (size > SIDE_TEXT_BYTES_MAX)
		return -SIDE_STACK_BROKEN;
	*text = (struct side_text){ SIDE_TEXT_TAG, flags, (__u32)size };
	if (!side_read(handle, text + 1, size, addr)) {
		text->flags |= SIDE_TEXT_ABSENT;
		*(__u64 *)(text + 1) = addr;
		size = sizeof(addr);
	}
	side_item_done(handle, part, (__u32)(sizeof(*text) + ((size + 7) & ~7ULL)));
	return offset;
}

/* The address of a variable's true copy, or 0. */
SIDE_INLINE __u64 side_variable(side_handle handle, const struct exported_variable *variable)
{
	__u64 addr = variable->addr;

	return !variable->is_indirect || side_read(handle, &addr, sizeof(addr), addr) ? addr : 0;
}

/* The address of the thread's instance of a variable, or 0. Only for x86-64. */
SIDE_INLINE __u64 side_thread_local(side_handle handle, const struct thread_local_place *place,
				    __u64 thread_pointer)
{
	__u64 index[2], vector, block;

	if (place->offset_addr)
		return side_read(handle, index, sizeof(*index), place->offset_addr)
			       ? thread_pointer + index[0]
			       : 0;
	if (!place->index_addr)
		return thread_pointer + (__u64)place->offset;
	/* The thread's control block has its vector of blocks second. glibc marks none with -1. */
	if (!side_read(handle, index, sizeof(index), place->index_addr) || !index[0] ||
	    !side_read(handle, &vector, sizeof(vector), thread_pointer + 8) ||
	    !side_read(handle, &block, sizeof(block), vector + index[0] * place->entry_bytes) ||
	    !block || block == ~0ULL)
		return 0;
	return block + index[1] + (__u64)place->offset;
}
