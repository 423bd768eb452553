/*
 * Where PHP keeps its calls, and the items that a walk of them (walk/php/walk.h) writes to a
 * sample's side stack. user/runtime/php/decode.c turns those items into named calls.
 */
#pragma once

#include "wire/runtime_tables.h"

/* The offsets that differ between versions. */
struct php_layout {
	__u16 current_frame;	/* in executor_globals */
	__u8 function_handler;	/* in a zend_internal_function */
	__u8 function_op_count; /* these three in a zend_op_array */
	__u8 function_ops;
	__u8 function_file; /* the first line follows it */
	__u8 generator_frame, generator_parent, generator_placeholder;
};

#define PHP_EVALUATOR_CALLERS 6

/* What a step over compiled code (walk/php/step.h) needs to know of execute_ex(). */
struct php_evaluator {
	__u64 body_addr;   /* an address at which its frame is complete; 0 if there is no step */
	__u64 frame_bytes; /* from its stack pointer to its caller's; 0 if it has a frame pointer */
	struct php_code_range {
		__u64 start, bytes;
	} callers[PHP_EVALUATOR_CALLERS];
};

/* What the walk and the step need of one process: the layout of its BPF part. */
struct php_process {
	__u64 identity;
	/*
	 * executor_globals. A threaded build (ZTS) gives each thread a block of globals, and this
	 * is then executor_globals_offset, which holds their place in such a block.
	 */
	struct exported_variable globals;
	struct thread_local_place thread_block; /* _tsrm_ls_cache, which points to the block */
	__u64 is_threaded;
	__u64 frameless_addr; /* zend_flf_functions; 0 before 8.4 */
	struct php_layout layout;
	struct php_evaluator evaluator;
};

/* What all versions share. A frame is a zend_execute_data. */
#define PHP_FRAME_OP 0
#define PHP_FRAME_RESULT 16
#define PHP_FRAME_FUNCTION 24
#define PHP_FRAME_THIS 32
#define PHP_FRAME_INFO 40
#define PHP_FRAME_PREVIOUS 48
#define PHP_FRAME_BYTES 56
#define PHP_INFO_IS_ENTRY (1 << 17) /* ZEND_CALL_TOP: native code made the call */

#define PHP_FUNCTION_NAME 8
#define PHP_FUNCTION_CLASS 16
#define PHP_FUNCTION_BYTES_MAX 184
#define PHP_CLASS_NAME 8

/* A function's first byte. */
enum php_function_type {
	PHP_TYPE_BUILT_IN = 1,
	PHP_TYPE_USER = 2,
	PHP_TYPE_EVAL = 4,
};

#define PHP_STRING_FLAGS 4
#define PHP_STRING_LENGTH 16
#define PHP_STRING_DATA 24
#define PHP_STRING_IS_PERMANENT (1 << 8) /* it outlives every request */

/* The second half of a zend_op. */
struct php_op_end {
	__u32 result, extended_value, line;
	__u8 opcode, operand_types[3];
};

#define PHP_OP_BYTES 32
#define PHP_OP_FRAMELESS_FIRST 204 /* calls of a built-in function with 0 to 3 arguments */
#define PHP_OP_FRAMELESS_LAST 207

/*
 * Calls come leaf first, each after the texts (struct side_text) that it refers to. Without opcache
 * every function is freed with its request, so a sample holds its own names.
 */
enum php_tag {
	PHP_CALL = 1,
	/* The rest are one word, with an address above the tag. */
	PHP_ENTRY, /* native code made the last call, and gave this address for its result */
	PHP_FIBER, /* the calls from here on are those that resumed a fiber */
	/*
	 * What could not be read. A worker maps a page of opcache's shared memory only once it has
	 * touched that page, and BPF cannot fault one in. The first two stand in for a text.
	 */
	PHP_ABSENT_STRING,
	PHP_ABSENT_CLASS,
	PHP_ABSENT_FUNCTION,
};

#define PHP_TAG_BITS 16

enum php_call_kind {
	PHP_CALL_USER,
	PHP_CALL_BUILT_IN,
	PHP_CALL_FRAMELESS,  /* a built-in function that the next call's instruction names */
	PHP_CALL_DELEGATING, /* a generator in `yield from`. A run of these comes outermost first */
};

struct php_call {
	__u16 tag;
	__u16 name, class_name, file; /* offsets of texts in the side stack, or 0 */
	__u32 line;		      /* 0 if it is not known */
	__u32 first_line : 30;
	__u32 kind : 2;
};
