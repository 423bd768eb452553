/*
 * Inlined calls in Maglev's code before V8 14, which has no table of positions.
 *
 * At each point where the code may deoptimise, a "translation" lists the interpreter's frames that
 * would take its place. Those points are the calls, for which the result is exact, and the checks.
 * An instruction between two points is given the frames that both have.
 */
#pragma once

#include "runtime/v8/code.h"

/* Fills the empty `rows` and `calls` of the code, with offsets in bytecode for their positions. */
bool v8_maglev_read(const struct v8_heap *heap, struct v8_code *code);
