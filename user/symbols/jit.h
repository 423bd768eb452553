/*
 * Names for the code that one process generates, from the files in which its runtime lists them: a
 * perf map or a jitdump file. Some runtimes write a map only on request, and are asked for it.
 *
 * Make a source at a process's first frame of generated code, update it as the mappings change, and
 * look up each frame at once through its namer, since addresses are used again. A source is counted
 * by reference, outlives its process, and any thread may use it.
 */
#pragma once

#include "base/clock.h"
#include "proc/process.h"
#include "symbols/namer.h"

#define JIT_SHARED_MAX_BYTES (512 * MIB) /* or less, in a memory cgroup */

struct jit_options {
	int proc_fd;		   /* the directory /proc; borrowed */
	const struct clock *clock; /* that samples are on; NULL for the live one */
	bool jvm_attach;	   /* a runtime may be asked for its map */
	size_t shared_max_bytes;   /* for the names of all sources together; 0 for the above */
};

/* The process that is asked for its map. The descriptors are borrowed. */
struct jit_target {
	int pid_fd; /* its directory in /proc, which no later process with that PID can take */
	int root_fd;
	uint32_t pid, inner_pid;
	bool was_signalled; /* it is signalled once at most */
};

struct jit_answer {
	enum cause failure; /* CAUSE_NONE if the map has been written */
	enum {
		JIT_ASK_LATER, /* when a newer map is wanted */
		JIT_ASK_SOON,  /* it was not ready, so also before the last lookups */
		JIT_ASK_NEVER,
	} next;
};

/* How one kind of runtime writes its names. Each row of runtime/runtimes.def has its own. */
struct jit_writer {
	enum cause without_map; /* why a frame has no name, if there is neither file */
	/* Has it write a map of all its code, which may take seconds. NULL if it cannot be asked.
	 */
	struct jit_answer (*ask_for_map)(struct jit_target *target);
	/* Its map may be long out of date, and so is not used for code that kprof reads itself. */
	bool is_map_stale;
};

struct jit_source;

/* Made at the first frame of generated code, by the thread that owns the process. */
int jit_source_new(const struct jit_options *options, const struct process *process,
		   struct jit_source **source);
struct jit_source *jit_source_ref(struct jit_source *source);
void jit_source_unref(struct jit_source *source);
DEFINE_CLEANUP(struct jit_source *, jit_source_unref);

/* Until this is called, the runtime is unknown. `writer` must outlive the source. */
void jit_source_set_writer(struct jit_source *source, const struct jit_writer *writer);

/* From now on the files name nothing in this one range of addresses. */
void jit_source_exclude(struct jit_source *source, uint64_t start, uint64_t end);

/*
 * The process's mappings have changed after their generation `since` (a jitdump file announces
 * itself so), or it has ended. With `since` 0, all of them are looked at.
 */
void jit_source_update(struct jit_source *source, const struct process *process, uint64_t since);

/*
 * The source as a namer; a reference to either keeps both. A lookup first reads some of what the
 * runtime has written since the last. Tending reads on in a large file, and asks the runtime for
 * its map if lookups have missed: with backoff, or at once when settling.
 */
struct namer *jit_source_namer(struct jit_source *source);
