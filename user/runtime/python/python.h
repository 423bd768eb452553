/* CPython 3.10 to 3.13. */
#pragma once

#include "runtime/language.h"

extern const struct interp_language python_language;
