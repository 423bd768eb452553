/*
 * D's names, as its ABI mangles them. libiberty's dlang_demangle() cannot be stopped, and back
 * references can make it run for hours, so this reads them itself, in a bounded number of steps.
 */
#pragma once

#include "base/container/buf.h"

#define DEMANGLE_D_DEPTH_MAX 256
#define DEMANGLE_D_STEPS_MAX 65536

/* Appends the qualified name with its template arguments. False if it is malformed or too large. */
bool demangle_d(const char *name, struct buf *out);
