/*
 * What kprof's BPF programs, the runtimes' BPF parts and userspace agree on.
 *
 * A runtime is known here by its number, which is its row in user/runtime/runtimes.def. Its BPF
 * part is a separate object with a program for each job, and a map that holds a layout for each
 * process. A layout is the runtime's own struct, and starts with a 64-bit identity.
 */
#pragma once

#include "wire/types.h"

#define RUNTIMES_MAX 16
#define RUNTIME_PROCESSES_MAX 4096
#define SIDE_STACKS_MAX 4 /* of one process */

enum runtime_job {
	RUNTIME_JOB_SIDE_STACK, /* read the frames that the runtime keeps in its own memory */
	RUNTIME_JOB_STEP,	/* step over its frames on the native stack */
	RUNTIME_JOB_COUNT,
};

/* Where a part's program lies in the arrays that kprof's own programs tail-call through. */
#define RUNTIME_PROGRAM_INDEX(runtime, job) ((runtime)*RUNTIME_JOB_COUNT + (job))

/*
 * A process, to the runtimes' maps. A fork keeps these addresses and an exec changes them, so a
 * child is read from its first instruction. Unrelated processes can share a key, which is why
 * layouts have an identity.
 */
struct runtime_key {
	__u64 code_start, stack_start;
};

/* The runtimes whose side stacks are read at each sample of a process. */
struct side_stack_readers {
	__u8 count;
	__u8 runtimes[SIDE_STACKS_MAX];
	__u8 is_named_late; /* a runtime's names are read from its memory, after the sample */
};

enum side_stack_end {
	SIDE_STACK_GOES_ON, /* of one step; as a result, the stack was not read */
	SIDE_STACK_WHOLE,
	SIDE_STACK_NO_FRAMES, /* the thread runs none of the runtime's code */
	SIDE_STACK_BROKEN,    /* memory was absent, or in the middle of a change */
	SIDE_STACK_AT_MAX_DEPTH,
	SIDE_STACK_OUT_OF_ROOM,
};

/* Starts one runtime's side stack in a sample. Its own items follow, and then the next runtime's.
 */
struct side_stack_header {
	__u64 identity;	  /* of the layout that it was read with */
	__u32 size_bytes; /* with this header; a multiple of 8 */
	__u32 end;	  /* enum side_stack_end */
};

/*
 * An item of a side stack starts with a 16-bit tag, and fills a multiple of 8 bytes. This one is
 * common to runtimes. Its bytes follow it.
 */
struct side_text {
	__u16 tag, flags;
	__u32 size_bytes;
};

#define SIDE_TEXT_TAG 0x100
#define SIDE_TEXT_BYTES_MAX 512

enum side_text_flag {
	SIDE_TEXT_LACKS_START = 1,
	SIDE_TEXT_LACKS_END = 2,
	SIDE_TEXT_ABSENT = 4, /* the bytes were not in memory, and their address follows instead */
};

/* A program that links a runtime's library may hold the true copy of a variable that it exports. */
struct exported_variable {
	__u64 addr;
	__u64 is_indirect; /* `addr` is that of the library's GOT entry for the variable */
};

/* Where each thread has its instance of a thread-local variable. */
struct thread_local_place {
	/* Of a library's argument to __tls_get_addr(): its number, and an offset. 0 in a program.
	 */
	__u64 index_addr;
	__s64 offset;	   /* from what that call returns, or from the thread pointer */
	__u64 entry_bytes; /* in the C library's vector of a thread's blocks */
	__u64 offset_addr; /* of a library's GOT entry that holds `offset` in its place, or 0 */
};
