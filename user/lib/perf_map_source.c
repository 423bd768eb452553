/* A perf map, as it was when it was opened. */
#include "lib/source.h"
#include "symbols/jit/perf_map.h"

static int open_map(void *map, struct symbolizer_context *context, struct error *err)
{
	return perf_map_read_file(map, context->options.path, err);
}

static int symbolize_map(void *memory, const uint64_t *addresses, size_t count, struct reply *reply)
{
	const struct perf_map *map = memory;
	struct code_match match;
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (code_table_find(&map->table, addresses[i], UINT64_MAX, &match))
			ret = reply_with_frame(reply, addresses[i], addresses[i] - match.start,
					       JIT_MODULE,
					       &(struct symbol_frame){ .name = match.name });
		else
			ret = reply_with_cause(reply, addresses[i], NULL, CAUSE_JIT_NO_ENTRY);
	}
	return ret;
}

static int find_in_map(void *memory, const char *name, uint64_t from, uint64_t *address)
{
	const struct perf_map *map = memory;

	return code_table_find_name(&map->table, name, from, address) ? 0 : -ENOENT;
}

static void close_map(void *map)
{
	perf_map_free(map);
}

const struct source_kind perf_map_source = {
	.state_bytes = sizeof(struct perf_map),
	.locks_itself = true,
	.open = open_map,
	.symbolize = symbolize_map,
	.find = find_in_map,
	.close = close_map,
};
