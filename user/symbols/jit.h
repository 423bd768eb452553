/*
 * Names for the code that one process generates, from its perf map or jitdump file, or by asking a
 * JVM. A source is counted by reference, outlives its process, and any thread may use it.
 */
#pragma once

#include "base/container/buf.h"
#include "proc/process.h"

#define JIT_SHARED_MAX_BYTES (512 * MIB)

struct jit_options {
	int proc_fd; /* the directory /proc; borrowed */
	bool jvm_attach;
	size_t shared_max_bytes; /* for the names of all sources together; 0 for the above */
};

struct jit_symbol {
	struct buf name, file; /* each lookup overwrites them; the caller frees them */
	uint64_t start;
	uint32_t line;
};

struct jit_source;

/* Made at the first frame of generated code, by the thread that owns the process. */
int jit_source_new(const struct jit_options *options, const struct process *process,
		   struct jit_source **source);
struct jit_source *jit_source_ref(struct jit_source *source);
void jit_source_unref(struct jit_source *source);
DEFINE_CLEANUP(struct jit_source *, jit_source_unref);

/*
 * The process's mappings have changed after their generation `since` (a jitdump file announces
 * itself so), or it has ended. With `since` 0, all of them are looked at.
 */
void jit_source_update(struct jit_source *source, const struct process *process, uint64_t since);

/*
 * The name that the address had at `time_ns` (monotonic), or why there is none. It reads what the
 * runtime has written since, and never waits for the runtime. A miss may be asked for again later.
 */
enum cause jit_source_lookup(struct jit_source *source, uint64_t runtime_addr, uint64_t time_ns,
			     struct jit_symbol *symbol);

/* The lowest start, from `from` on, of a function of that name, among those read so far. */
bool jit_source_find_name(struct jit_source *source, const char *name, uint64_t from,
			  uint64_t *runtime_addr);

/*
 * Slow work, for a thread that may wait a while: reads on in a large file, and asks a JVM for its
 * map if lookups have missed, with backoff. With `settle` it does so at once, since the misses are
 * about to be asked for the last time.
 */
void jit_source_tend(struct jit_source *source, bool settle);
