/* .NET's CoreCLR. Its code is walked by frame pointers, and named by a perf map. */
#include "runtime/runtime.h"

static const struct generated_code generated = { .writer.without_map = CAUSE_DOTNET_NO_MAP };

const struct runtime dotnet_runtime = {
	.name = ".NET",
	.file_names = { "libcoreclr.so" },
	.generated = &generated,
};
