/*
 * Where CPython keeps its frames, and the items that a walk of them (walk/python/walk.h) writes to
 * a sample's side stack. user/runtime/python/decode.c turns those items into named frames.
 */
#pragma once

#include "wire/runtime_tables.h"

/* Offsets in CPython's structures, and their sizes. A field that a version lacks is 0. */
struct python_layout {
	__u16 interpreter_next, interpreter_threads;
	__u8 minor; /* of the version */
	__u8 thread_next, thread_id, thread_native_id, thread_cframe, thread_frame;
	__u8 cframe_previous, cframe_frame;
	__u8 frame_previous, frame_code, frame_instruction, frame_is_entry, frame_owner;
	__u8 frame_generator, frame_stack_depth;
	__u8 frame_bytes; /* as many as hold those fields, here and below */
	__u8 code_name, code_file, code_lines, code_first_line, code_first_traceable;
	__u8 code_bytes; /* from 3.11 on, the instructions follow */
	__u8 ascii_bytes, compact_bytes;
};

/* What the walk needs of one process: the layout of its BPF part. */
struct python_process {
	__u64 identity;
	__u64 root_addr; /* of the pointer to its first interpreter */
	struct python_layout layout;
};

/* What all versions share. */
#define PYTHON_OBJECT_SIZE 16 /* a length, in strings, bytes and code */
#define PYTHON_BYTES_DATA 32
#define PYTHON_STRING_STATE 32
#define PYTHON_STRING_CHAR_BYTES(state) ((state) >> 2 & 7)
#define PYTHON_STRING_IS_COMPACT(state) ((state) >> 5 & 1)
#define PYTHON_STRING_IS_ASCII(state) ((state) >> 6 & 1)
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_C_STACK 3
#define PYTHON_CODE_UNIT_BYTES 2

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
};

struct python_frame {
	__u16 tag;
	__u16 name, file, lines; /* offsets of texts in the side stack */
	__s32 instruction;	 /* in code units; -1 before the first */
	__s32 first_line;
};

/*
 * One word: the tag, and above it an address within the native frame of the call to the evaluation
 * function that runs the frames since the last anchor.
 */
#define PYTHON_ANCHOR_SHIFT 16

/* Its bytes follow: the end of a file's path, and the start of anything else. */
struct python_text {
	__u16 tag;
	__u16 size_bytes : 12;
	__u16 char_bytes : 4; /* 0 if it was not in memory */
	__u32 full_bytes;
	__u64 addr; /* of the object */
};
