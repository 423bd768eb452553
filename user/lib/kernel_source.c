/* The running kernel, or a saved kallsyms. */
#include <sys/utsname.h>

#include "lib/source.h"
#include "symbols/kernel.h"
#include "symbols/kernel/debug.h"
#include "symbols/kernel/image.h"

#define BATCH_SIZE 32

struct kernel_state {
	struct symbolizer_context *context;
	struct kernel_symbols *symbols;
	struct kernel_debug *debug; /* under the context's lock; NULL if nothing could come of it */
	struct utsname host;
	struct kernel_module image; /* a saved kallsyms has no build IDs, so it takes --vmlinux's */
};

/* Two builds hardly ever have text of the same length. */
static int match_image(struct kernel_state *state, struct error *err)
{
	const struct symbol_sources *sources = &state->context->sources;
	struct elf_symbols *file with_cleanup(elf_symbols_freep) = NULL;
	struct code_range text;
	uint64_t start, end;
	int ret = kernel_image_identify(sources->vmlinux, &state->image, err);

	if (ret || !kernel_module_is_core(&state->image))
		return ret;
	ret = finder_open_path(state->context->finder, sources->vmlinux, &file, err);
	if (ret)
		return ret;
	text = kernel_image_text(file);
	if (!kernel_symbols_find_name(state->symbols, "_stext", 0, &start) ||
	    !kernel_symbols_find_name(state->symbols, "_etext", 0, &end) ||
	    text.end - text.start != end - start)
		return error_set(err, -ESTALE,
				 "%s and %s are not of one kernel: _stext and _etext do not agree",
				 sources->vmlinux, sources->kallsyms);
	return 0;
}

static int open_kernel(void *memory, struct symbolizer_context *context, struct error *err)
{
	const struct symbol_sources *sources = &context->sources;
	struct kernel_state *state = memory;
	int ret = kernel_symbols_new(sources, &state->symbols, err);

	state->context = context;
	uname(&state->host);
	if (!ret)
		ret = kernel_symbols_load(state->symbols, err);
	if (!ret && sources->kallsyms && sources->vmlinux)
		ret = match_image(state, err);
	if (ret || context->options.flags & KPROF_NO_LINES ||
	    (sources->kallsyms && !sources->vmlinux))
		return ret;
	return kernel_debug_new(sources, context->finder, &state->debug);
}

/* Returns whether a debug file knew the address; `ret` is then the reply's. */
static bool answer_in_detail(struct kernel_state *state, uint64_t address,
			     const struct kernel_symbol *symbol, const char *module,
			     struct reply *reply, int *ret)
{
	struct kernel_build build = kernel_build_named(module, state->host.release);
	struct symbol detailed;
	bool is_known;

	build.build_id =
		strcmp(module, state->image.name) ? symbol->build_id : state->image.build_id;
	pthread_mutex_lock(&state->context->lock);
	is_known = kernel_debug_lookup(state->debug, &build, symbol->module_off, symbol->name,
				       &detailed);
	if (is_known)
		*ret = reply_with_symbol(reply, address, address - symbol->start, module,
					 &detailed);
	pthread_mutex_unlock(&state->context->lock);
	return is_known;
}

/* NULL for "". */
static const char *unbracketed(char *module)
{
	if (!memcmp(module, "[" KERNEL_CORE_NAME "]", sizeof(KERNEL_CORE_NAME) + 2))
		return KERNEL_CORE_NAME;
	if (!*module)
		return NULL;
	module[strlen(module) - 1] = '\0';
	return module + 1;
}

static int answer(struct kernel_state *state, uint64_t address, struct kernel_symbol *symbol,
		  struct reply *reply)
{
	const char *module = unbracketed(symbol->module);
	int ret;

	if (symbol->cause)
		return reply_with_cause(reply, address, module, symbol->cause);
	if (state->debug && answer_in_detail(state, address, symbol, module, reply, &ret))
		return ret;
	return reply_with_frame(reply, address, address - symbol->start, module,
				&(struct symbol_frame){ .name = symbol->name });
}

static int symbolize_kernel(void *memory, const uint64_t *addresses, size_t count,
			    struct reply *reply)
{
	struct kernel_state *state = memory;
	struct kernel_symbol symbols[BATCH_SIZE];
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++) {
		if (i % BATCH_SIZE == 0)
			kernel_symbols_lookup_batch(state->symbols, addresses + i,
						    MIN(count - i, BATCH_SIZE), KERNEL_TIME_NOW,
						    symbols);
		ret = answer(state, addresses[i], &symbols[i % BATCH_SIZE], reply);
	}
	return ret;
}

static int find_in_kernel(void *memory, const char *name, uint64_t from, uint64_t *address)
{
	struct kernel_state *state = memory;

	return kernel_symbols_find_name(state->symbols, name, from, address) ? 0 : -ENOENT;
}

static void close_kernel(void *memory)
{
	struct kernel_state *state = memory;

	kernel_debug_free(state->debug);
	kernel_symbols_free(state->symbols);
}

const struct source_kind kernel_source = {
	.state_bytes = sizeof(struct kernel_state),
	.locks_itself = true,
	.open = open_kernel,
	.symbolize = symbolize_kernel,
	.find = find_in_kernel,
	.close = close_kernel,
};
