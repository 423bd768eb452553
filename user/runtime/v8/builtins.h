/*
 * V8's builtins: machine code that lies in its file as one block, and that includes the
 * interpreter. Each isolate may map or copy the block again, near its own generated code.
 *
 * A stripped file has no symbol for any of this. The names are in a table that build.h has found.
 * The block, and the table of where each builtin lies in it, are found by the pointers that V8
 * keeps to them among its variables, once it has started.
 */
#pragma once

#include "runtime/v8/heap.h"

#define V8_CODE_ALIGNMENT (ARCH_LINK_REG == RULE_NO_REG ? 64 : 32)

enum v8_builtin_role {
	V8_BUILTIN_PLAIN,
	V8_BUILTIN_INTERPRETER, /* it owns the frame of an interpreted function */
	V8_BUILTIN_HANDLER,	/* it runs one bytecode of that function */
};

struct v8_builtin {
	uint32_t start, bytes; /* within the block */
	uint32_t name;	       /* offset in `names` */
	uint16_t number;
	uint8_t role;
};

/* They are the same in every process that maps the file. */
struct v8_builtins {
	VEC(struct v8_builtin) by_start;
	struct buf names; /* each as the symbol of an unstripped file has it */
	uint64_t block_vaddr, block_bytes;
	uint64_t block_head[8]; /* its first bytes, by which a copy is known */
};

/* Fills a zeroed `builtins`, which stays so if V8 has not started or they cannot be read. */
bool v8_builtins_read(const struct v8_heap *heap, uint64_t bias, struct v8_builtins *builtins);

void v8_builtins_free(struct v8_builtins *builtins);

/* Both give NULL if there is none. */
const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint64_t block_off);
const struct v8_builtin *v8_builtin_numbered(const struct v8_builtins *builtins, int32_t number);
