/* LuaJIT. Its traces are named by a perf map, and keep no frame pointers. */
#include "runtime/runtime.h"

static const struct generated_code generated = { .writer.without_map = CAUSE_LUAJIT_NO_MAP };

const struct runtime luajit_runtime = {
	.name = "LuaJIT",
	.file_names = { "luajit*", "libluajit*" },
	.generated = &generated,
};
