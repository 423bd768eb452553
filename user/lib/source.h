/* What each kind of source behind libkprof provides, and how it hands a result over. */
#pragma once

#include <kprof/symbolize.h>

#include "lib/name_cache.h"
#include "symbols/elf/finder.h"

#define JIT_MODULE "jit"

/* What the source of a symbolizer is given. */
struct source_context {
	struct kprof_options options;
	struct symbol_sources sources;
	struct finder *finder;
	pthread_mutex_t lock;
	struct name_cache names; /* under the lock */
};

/* One call of kprof_symbolize(). */
struct reply {
	kprof_symbol_fn *each;
	void *context;
	uint32_t flags;
	VEC(struct kprof_frame) frames;
	struct name_cache *names;
	struct buf lone_name;
};

/*
 * These return what the caller's function did, or -ENOMEM. `offset` is within the function. The
 * first needs the context's lock.
 */
int reply_with_symbol(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		      const struct symbol *symbol);
int reply_with_frame(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		     const struct symbol_frame *frame);
int reply_with_cause(struct reply *reply, uint64_t address, const char *module, enum cause cause);
void reply_free(struct reply *reply);

/* The answer for an address that lies at `elf_vaddr` of a file. */
int reply_from_elf(struct reply *reply, uint64_t address, const char *module,
		   struct elf_symbols *symbols, uint64_t elf_vaddr);

struct source_kind {
	size_t state_bytes; /* it starts zeroed, and is closed even if opening failed */
	bool locks_itself;  /* otherwise the context's lock is held during each call */
	int (*open)(void *state, struct source_context *context, struct error *err);
	int (*symbolize)(void *state, const uint64_t *addresses, size_t count, struct reply *reply);
	int (*find)(void *state, const char *name, uint64_t from, uint64_t *address);
	void (*close)(void *state);
};

extern const struct source_kind kernel_source, elf_source, process_source, perf_map_source;
