/*
 * Where CPython keeps its frames, and the items that a walk of them (walk/python/walk.h) writes to
 * a sample's side stack. user/runtime/python/decode.c turns those items into named frames.
 */
#pragma once

#include "wire/runtime_tables.h"

/* Offsets in CPython's structures, and their sizes. A field that a version lacks is 0. */
struct python_layout {
	__u16 interpreter_next, interpreter_threads;
	__u16 frame_locals;
	__u8 minor;	   /* of the version */
	__u8 object_bytes; /* of every object's header; strings, bytes and code have a length next
			    */
	__u8 thread_next, thread_id, thread_native_id, thread_cframe, thread_frame;
	__u8 cframe_previous, cframe_frame;
	__u8 frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner;
	__u8 frame_generator, frame_stack_depth, frame_is_executing;
	__u8 frame_copy_index; /* in `code_copies`: a free-threaded 3.14 has bytecode per thread */
	__u8 frame_bytes;      /* as many as hold those fields, here and below */
	__u8 code_name, code_file, code_lines, code_first_line, code_first_traceable, code_copies;
	__u8 code_bytes; /* from 3.11 on, the instructions follow */
	__u8 ascii_bytes, compact_bytes;
	__u8 string_state_shift; /* how far up its bits lie, from where the macros below have them
				  */
};

/* What the walk needs of one process: the layout of its BPF part. */
struct python_process {
	__u64 identity;
	__u64 root_addr; /* of the pointer to its first interpreter */
	/* _PyRuntime. The only futexes in it are those of the main interpreter's GIL. */
	__u64 runtime_addr, runtime_bytes;
	struct python_layout layout;
};

/* What all versions share. The first two count from the end of an object's header. */
#define PYTHON_BYTES_DATA 16
#define PYTHON_STRING_STATE 16
#define PYTHON_STRING_CHAR_BYTES(state) ((state) >> 2 & 7)
#define PYTHON_STRING_IS_COMPACT(state) ((state) >> 5 & 1)
#define PYTHON_STRING_IS_ASCII(state) ((state) >> 6 & 1)
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C_STACK 3 /* or higher */
#define PYTHON_CODE_UNIT_BYTES 2
#define PYTHON_COPIES_ENTRIES 8
#define PYTHON_REFERENCE_TAGS 3ULL /* in a frame's pointers to objects, from 3.14 on */
#define PYTHON_FRAME_BYTES_MAX 80  /* from 3.11 on */

/* The most that a sample holds of one string or line table. */
#define PYTHON_TEXT_BYTES_MAX 512
/* The least that it holds of a longer line table. */
#define PYTHON_LINES_BYTES_MIN 32

/*
 * An item starts with its tag, and fills a multiple of 8 bytes. Frames come leaf first, each after
 * the texts that it refers to. A sample thus holds its own names, and they stay right whatever
 * becomes of the code object or the process.
 */
enum python_tag {
	PYTHON_FRAME = 1,
	PYTHON_ANCHOR,
	PYTHON_NAME,
	PYTHON_FILE,
	PYTHON_LINES,
	PYTHON_THREAD,
	PYTHON_GIL_WAIT, /* one word, with only the tag */
};

struct python_frame {
	__u16 tag;
	__u16 name, file, lines; /* offsets of texts in the side stack */
	__s32 instruction;	 /* in code units; -1 before the first */
	__s32 first_line;
};

/*
 * One word: the tag, and above it an address within the native frame of the call to the evaluation
 * function that runs the frames since the last anchor. Before 3.10 there is no such address: 0.
 */
#define PYTHON_ANCHOR_SHIFT 16

/* Ends the whole stack of a thread that is not its process's first. */
struct python_thread {
	__u16 tag;
	__u32 own_tid;	      /* in the thread's own PID namespace; 0 for a walk in userspace */
	__u64 first_argument; /* of its outermost frame: the Thread, if `threading` started it */
};

/* Its bytes follow: the end of a file's path, and the start of anything else. */
struct python_text {
	__u16 tag;
	__u16 size_bytes : 12;
	__u16 char_bytes : 4; /* 0 if it was not in memory */
	__u32 full_bytes;
	__u64 addr; /* of the object */
};
