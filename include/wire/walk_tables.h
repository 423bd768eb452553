/*
 * What userspace gives the walk in BPF, and how the frames that it walked come back.
 *
 * To step from an address, BPF finds its range in the process's table, which gives a file and an
 * offset; then that offset's block, which gives a rule's number; then the rule. Rules and blocks
 * belong to files, so they never go stale. Generated code has blocks by process and address, and
 * userspace checks each frame that BPF walked by those. A process's table can, and so has a
 * version.
 */
#pragma once

#include "walk/code_claim.h"
#include "wire/records.h"

/* Number 0 is RULE_UNKNOWN. The entries after a RULE_PROGRAM hold its operations. */
#define WALK_RULES_MAX 16384
#define WALK_OPS_PER_ENTRY 4
#define WALK_BLOCKS_MAX 2560
#define WALK_PROCESSES_MAX 4096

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
	__u64 object_id;  /* 0 for generated code, and for all code with --unwind fp */
};

/* Where a process's code lies. Ranges are sorted; unused ones start at the highest address. */
struct walk_process {
	__u32 version; /* grows with each change of any process's table */
	__u32 unused;
	__u64 generated_id; /* of the blocks for ranges without a file; 0 to follow frame pointers
			     */
	__u64 code_mask;    /* clears a signature from a return address */
	__u64 claim_count;
	struct code_claim claims[CODE_CLAIMS_MAX];
	struct walk_range ranges[WALK_RANGES_MAX];
};

#define WALK_THREAD_BITS 7
#define WALK_SLOTS_MAX 512
#define WALK_OTHER_STACKS_MAX 4
#define WALK_OTHER_STACK_BYTES 16384

/*
 * Where the latest walks of a thread's stack read it, newest first. These only choose what is
 * sent, so it does no harm if they are stale or half written, or if threads share an entry.
 */
struct walk_slots {
	__u64 owner, count;
	/* A program's only: how far below the copy's end a word points into another stack. */
	__u64 link_depth;
	__u64 hole_start, hole_end; /* the inside of a huge frame, which no walk needs */
	__u64 other_stacks[WALK_OTHER_STACKS_MAX]; /* where each window starts; 0 if unused */
	__u32 addrs[WALK_SLOTS_MAX];		   /* the low half of each */
};

/* A thread that reuses another's stack has its pointer too, and most likely its outer frames. */
UNWIND_INLINE __u64 walk_slots_owner(const struct sample_record *sample)
{
	return sample->start_time_ns ^ sample->thread_pointer;
}

/* The owner of the entry that all processes of one name share. */
UNWIND_INLINE __u64 walk_slots_program(const struct sample_record *sample)
{
	__u64 name[2];

	/* Given the array itself, Clang 14 crashes under UBSan. */
	__builtin_memcpy(name, __builtin_assume_aligned(&sample->process_name[0], 8), sizeof(name));
	return name[0] ^ name[1] << 1;
}

UNWIND_INLINE __u32 walk_slots_index(__u64 owner)
{
	return (__u32)(owner * 0x9e3779b97f4a7c15ULL >> (64 - WALK_THREAD_BITS));
}

/*
 * A walked frame is its address, and in the bits above, its distance from the frame before. Where
 * that does not fit, as for the first, the next word is its stack pointer. A frame that a runtime
 * stepped over is followed by its stack pointer and its struct frame_note.
 */
#define WALKED_ADDRESS_BITS 48
#define WALKED_ADDRESS_MASK ((1ULL << WALKED_ADDRESS_BITS) - 1)
#define WALKED_DISTANCE_UNIT 4
#define WALKED_STEPPED 0x1ffeULL /* these two stand in the place of a distance */
#define WALKED_SP_FOLLOWS 0x1fffULL
#define WALKED_PLANTED (1ULL << 61) /* the address is a return address itself, not less one */
#define WALKED_CALLER_GUESSED (1ULL << 62)
#define WALKED_CALLER_INTERRUPTED (1ULL << 63)
#define STEPPED_CALLER_SP_LOOSE (1ULL << 63) /* in such a frame's stack pointer */

#define RETURN_PROBES_MAX 64 /* the kernel's own limit for a thread */

/* A call whose return address a uretprobe has replaced (walk/return_probes.h). */
struct return_probe {
	__u64 caller_sp; /* the stack pointer once the call has returned */
	__u64 return_addr;
};

struct return_probes {
	__u64 trampoline_addr;
	struct return_probe calls[]; /* innermost first */
};
