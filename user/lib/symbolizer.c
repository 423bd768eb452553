/* libkprof's entry points. */
#include "base/container/arena.h"
#include "lib/source.h"

#define KNOWN_FLAGS (KPROF_NO_LINES | KPROF_NO_DEMANGLE | KPROF_JVM_ATTACH | KPROF_DEBUGINFOD)

struct kprof_symbolizer {
	struct symbolizer_context context;
	struct arena strings;
	const struct source_kind *kind;
	void *state;
};

static const struct {
	const struct source_kind *kind;
	bool needs_path;
} kinds[] = {
	[KPROF_SOURCE_KERNEL] = { &kernel_source, false },
	[KPROF_SOURCE_KALLSYMS] = { &kernel_source, true },
	[KPROF_SOURCE_ELF] = { &elf_source, true },
	[KPROF_SOURCE_PROCESS] = { &process_source, false },
	[KPROF_SOURCE_PERF_MAP] = { &perf_map_source, true },
};

/* A caller built against a later header is served, unless it sets an option that is new. */
static int read_options(const struct kprof_options *given, struct kprof_options *options,
			struct error *err)
{
	if (!given || given->size < offsetof(struct kprof_options, cache_dir))
		return error_set(err, -EINVAL, "the options must start from KPROF_OPTIONS_INIT");
	memcpy(options, given, MIN(given->size, sizeof(*options)));
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const char *)given)[i])
			return error_set(err, -ENOTSUP, "an option needs a later libkprof than %s",
					 KPROF_VERSION);
	if (options->flags & ~(uint32_t)KNOWN_FLAGS)
		return error_set(err, -ENOTSUP,
				 "a flag needs a later libkprof than " KPROF_VERSION);
	if (options->source >= ARRAY_SIZE(kinds) || !kinds[options->source].kind)
		return error_set(err, -EINVAL, "%u is not a kprof_source", options->source);
	if (kinds[options->source].needs_path && !options->path)
		return error_set(err, -EINVAL, "this source needs a path");
	return 0;
}

static bool own_text(struct arena *arena, const char **text)
{
	return !*text || (*text = arena_copy(arena, *text, strlen(*text)));
}

static bool own_strings(struct arena *arena, struct kprof_options *options)
{
	const char **dirs = arena_alloc(arena, (options->debug_dir_count + 1) * sizeof(*dirs));

	for (size_t i = 0; dirs && i < options->debug_dir_count; i++) {
		dirs[i] = options->debug_dirs[i];
		if (!own_text(arena, &dirs[i]))
			return false;
	}
	options->debug_dirs = dirs;
	return dirs && own_text(arena, &options->path) && own_text(arena, &options->cache_dir) &&
	       own_text(arena, &options->symfs) && own_text(arena, &options->vmlinux);
}

static int open_source(struct kprof_symbolizer *symbolizer, const struct kprof_options *given,
		       struct error *err)
{
	struct symbolizer_context *context = &symbolizer->context;
	struct kprof_options *options = &context->options;
	int ret = read_options(given, options, err);
	const char *urls;

	if (ret)
		return ret;
	urls = options->flags & KPROF_DEBUGINFOD ? getenv("DEBUGINFOD_URLS") : NULL;
	if (!own_strings(&symbolizer->strings, options) || !own_text(&symbolizer->strings, &urls))
		return -ENOMEM;
	context->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	context->sources = (struct symbol_sources){
		.symfs = options->symfs,
		.debug_dirs = options->debug_dirs,
		.debug_dir_count = options->debug_dir_count,
		.vmlinux = options->vmlinux,
		.kallsyms = options->source == KPROF_SOURCE_KALLSYMS ? options->path : NULL,
		.cache_dir = options->cache_dir,
		.debuginfod_urls = urls && *urls ? urls : NULL,
	};
	symbolizer->kind = kinds[options->source].kind;
	symbolizer->state = calloc(1, symbolizer->kind->state_bytes);
	if (!symbolizer->state || finder_new(&context->sources, &context->finder))
		return -ENOMEM;
	return symbolizer->kind->open(symbolizer->state, context, err);
}

int kprof_symbolizer_open(const struct kprof_options *options, struct kprof_symbolizer **symbolizer,
			  char *error, size_t error_size)
{
	struct kprof_symbolizer *made = calloc(1, sizeof(*made));
	struct error err = { 0 };
	int ret = made ? open_source(made, options, &err) : -ENOMEM;

	if (!ret) {
		*symbolizer = made;
		return 0;
	}
	if (error)
		snprintf(error, error_size, "%s", error_text(&err, ret));
	kprof_symbolizer_close(made);
	return ret;
}

void kprof_symbolizer_close(struct kprof_symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	if (symbolizer->state)
		symbolizer->kind->close(symbolizer->state);
	free(symbolizer->state);
	finder_free(symbolizer->context.finder);
	name_cache_free(&symbolizer->context.names);
	arena_free(&symbolizer->strings);
	free(symbolizer);
}

static void lock(struct kprof_symbolizer *symbolizer)
{
	if (!symbolizer->kind->locks_itself)
		pthread_mutex_lock(&symbolizer->context.lock);
}

static void unlock(struct kprof_symbolizer *symbolizer)
{
	if (!symbolizer->kind->locks_itself)
		pthread_mutex_unlock(&symbolizer->context.lock);
}

int kprof_symbolize(struct kprof_symbolizer *symbolizer, const uint64_t *addresses, size_t count,
		    kprof_symbol_fn *each, void *context)
{
	struct reply reply with_cleanup(reply_free) = {
		.each = each,
		.context = context,
		.flags = symbolizer->context.options.flags,
		.names = &symbolizer->context.names,
	};
	int ret;

	lock(symbolizer);
	ret = symbolizer->kind->symbolize(symbolizer->state, addresses, count, &reply);
	unlock(symbolizer);
	return ret;
}

int kprof_find_symbol(struct kprof_symbolizer *symbolizer, const char *name, uint64_t from,
		      uint64_t *address)
{
	int ret;

	lock(symbolizer);
	ret = symbolizer->kind->find(symbolizer->state, name, from, address);
	unlock(symbolizer);
	return ret;
}

const char *kprof_version(void)
{
	return KPROF_VERSION;
}
