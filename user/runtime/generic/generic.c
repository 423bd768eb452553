/* Any other generator of code: every process may have a perf map or a jitdump file. */
#include "runtime/runtime.h"

static const struct generated_code generated = { .writer.without_map = CAUSE_JIT_NO_MAP };

const struct runtime generic_runtime = {
	.name = "generic",
	.generated = &generated,
};
