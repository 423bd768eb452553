/*
 * The machine code that V8 has compiled in a process, by address.
 *
 * A function's own pointer to its code is no guide: after deoptimisation or on-stack replacement it
 * names other code than the frame runs. So code is found from the address itself, by searching
 * backwards for the header that precedes its instructions. All that naming needs is then copied at
 * once, since the code may be freed and the process may end.
 */
#pragma once

#include "runtime/v8/function.h"

#define V8_NAME_OF_WASM "[WebAssembly]"

enum v8_code_kind {
	V8_CODE_STUB,
	V8_CODE_REGEXP,
	V8_CODE_INTERPRETER, /* a copy of it, under --interpreted-frames-native-stack */
	V8_CODE_BASELINE,    /* Sparkplug's */
	V8_CODE_OPTIMISED,   /* Maglev's or TurboFan's */
};

/* A function within optimised code. */
struct v8_call {
	uint32_t name, file; /* offsets in the code's text */
	int32_t caller;	     /* the call that it is inlined in, or V8_NOT_INLINED for the owner */
	uint32_t caller_line;
	int32_t literal; /* its function, in the deoptimisation data; -1 for the owner */
};

struct v8_code {
	uint64_t start;
	uint64_t object, data; /* the Code, and its deoptimisation data or bytecode */
	enum v8_code_kind kind;
	struct v8_function_key owner; /* zero for a stub; for baseline code, until a frame tells */
	struct buf instructions;

	v8_positions rows;	   /* lines in optimised code; bytecode offsets in baseline code */
	VEC(struct v8_call) calls; /* the owner, and then each inlined call */
	struct buf text;	   /* their strings; or the pattern of a regular expression */
};

struct v8_code_range {
	uint64_t start, end;
};

/* The code that has been seen in one process. It may name entries that the cache has dropped. */
typedef VEC(struct v8_code_range) v8_code_index;

struct v8_code_query {
	uint64_t runtime_addr;
	uint64_t mapping_start;
	struct v8_function_key function; /* of the frame, if known */
	/* If it is not NULL, the code must have that hash at `ip`. */
	const struct v8_note *hashed;
	uint64_t ip;
};

struct v8_codes {
	struct cache by_start;
	struct v8_functions functions;
};

void v8_codes_init(struct v8_codes *codes);
void v8_codes_free(struct v8_codes *codes);

/* NULL if the address is in none of V8's code objects. The result holds until the next call. */
struct v8_code *v8_code_find(struct v8_codes *codes, v8_code_index *index,
			     const struct v8_heap *heap, const struct v8_code_query *query);

/* Gives a regular expression's code its pattern, if `regexp` still is the object that has it. */
void v8_code_learn_pattern(const struct v8_heap *heap, struct v8_code *code, uint64_t regexp);
