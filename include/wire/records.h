/*
 * Records: what a capture delivers to the rest of kprof, whether BPF wrote them or not.
 *
 * Every record starts with a struct record_header, whose `kind` says which struct it is. A sample
 * goes on with parts of varying size, such as its kernel frames or a copy of its stack. Each part
 * has a tag, so parts may come in any order or be absent. Read one with sample_part(), and build a
 * sample outside BPF with sample_add_part().
 */
#pragma once

#include "wire/arch.h"

#define SAMPLE_NAME_BYTES 16
#define SAMPLE_KERNEL_FRAMES_MAX 127
#define SAMPLE_WALKED_FRAMES_MAX 8192
#define SAMPLE_SIDE_STACK_BYTES_MAX 32768 /* of all runtimes together */
#define SAMPLE_STACK_BYTES_MAX 32768	  /* with the outer words */
#define SAMPLE_PERF_STACK_BYTES_MAX 65528 /* the same for SAMPLE_BY_PERF */
#define SAMPLE_OUTER_WORDS_MAX 256
#define SAMPLE_FAR_BYTES_MAX (2 << 20) /* of the room that PART_FAR_MEMORY takes in a ring */

/* The stack is copied in pieces that never span two pages, whatever the page size. */
#define STACK_PIECE_BYTES 4096

enum record_kind {
	RECORD_SAMPLE,	   /* struct sample_record */
	RECORD_WAIT_TIME,  /* struct wait_time_record */
	RECORD_THREAD_END, /* struct thread_end_record */
	RECORD_MODULE,	   /* struct module_record */
	RECORD_UNMAP,	   /* struct unmap_record (wire/heap.h) */
	RECORD_PROBE_GAP,  /* struct probe_gap_record (capture/probing.h) */
};

#define PROBES_MAX 8 /* in one run */

/* What made kprof take a sample. */
enum source_id {
	SOURCE_CLOCK,  /* a timer interrupted a running thread */
	SOURCE_WAITS,  /* a thread left its CPU */
	SOURCE_EVENT,  /* a perf event, such as a page fault or a counter's overflow */
	SOURCE_WAKERS, /* a thread or an interrupt ended a walked wait */
	/* The rest run at hooks (bpf/source/hook_sample.h), and keep to --max-overhead. */
	SOURCE_RESIDENT, /* a page fault grew the resident set */
	SOURCE_ALLOC,	 /* an allocator returned a block */
	SOURCE_LEAKS,	 /* the same, in a run without --alloc */
	SOURCE_PROBE,	 /* the first probe was hit; the others follow, so this stays the last */
	SOURCE_COUNT = SOURCE_PROBE + PROBES_MAX,
	SOURCE_NONE = 0xff, /* the record is about the host */
};

#define SOURCE_BIT(id) (1U << (id))

struct record_header {
	__u64 time_ns; /* on the kernel's monotonic clock */
	__u32 bytes;   /* of the whole record; a multiple of 8 */
	__u16 cpu;     /* that wrote the record */
	__u8 kind;     /* enum record_kind */
	__u8 source;   /* enum source_id */
};

enum sample_flags {
	/* A kernel thread, or a task inside execve or exit. It has no registers or user parts. */
	SAMPLE_NO_USER_STACK = 1 << 0,
	SAMPLE_IN_KERNEL = 1 << 1,
	SAMPLE_32_BIT = 1 << 2,
	/* The stack goes on past the copy. */
	SAMPLE_COPY_CUT = 1 << 3,
	/* The walked frames are the kernel's own frame-pointer walk, and there is no copy. */
	SAMPLE_KERNEL_WALKED = 1 << 4,
	SAMPLE_KERNEL_STACK_CUT = 1 << 5,
	/* The thread is still blocked. There is no copy: its memory can be read in place. */
	SAMPLE_STILL_BLOCKED = 1 << 6,
	/* A walk in BPF stopped at settings.walk_ns_max. */
	SAMPLE_OUT_OF_TIME = 1 << 7,
	/* With SAMPLE_NO_USER_STACK: an NMI came while the registers were being saved or restored.
	 */
	SAMPLE_REGS_HALF_SAVED = 1 << 8,
	/* The copy is not of the stack that the thread was started on. */
	SAMPLE_ON_FIBER = 1 << 9,
	/* A waker that is no task. It has only kernel frames. */
	SAMPLE_OF_INTERRUPT = 1 << 10,
	/* A waker in a process that is no target. */
	SAMPLE_OUTSIDE_TARGET = 1 << 11,
	/* Such a waker's stack was removed, since kprof's user may not see it. */
	SAMPLE_WITHHELD = 1 << 12,
	/* A function has just returned, so the registers are those of a frame that is in a call. */
	SAMPLE_AT_RETURN = 1 << 13,
	/*
	 * No BPF took it. Its copy has nothing below the stack pointer, and ends at the first page
	 * that is not in memory. It has no thread pointer, and no side stacks.
	 */
	SAMPLE_BY_PERF = 1 << 14,
};

#define LEAF_BLOCK_BYTES 4096

/* The mapping that holds a thread's instruction pointer, as the kernel has it. */
struct leaf_mapping {
	__u64 start;
	__u32 blocks;	  /* its size, in LEAF_BLOCK_BYTES; 0 if it is not known */
	__u32 file_page;  /* the offset of `start`, in pages */
	__u32 inode;	  /* its low bits; 0 for private anonymous memory */
	__u32 leaf_block; /* the one that holds the instruction pointer */
};

/* Marks the ID of a cgroup of v1, in the one hierarchy that the run looks at. */
#define CGROUP_ID_V1 (1ULL << 63)

/* A thread and its stack at one moment. Its parts follow it. */
struct sample_record {
	struct record_header header;
	union {
		__u64 weight; /* in the source's unit, of each that it stands for; 0 for a wait */
		__u64 woken_tid; /* for a waker */
	};
	__u64 start_time_ns; /* of the process */
	__u64 cgroup_id;
	__u64 thread_pointer; /* by which an interpreter's state for the thread is found */
	__u32 pid, tid;	      /* in kprof's PID namespace; 0 outside it */
	__u32 inner_pid;      /* in the process's own */
	__u32 uid;
	__u32 exec_count;
	__u32 walk_version; /* of the address table that the walk in BPF used, or 0 */
	char process_name[SAMPLE_NAME_BYTES], thread_name[SAMPLE_NAME_BYTES];

	__u32 flags;	     /* enum sample_flags */
	__u8 walk_end;	     /* how the walk in BPF ended: enum unwind_end */
	__u8 thinning;	     /* see sample_count() */
	__u16 absent_pieces; /* bit N: the Nth piece that the copy touches was not in memory */
	__u64 stack_addr;    /* where the copy starts: just below the stack pointer in `regs` */

	struct leaf_mapping leaf; /* for a clock or an event */
	__u64 exec_pages;	  /* the process's read-only executable memory; 0 if not known */

	/* Of the first frame that was not walked in BPF: the leaf, if none was. */
	struct user_regs regs;
};

_Static_assert(sizeof(struct sample_record) == 152 + 8 * ARCH_REG_COUNT, "it has no padding");

/* How many samples this one stands for: more than 1 where walk/budget.h has thinned them. */
static inline __attribute__((always_inline)) __u64 sample_count(const struct sample_record *sample)
{
	return 1ULL << sample->thinning % 64;
}

enum part_tag {
	PART_KERNEL_FRAMES, /* 64-bit addresses, leaf first */
	PART_WALKED_FRAMES, /* user frames, leaf first, in the encoding of walk_tables.h */
	PART_SIDE_STACKS,   /* for each runtime, a struct side_stack_header and its items */
	PART_STACK,	    /* the bytes of the user stack from `stack_addr` on */
	PART_OUTER_WORDS,   /* an array of struct outer_word */
	PART_RETURN_PROBES, /* a struct return_probes (walk/return_probes.h) */
	PART_RETURNED_FROM, /* with SAMPLE_AT_RETURN: the address of that function, the leaf */
	PART_BLOCK,	    /* a struct heap_block (wire/heap.h) */
	PART_FAR_MEMORY,    /* any number of struct far_piece, each with its bytes; comes last */
	PART_FRAME_CHAIN,   /* with SAMPLE_BY_PERF: 64-bit addresses (unwind/frame_chain.h) */
	PART_TAG_COUNT,
};

/* Precedes each part's data. */
struct part_header {
	__u32 tag;   /* enum part_tag */
	__u32 bytes; /* of the data; a multiple of 8 */
};

/* A word of the stack beyond the copy. */
struct outer_word {
	__u64 addr, value;
};

/* Memory outside the copy that a walk may need: more of a large stack, or another stack. */
struct far_piece {
	__u64 addr, bytes; /* multiples of 8 */
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_RUNNABLE, /* waiting for a CPU */
};

struct wait_time {
	__u64 blocked_ns, runnable_ns;
};

#define WAKER_SKIPPED (-1) /* as a waker's thinning: other wakers stand for this one */
#define WAKER_CERTAIN                                                                              \
	(-2) /* likewise: the wait is long, and would have had a waker also unwalked */

/* Time that a thread has spent off the CPU. bpf/source/waits.h explains strata and sites. */
struct wait_time_record {
	struct record_header header;
	struct wait_time time;
	__u64 stack_ns; /* the time of the sample that shows this wait; 0 for unwalked waits */
	__u64 one_in;	/* that sample was taken with a chance of one in this many */
	__u32 tid;
	__u32 stratum;
	__u64 site; /* the stratum's; when it changes, the stratum starts afresh */

	__u64 waker_ns;	      /* the time of its waker's sample, or 0 */
	__s32 waker_thinning; /* that sample's, or one of the two above */
	__u32 is_still_blocked;
};

/* A thread whose waits were timed has exited, or has called exec. */
struct thread_end_record {
	struct record_header header;
	__u64 tid;
};

#define MODULE_NAME_BYTES 56

/* A kernel module was loaded or freed. */
struct module_record {
	struct record_header header;
	__u64 is_freed;
	char name[MODULE_NAME_BYTES];
};

#ifndef __bpf__
#include <stddef.h>
#include <string.h>

/* The data of a part, within its sample. */
struct sample_part {
	const void *data; /* aligned to 8 bytes */
	size_t bytes;	  /* 0 if the sample has no such part */
};

static inline struct sample_part sample_part(const struct sample_record *sample, enum part_tag tag)
{
	const char *next = (const char *)(sample + 1);
	const char *end = (const char *)sample + sample->header.bytes;

	while (end - next >= (ptrdiff_t)sizeof(struct part_header)) {
		const struct part_header *part = (const struct part_header *)next;

		next += sizeof(*part);
		if (part->bytes > (size_t)(end - next))
			break;
		if (part->tag == tag)
			return (struct sample_part){ next, part->bytes };
		next += part->bytes;
	}
	return (struct sample_part){ sample + 1, 0 };
}

/* How many 64-bit words a part has. */
static inline size_t sample_part_words(const struct sample_record *sample, enum part_tag tag)
{
	return sample_part(sample, tag).bytes / sizeof(__u64);
}

/*
 * Appends a part of `bytes`, a multiple of 8, and returns where its data lies. A NULL `data` leaves
 * that to be filled in. The caller provides the room after the sample.
 */
static inline void *sample_add_part(struct sample_record *sample, enum part_tag tag,
				    const void *data, size_t bytes)
{
	const size_t used = sample->header.bytes ?: sizeof(*sample);
	struct part_header *part = (struct part_header *)((char *)sample + used);

	*part = (struct part_header){ tag, (__u32)bytes };
	sample->header.bytes = (__u32)(used + sizeof(*part) + bytes);
	return data ? memcpy(part + 1, data, bytes) : part + 1;
}

/* The size of the copy that sample_copy_frames() makes. */
static inline size_t sample_frames_bytes(const struct sample_record *sample)
{
	return sizeof(*sample) + 3 * sizeof(struct part_header) +
	       sample_part(sample, PART_RETURN_PROBES).bytes +
	       sample_part(sample, PART_KERNEL_FRAMES).bytes +
	       sample_part(sample, PART_WALKED_FRAMES).bytes;
}

/* Copies a sample with its frames and return probes, and without its other parts. */
static inline void sample_copy_frames(struct sample_record *copy,
				      const struct sample_record *sample)
{
	const struct sample_part kernel = sample_part(sample, PART_KERNEL_FRAMES);
	const struct sample_part walked = sample_part(sample, PART_WALKED_FRAMES);
	const struct sample_part probes = sample_part(sample, PART_RETURN_PROBES);

	*copy = *sample;
	copy->header.bytes = sizeof(*copy);
	sample_add_part(copy, PART_KERNEL_FRAMES, kernel.data, kernel.bytes);
	sample_add_part(copy, PART_WALKED_FRAMES, walked.data, walked.bytes);
	sample_add_part(copy, PART_RETURN_PROBES, probes.data, probes.bytes);
}

/* Whether the sample shows where a thread waits, so that its stack holds still for a while. */
static inline bool sample_is_wait(const struct sample_record *sample)
{
	return sample->header.source == SOURCE_WAITS;
}

static inline bool sample_is_waker(const struct sample_record *sample)
{
	return sample->header.source == SOURCE_WAKERS;
}
#endif
