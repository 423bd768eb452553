/*
 * Checks that a mangled name is safe to give to libiberty. Names come from untrusted files, and
 * some make it overflow its stack, or loop without printing. demangle.c can stop it only from the
 * callback that prints, so those names are refused beforehand.
 */
#pragma once

#include "base/macros.h"

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Red Hat's binutils-devel */
#endif

/* libiberty's own limit would refuse any name of more than 1,024 bytes. */
#define CXX_OPTIONS DMGL_NO_RECURSE_LIMIT

bool demangle_cxx_is_safe(const char *name);
bool demangle_rust_is_safe(const char *name);
