/* What userspace tells BPF of a process's interpreter, and how a sample's part for it begins. */
#pragma once

#include "wire/python_tables.h"

#define INTERP_LAYOUTS_MAX 4096

enum interp_kind {
	INTERP_PYTHON,
};

/* A fork keeps these and an exec changes them, so a child is read from its first instruction. */
struct interp_key {
	__u64 code_start, stack_start;
};

struct interp_layout {
	/* Of the interpreter's file and its address. Two processes can have one key, by chance. */
	__u64 identity;
	__u64 root_addr; /* of the variable that the walk starts from */
	__u32 kind;
	union {
		struct python_layout python;
	};
};

enum interp_end {
	INTERP_GOES_ON,
	INTERP_WHOLE,
	INTERP_NO_FRAMES, /* the thread runs no interpreted code */
	INTERP_BROKEN,	  /* memory was absent, or in the middle of a change */
	INTERP_AT_MAX_DEPTH,
	INTERP_OUT_OF_ROOM,
};

/* The interpreter's own items follow. */
struct interp_part {
	__u64 identity; /* of the layout that was used */
	__u64 end;	/* enum interp_end */
};
