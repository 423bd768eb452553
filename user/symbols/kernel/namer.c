#include "symbols/kernel/namer.h"

struct kernel_namer {
	struct namer namer;
	struct kernel_symbols *symbols;
};

static enum cause look_up(struct namer *namer, uint64_t runtime_addr, uint64_t time_ns,
			  struct naming *naming)
{
	struct kernel_symbols *symbols = ((struct kernel_namer *)namer)->symbols;
	struct kernel_symbol found;
	const enum cause cause = kernel_symbols_lookup(symbols, runtime_addr, time_ns, &found);

	_Static_assert(sizeof(found.module) <= sizeof(naming->module), "a module's name must fit");
	if (found.module[0]) {
		memcpy(naming->module, found.module, strlen(found.module) + 1);
		naming->build_id = found.build_id;
		naming->module_off = found.module_off;
	}
	if (cause)
		return cause;
	naming->symbol.start = found.start;
	naming->symbol.size = found.size_bytes;
	return naming_copy_frames(naming, &(struct symbol_frame){ .name = found.name }, 1);
}

static void free_namer(struct namer *namer)
{
	free(namer);
}

struct namer *kernel_namer_new(struct kernel_symbols *symbols)
{
	static const struct namer_ops ops = { .lookup = look_up, .free = free_namer };
	struct kernel_namer *made = malloc(sizeof(*made));

	if (!made)
		return NULL;
	*made = (struct kernel_namer){ NAMER_INIT(&ops), symbols };
	return &made->namer;
}
