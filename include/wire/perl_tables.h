/*
 * Perl's structures, and the items of its side stack.
 *
 * Perl keeps a context for each block, loop and call that is open. Those of subs, formats and evals
 * are linked to each other. Code that Perl itself calls, such as a destructor or the comparison of
 * a sort, gets a new array of contexts, and a "stack info" leads from each array to the one before.
 * A statement is a "COP", which has a file and a line.
 */
#pragma once

#include "wire/runtime_tables.h"

/* Byte offsets and constants that all known versions share. */
enum {
	PERL_AT_SV_FLAGS = 12, /* a value's head starts with the address of its body */
	PERL_AT_SV_ARRAY = 16,
	PERL_TYPE_GLOB = 9,
	PERL_TYPE_HASH = 12,
	PERL_TYPE_CODE = 13,
	PERL_TYPE_FORMAT = 14,

	PERL_AT_GLOB_NAME = 32,
	PERL_AT_GLOB_STASH = 40,
	PERL_AT_KEY_LENGTH = 4,
	PERL_AT_KEY_TEXT = 8,

	PERL_HASH_HAS_AUX = 0x2000000,
	PERL_AT_HASH_MAX = 24,
	PERL_AT_AUX_NAME_COUNT = 28, /* if not 0, the first word leads to an array of names */

	PERL_AT_CODE_STASH = 32,
	PERL_AT_CODE_START = 40,
	PERL_AT_CODE_GLOB = 56,
	PERL_AT_CODE_FILE = 64,
	PERL_AT_CODE_FLAGS = 92,
	PERL_AT_CODE_DEPTH = 96,
	PERL_CODE_BYTES = 100,
	PERL_CODE_IS_ANONYMOUS = 0x80,
	PERL_CODE_HAS_KEY = 0x8000, /* its name stands in place of a glob */
	PERL_CODE_IS_LEXICAL = 0x10000,

	PERL_AT_OP_TYPE = 32,
	PERL_OP_TYPE_MASK = 0x1ff,
	PERL_AT_COP_LINE = 36,
	PERL_AT_COP_FILE = 48, /* a string with threads; without, a glob named "_<" and the path */
	PERL_COP_BYTES = 56,

	PERL_AT_INFO_CONTEXTS = 8, /* a stack info starts with the address of its stack of values */
	PERL_AT_INFO_PREVIOUS = 16,
	PERL_AT_INFO_TOP = 32,
	PERL_AT_INFO_TOP_CALL = 40,
	PERL_AT_INFO_TYPE = 44,
	PERL_INFO_BYTES = 48,
	PERL_INFO_SORT = 3,
	PERL_INFO_MULTICALL = 10,

	PERL_AT_CONTEXT_CALLER_COP = 16, /* a context starts with a byte of type and flags */
	PERL_AT_CONTEXT_RETURN_OP = 48,
	PERL_AT_CONTEXT_PREVIOUS_CALL = 56,
	PERL_AT_CONTEXT_REQUIRED_NAME = 64,
	PERL_AT_CONTEXT_CODE = 72,
	PERL_CONTEXT_BYTES = 104,
	PERL_CONTEXT_TYPE_MASK = 0xf,
	PERL_CONTEXT_SUB = 9,
	PERL_CONTEXT_FORMAT = 10,
	PERL_CONTEXT_EVAL = 11,
	PERL_SUB_IS_MULTICALL = 0x10,
	PERL_SUB_IS_FAKE = 0x80, /* repeats the sub that has a pattern with code in it */
	PERL_EVAL_IS_BLOCK = 0x40,
	PERL_EVAL_IS_TRY = 0x80,
};

struct perl_layout {
	__u16 version; /* 36 for 5.36 */
	/* In an interpreter. The current stack of values and stack info follow. */
	__u16 interpreter_cop;
	__u16 statement_op; /* the type of a COP. The next number is that of the debugger's. */
	__u16 hash_aux;	    /* in a hash's body; 0 if it follows the buckets */
};

/* Where a thread's current statement and stack info are. */
enum perl_root {
	PERL_ROOT_GLOBALS, /* a build without threads has them as variables */
	PERL_ROOT_KEY,	   /* in the interpreter that a pthread key gives; glibc on x86-64 */
	PERL_ROOT_FIRST,   /* in the first interpreter, for the first thread alone */
};

struct perl_process {
	__u64 identity;
	struct perl_layout layout;
	__u64 root;			   /* enum perl_root */
	struct exported_variable variable; /* the stack info, the key or the interpreter */
	struct exported_variable cop;	   /* with PERL_ROOT_GLOBALS */
};

/* Items come leaf first. They refer to earlier ones by offset, where 0 is none. */
enum perl_tag {
	PERL_ITEM_SUB = 1, /* struct perl_sub */
	/* The rest are each a struct perl_frame. */
	PERL_ITEM_CALL,
	PERL_ITEM_EVAL,
	PERL_ITEM_REQUIRE,
	PERL_ITEM_MAIN, /* the statement that is outside every context */
	/* The frames so far have their own call of the interpreter's loop. */
	PERL_ITEM_CALLED_FROM_C,
	PERL_ITEM_CALLED_REPEATEDLY, /* its contexts stay while the loop is not running */
};

struct perl_sub {
	__u16 tag, name, package, file;
	__u32 first_line; /* of an anonymous one, or 0 */
	__u32 is_lexical;
};

struct perl_frame {
	__u16 tag, sub;
	__u16 file, unused; /* of the statement */
	__u32 line, padding;
};
