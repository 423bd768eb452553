/*
 * V8's tables from an offset in bytecode or machine code to a place in the source. Each is decoded
 * once, into rows that are sorted by offset. A row holds from its offset up to the next row's.
 */
#pragma once

#include "runtime/v8/heap.h"

#define V8_NOT_INLINED (-1)

struct v8_position {
	int32_t offset;
	/* An offset in the source or in bytecode, or -1. Its user may make it a line. */
	int32_t value;
	int32_t inlining; /* the index of the inlined call that it lies in, or V8_NOT_INLINED */
};

typedef VEC(struct v8_position) v8_positions;

/* Splits V8's SourcePosition. */
struct v8_position v8_position_of(uint64_t packed);

/* Appends the rows of a source position table. False if it is damaged. */
bool v8_positions_decode(const struct v8_version *version, struct cursor table, v8_positions *rows);

/* The same for baseline code, whose table has the size of each bytecode's machine code. */
bool v8_positions_decode_baseline(const struct v8_build *build, struct cursor table,
				  struct cursor bytecode, v8_positions *rows);

/* NULL if the offset lies before the first row. */
const struct v8_position *v8_positions_find(const v8_positions *rows, int32_t code_off);
