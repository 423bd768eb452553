/* V8, as Node embeds it. Its code keeps frame pointers, and is named by a perf map or jitdump. */
#include "runtime/runtime.h"

static const struct generated_code generated = { .writer.without_map = CAUSE_NODE_NO_MAP };

const struct runtime v8_runtime = {
	.name = "V8",
	.file_names = { "node", "nodejs", "libnode.so*" },
	.generated = &generated,
};
