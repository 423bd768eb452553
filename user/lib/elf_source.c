/* One ELF file, by its own addresses. */
#include "lib/source.h"

struct elf_state {
	const char *path;
	struct elf_symbols *symbols;
};

static int open_elf(void *memory, struct symbolizer_context *context, struct error *err)
{
	struct elf_state *state = memory;

	state->path = context->options.path;
	return finder_open_path(context->finder, state->path, &state->symbols, err);
}

static int symbolize_elf(void *memory, const uint64_t *addresses, size_t count, struct reply *reply)
{
	struct elf_state *state = memory;
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = reply_from_elf(reply, addresses[i], state->path, state->symbols,
				     addresses[i]);
	return ret;
}

static int find_in_elf(void *memory, const char *name, uint64_t from, uint64_t *address)
{
	struct elf_state *state = memory;
	uint64_t size;

	return elf_symbols_find_from(state->symbols, name, from, address, &size);
}

static void close_elf(void *memory)
{
	struct elf_state *state = memory;

	elf_symbols_free(state->symbols);
}

const struct source_kind elf_source = {
	.state_bytes = sizeof(struct elf_state),
	.open = open_elf,
	.symbolize = symbolize_elf,
	.find = find_in_elf,
	.close = close_elf,
};
