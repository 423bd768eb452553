#include "symbols/jit/runtime.h"

#include <fnmatch.h>

#include "base/io/file.h"

/* One runtime may embed another; the earlier row wins. */
static const struct {
	const char *file;
	enum cause without_map;
} runtimes[] = {
	{ "libjvm.so", CAUSE_JVM_NO_MAP },	{ "libcoreclr.so", CAUSE_DOTNET_NO_MAP },
	{ "node", CAUSE_NODE_NO_MAP },		{ "nodejs", CAUSE_NODE_NO_MAP },
	{ "libnode.so*", CAUSE_NODE_NO_MAP },	{ "luajit*", CAUSE_LUAJIT_NO_MAP },
	{ "libluajit*", CAUSE_LUAJIT_NO_MAP },	{ "python3*", CAUSE_PYTHON_NO_MAP },
	{ "libpython3*", CAUSE_PYTHON_NO_MAP },
};

struct runtime runtime_detect(const struct process *process, uint64_t since, enum cause known)
{
	struct runtime runtime = { .without_map = CAUSE_JIT_NO_MAP };
	size_t best = 0;

	while (best < ARRAY_SIZE(runtimes) && runtimes[best].without_map != known)
		best++;
	address_space_for_each(mapping, &process->mappings, since) {
		const char *file = mapping->object ? path_base(mapping->object->path) : NULL;

		if (!file)
			continue;
		/* A runtime maps its jitdump file as code only so that profilers hear of it. */
		if (mapping->object->fd >= 0 && !fnmatch("jit-[0-9]*.dump", file, 0))
			runtime.jitdump = mapping->object;
		for (size_t i = 0; i < best; i++)
			if (*file == *runtimes[i].file && !fnmatch(runtimes[i].file, file, 0))
				best = i;
	}
	if (best < ARRAY_SIZE(runtimes))
		runtime.without_map = runtimes[best].without_map;
	runtime.is_jvm = runtime.without_map == CAUSE_JVM_NO_MAP;
	return runtime;
}
