/*
 * The inside of libkprof. A symbolizer has one source: the kernel, an ELF file, a process or a perf
 * map. Each is a `struct source_kind`, and a row of the table in symbolizer.c.
 *
 * For every address that it is given, a source asks whatever names that address, and passes the
 * answer to one of the reply functions. Those demangle it, put it in the public structs, and call
 * the user's function.
 */
#pragma once

#include <kprof/symbolize.h>

#include "lib/name_cache.h"
#include "symbols/elf/find/finder.h"

#define JIT_MODULE "jit"

/* What a symbolizer shares with its source. */
struct symbolizer_context {
	struct kprof_options options;
	struct symbol_sources sources;
	struct finder *finder;
	pthread_mutex_t lock;
	struct name_cache names; /* under the lock */
};

/* One call of kprof_symbolize(). */
struct reply {
	kprof_symbol_fn *each; /* the user's function, and its argument */
	void *context;
	uint32_t flags;		  /* KPROF_* */
	struct name_cache *names; /* the context's */

	/* Scratch space. */
	struct naming naming; /* for the source's lookups */
	VEC(struct kprof_frame) frames;
	struct buf lone_name;
};

/*
 * These return what the user's function did, or -ENOMEM. `offset` is within the function.
 * reply_with_symbol() uses the name cache, and so needs the context's lock; the others do not.
 */
int reply_with_symbol(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		      const struct symbol *symbol);
int reply_with_frame(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		     const struct symbol_frame *frame);
int reply_with_cause(struct reply *reply, uint64_t address, const char *module, enum cause cause);
void reply_free(struct reply *reply);

/*
 * Replies with `reply->naming`, after a lookup of `namer_address` has filled it and returned
 * `cause`. This and the next need the context's lock.
 */
int reply_with_naming(struct reply *reply, uint64_t address, uint64_t namer_address,
		      const char *module, enum cause cause);

/* Looks up and replies for an address that lies at `elf_vaddr` of a file. */
int reply_from_elf(struct reply *reply, uint64_t address, const char *module,
		   struct elf_symbols *symbols, uint64_t elf_vaddr);

/* `symbolize` and `find` do the work of kprof_symbolize() and kprof_find_symbol(). */
struct source_kind {
	size_t state_bytes; /* it starts zeroed, and is closed even if opening failed */
	bool locks_itself;  /* otherwise the context's lock is held during each call */
	int (*open)(void *state, struct symbolizer_context *context, struct error *err);
	int (*symbolize)(void *state, const uint64_t *addresses, size_t count, struct reply *reply);
	int (*find)(void *state, const char *name, uint64_t from, uint64_t *address);
	void (*close)(void *state);
};

extern const struct source_kind kernel_source, elf_source, process_source, perf_map_source;
