/* What userspace gives the walk in BPF, and the frames that come back. */
#pragma once

#include "walk/unwind_rule.h"
#include "wire/records.h"

#define WALK_RULES_MAX 16384 /* distinct ones; number 0 is RULE_UNKNOWN */
#define WALK_BLOCKS_MAX 2560
#define WALK_PROCESSES_MAX 128

#define WALK_BLOCK_CODE_BYTES 1024
#define WALK_BLOCK_ROWS 256
#define WALK_RANGES_MAX 128

struct walk_block_key {
	__u64 object_id;
	__u64 number; /* the file offset, in blocks */
};

/* The rules for one block of a file's code. Rows are sorted; unused ones start at 0xffff. */
struct walk_block {
	struct walk_block_key key;
	struct walk_row {
		__u16 start, rule;
	} rows[WALK_BLOCK_ROWS];
};

struct walk_process_key {
	__u64 start_time_ns;
	__u32 pid, exec_count;
};

struct walk_range {
	__u64 start, end; /* runtime addresses */
	__u64 file_off;	  /* of `start` */
	__u64 object_id;  /* 0 for code that is walked by frame pointers */
};

/* Where a process's code lies. Ranges are sorted; unused ones start at the highest address. */
struct walk_process {
	__u32 version;		   /* grows with each change of any process's table */
	__u32 frame_pointer_flags; /* of the rule for ranges without a file */
	__u64 code_mask;
	struct walk_range ranges[WALK_RANGES_MAX];
};

#define WALK_THREAD_BITS 7
#define WALK_SLOTS_MAX 512

/*
 * Where the latest walks of a thread's stack read it, newest first. These only choose what is
 * sent, so it does no harm if they are stale or half written, or if threads share an entry.
 */
struct walk_slots {
	__u64 owner, count;
	__u32 addrs[WALK_SLOTS_MAX]; /* the low half of each */
};

/* A thread that reuses another's stack has its pointer too, and most likely its outer frames. */
UNWIND_INLINE __u64 walk_slots_owner(const struct sample_record *sample)
{
	return sample->start_time_ns ^ sample->thread_pointer;
}

UNWIND_INLINE __u32 walk_slots_index(__u64 owner)
{
	return (__u32)(owner * 0x9e3779b97f4a7c15ULL >> (64 - WALK_THREAD_BITS));
}

/*
 * A walked frame is its address, and in the bits above, its distance from the frame before. Where
 * that does not fit, as for the first, the next word is its stack pointer.
 */
#define WALKED_ADDRESS_BITS 48
#define WALKED_ADDRESS_MASK ((1ULL << WALKED_ADDRESS_BITS) - 1)
#define WALKED_DISTANCE_UNIT 4
#define WALKED_SP_FOLLOWS 0x1fffULL
#define WALKED_PLANTED (1ULL << 61) /* the address is a return address itself, not less one */
#define WALKED_CALLER_GUESSED (1ULL << 62)
#define WALKED_CALLER_INTERRUPTED (1ULL << 63)
