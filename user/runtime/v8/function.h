/*
 * A JavaScript function, as its SharedFunctionInfo describes it: one for all closures and tiers.
 *
 * The collector may move or free that object and reuse its address. So a function is known by the
 * address together with a cookie (v8_cookie()), and is read only while both still hold. What has
 * been read under a key stays true for samples that have that key, also after the process ends.
 */
#pragma once

#include "runtime/v8/positions.h"
#include "runtime/v8/script.h"

/* Zeroed, it is no function. */
struct v8_function_key {
	uint64_t shared, cookie;
};

static inline bool v8_function_is(struct v8_function_key a, struct v8_function_key b)
{
	return a.shared == b.shared && a.cookie == b.cookie;
}

struct v8_function {
	char *name, *file;     /* both NULL unless it is written in JavaScript */
	int32_t builtin;       /* the number of its code if it is one of V8's own; else -1 */
	v8_positions lines;    /* by offset in its bytecode */
	uint64_t lines_due_ns; /* when to look again for positions, which V8 makes only on demand */
};

struct v8_functions {
	struct cache by_key, scripts;
	struct cache by_bytecode; /* where a frame's function was found before: a hint */
};

void v8_functions_init(struct v8_functions *functions);
void v8_functions_free(struct v8_functions *functions);

/* The key that the object at this address has now; zero if it cannot be read. */
struct v8_function_key v8_function_key_of(const struct v8_heap *heap, uint64_t shared);

/* Its BytecodeArray, or 0. */
uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared);

/* The BytecodeArray that an object is or wraps, or 0. */
uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t object);

/*
 * The function of an interpreted or baseline frame that BPF did not resolve. Its JSFunction may
 * have moved since, so a function counts only if it has the frame's bytecode. Zero if none does.
 */
struct v8_function_key v8_function_of_stale_frame(struct v8_functions *functions,
						  const struct v8_heap *heap,
						  const struct v8_note *note);

/* NULL if it has gone. It holds until the next call. A time of 0 asks for its lines at once. */
const struct v8_function *v8_function_find(struct v8_functions *functions,
					   const struct v8_heap *heap, struct v8_function_key key,
					   uint64_t time_ns);

/* The script of a function that is still at its address, or NULL. It holds until the next call. */
const struct v8_script *v8_function_script(struct v8_functions *functions,
					   const struct v8_heap *heap, uint64_t shared);
