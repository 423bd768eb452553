/* What the BPF programs send to userspace. */
#pragma once

#include "wire/arch.h"

#define SAMPLE_NAME_BYTES 16
#define SAMPLE_KERNEL_FRAMES_MAX 127
#define SAMPLE_WALKED_FRAMES_MAX 8192
#define SAMPLE_INTERP_BYTES_MAX 32768
#define SAMPLE_STACK_BYTES_MAX 32768 /* with the outer words */
#define SAMPLE_OUTER_WORDS_MAX 256

/* The stack is copied in pieces that never span two pages, whatever the page size. */
#define STACK_PIECE_BYTES 4096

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
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_RUNNABLE, /* waiting for a CPU */
};

/* A word of the stack beyond the copy. */
struct outer_word {
	__u64 addr, value;
};

/*
 * One sample. Five parts follow it in this order, each a multiple of 8 bytes: kernel frames and
 * walked user frames (64 bits each, leaf first), an interpreter's frames, the stack copy, and
 * outer words.
 */
struct sample_record {
	__u64 time_ns;
	__u64 weight;	     /* nanoseconds, or events; a wait's time follows in notices */
	__u64 start_time_ns; /* of the process */
	__u64 cgroup_id;
	__u64 thread_pointer; /* by which an interpreter's state for the thread is found */
	__u32 pid, tid;	      /* in kprof's PID namespace; 0 outside it */
	__u32 inner_pid;      /* in the process's own */
	__u32 uid;
	__u32 exec_count;
	__u32 walk_version; /* of the address table that the walk in BPF used, or 0 */
	char process_name[SAMPLE_NAME_BYTES], thread_name[SAMPLE_NAME_BYTES];

	__u16 flags;
	__u8 state;    /* enum thread_state */
	__u8 walk_end; /* how the walk in BPF ended */
	__u16 kernel_frames, walked_frames;
	__u16 interp_bytes, stack_bytes;
	__u16 outer_words;
	__u16 absent_pieces; /* bit N: the Nth piece that the copy touches was not in memory */
	__u64 stack_addr;    /* where the copy starts: just below the stack pointer in `regs` */

	/* Of the first frame that was not walked in BPF: the leaf, if none was. */
	struct user_regs regs;
};

_Static_assert(sizeof(struct sample_record) == 120 + 8 * ARCH_REG_COUNT, "it has no padding");

#define NOTICE_MODULE_BYTES 56

enum notice_kind {
	NOTICE_MODULE_LOADED,
	NOTICE_MODULE_FREED,
	NOTICE_WAIT,
	NOTICE_THREAD_ENDED, /* one whose waits were timed */
};

struct wait_time {
	__u64 blocked_ns, runnable_ns;
};

/* Any other news. Its size tells it from a sample. */
struct notice_record {
	__u64 time_ns;
	__u32 kind;
	__u32 tid;

	/* Time of the wait that the sample of `stack_ns` shows; if that is 0, of unwalked waits. */
	struct wait_time time;
	__u64 stack_ns;
	__u32 one_in;
	__u32 stratum;
	__u64 place; /* the stratum's; when it changes, the stratum starts afresh */

	char module[NOTICE_MODULE_BYTES];
};

#ifndef __bpf__
static inline const __u64 *sample_kernel_frames(const struct sample_record *sample)
{
	return (const __u64 *)(sample + 1);
}

static inline const __u64 *sample_walked_frames(const struct sample_record *sample)
{
	return sample_kernel_frames(sample) + sample->kernel_frames;
}

static inline const void *sample_interp_data(const struct sample_record *sample)
{
	return sample_walked_frames(sample) + sample->walked_frames;
}

/* The size of the record and its frames, without the last two parts. */
static inline unsigned long sample_bytes_to_interp(const struct sample_record *sample)
{
	return sizeof(*sample) + sizeof(__u64) * (sample->kernel_frames + sample->walked_frames);
}

static inline const void *sample_stack(const struct sample_record *sample)
{
	return (const char *)sample_interp_data(sample) + sample->interp_bytes;
}

static inline const struct outer_word *sample_outer_words(const struct sample_record *sample)
{
	return (const void *)((const char *)sample_stack(sample) + sample->stack_bytes);
}
#endif
