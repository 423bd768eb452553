/* Tells the names on which libiberty would use up its stack, or work for ever without printing. */
#pragma once

#include "base/macros.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* libiberty's own limit would refuse any name of more than 1,024 bytes. */
#define CXX_OPTIONS DMGL_NO_RECURSE_LIMIT

bool demangle_cxx_is_safe(const char *name);
bool demangle_rust_is_safe(const char *name);
