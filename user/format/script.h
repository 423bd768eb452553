/* The text of `perf script`, which FlameScope, Perfetto and the stack collapsers read. */
#pragma once

#include "format/format.h"

format_write_fn perf_script_write;
