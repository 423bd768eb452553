/*
 * C++, Rust and D names as a person reads them: no parameter lists, return types or hashes.
 * libiberty demangles the first two; this limits the work that a hostile name can cause, and tidies
 * the result.
 */
#pragma once

#include "base/container/buf.h"

#define MANGLED_MAX_BYTES 4096
#define DEMANGLED_MAX_BYTES (64 * KIB)

/* Whether it starts as a mangled name does. */
bool demangle_is_mangled(const char *name);

/*
 * The readable form of `name`, in `out`, which it overwrites. What follows a space or an "@" stays.
 * A name is never cut: one that is not mangled, is malformed, or is past a limit comes back as
 * `name` itself, as it does when memory runs out. Any thread with 2 MB of free stack may call it.
 */
const char *demangle(const char *name, struct buf *out);
