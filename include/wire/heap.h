/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the programs of --alloc and --leaks (bpf/source/heap.h) share with userspace. */
#pragma once

#include "wire/records.h"

/* Of sampled blocks, in BPF. Userspace keeps them to half of this (recorder/count/leaks.h). */
#define HEAP_BLOCKS_MAX 32768
#define HEAP_SAMPLES_PER_SECOND 500

enum heap_action {
	HEAP_ALLOCATE,
	HEAP_NEW, /* the same, but it may throw, so its exits are probed */
	HEAP_FREE,
	HEAP_DESTROY,	     /* frees all blocks of a heap */
	HEAP_CONTROL,	     /* mallctl(), which can do so */
	HEAP_CONTROL_BY_MIB, /* mallctlbymib() */
	HEAP_MAP,
	HEAP_REMAP,
	HEAP_UNMAP,
};

static inline __attribute__((always_inline)) int heap_action_allocates(enum heap_action action)
{
	return action == HEAP_ALLOCATE || action == HEAP_NEW || action == HEAP_MAP ||
	       action == HEAP_REMAP;
}

/* A site's value: what its function does. Arguments count from 1, and 0 is none. */
union heap_signature {
	__u32 word;
	struct {
		__u32 action : 4;
		__u32 size_arg : 4;
		__u32 count_arg : 4; /* multiplies the size */
		__u32 old_arg : 4;   /* the block that it frees */
		__u32 out_arg : 4;   /* where it stores the block, if it returns 0 for success */
		__u32 may_inline_free : 1; /* of its allocator */
	};
};

struct heap_key {
	__u64 addr;
	__u32 pid;
	__u32 life; /* tells apart the processes that have had the PID, and their programs */
};

/*
 * PART_BLOCK: a sampled block that is being followed. One from an allocator lives while BPF's table
 * has the sample's time under its key. A mapping can be given up in pieces, so userspace follows
 * it.
 */
struct heap_block {
	struct heap_key key;
	__u64 mapped_bytes; /* 0 unless it is a mapping */
};

/* RECORD_UNMAP */
struct unmap_record {
	struct record_header header;
	struct heap_block range;
};
