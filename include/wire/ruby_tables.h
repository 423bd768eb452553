/*
 * Where Ruby keeps its frames, and the items that a walk of them (walk/ruby/walk.h) writes to a
 * sample's side stack. user/runtime/ruby/decode.c turns those items into named frames.
 */
#pragma once

#include "wire/runtime_tables.h"

/* What differs between versions: offsets in Ruby's structures, and sizes. */
struct ruby_layout {
	__u8 version;	  /* as 34 for 3.4 */
	__u8 frame_bytes; /* of a control frame */
	__u8 body_lines;  /* `insns_info`, in the body of an instruction sequence */
	__u8 body_parent; /* from 3.4 on, where clauses and evaluated strings have their parent's
			     label */
	/* In a class, from 3.3 on: its name, and the object that a singleton class belongs to. */
	__u8 class_path, class_attached;
	__u16 singleton_flag; /* 0 if the version's classes are not read */
};

struct ruby_range {
	__u64 start, end;
};

/* The two functions of the interpreter, each with the part that holds its rare blocks. */
enum {
	RUBY_EXEC, /* vm_exec(), of which each call runs one run of frames */
	RUBY_EXEC_COLD,
	RUBY_LOOP, /* vm_exec_core(), which that calls */
	RUBY_LOOP_COLD,
	RUBY_INTERPRETER_PARTS
};

/* What the walk and the step need of one process: the layout of its BPF part. */
struct ruby_process {
	__u64 identity;
	struct thread_local_place context; /* ruby_current_ec */
	__u64 names_addr;		   /* of the pointer to the table of all IDs' names */
	__u64 path_id_addr; /* 3.1 has a class's name among its variables, under this ID */
	struct ruby_range code, interpreter[RUBY_INTERPRETER_PARTS];
	/* What shows that a thread collects garbage. Zeros unless the file is stripped. */
	struct ruby_collector {
		__u32 vm_heap, heap_flags; /* the offsets that rb_during_gc() follows */
		__u32 thread_blocking; /* of a pointer that is set while it runs without the lock */
	} collector;
	struct ruby_layout layout;
};

/*
 * Frames come leaf first, each after the texts that it refers to. A sample thus holds its own
 * names, and they stay right whatever the collector frees or moves.
 */
enum ruby_tag {
	RUBY_CONTEXT = 1,
	RUBY_FRAME,
};

/* The first item: of the thread's current fiber. */
struct ruby_context {
	__u32 tag;
	__u32 is_collecting; /* a collection runs, and the thread has not given up the lock */
	__u64 thread_addr;   /* of its rb_thread_t */
	__u64 stack_addr;    /* on the fiber's native stack, or 0 */
};

/* Texts are at multiples of 8, which leaves the low bits of an offset for these. */
#define RUBY_OFFSET_FLAGS 7U
#define RUBY_ENDS_RUN 1U   /* with `name`: vm_exec() was called for this frame */
#define RUBY_IS_HANDLER 2U /* with `name`: a `rescue` or `ensure` clause */
#define RUBY_SINGLETON 1U  /* with `owner`: the method is the class's own */
#define RUBY_NO_OWNER 2U   /* alone as `owner` */

struct ruby_frame {
	__u16 tag;
	__u16 name, owner, file; /* offsets of texts; a C method has no file */
	__u64 place;		 /* the line, or the address of a C method's function */
};
