/*
 * libkprof: addresses to names, for the kernel, ELF files, processes and JIT runtimes.
 *
 * Functions return 0 or -errno, and never print. An address without a name is a result with a
 * reason, not an error. Any number of threads may use one symbolizer at once.
 *
 * Later releases only add members at the ends of these structs.
 */
#ifndef KPROF_SYMBOLIZE_H
#define KPROF_SYMBOLIZE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum kprof_source {
	KPROF_SOURCE_KERNEL = 1, /* the running kernel, its modules and BPF programs */
	KPROF_SOURCE_KALLSYMS,	 /* `path`: a saved /proc/kallsyms */
	KPROF_SOURCE_ELF,	 /* `path`: an ELF file, with addresses as nm shows them */
	KPROF_SOURCE_PROCESS,	 /* `pid`: a running process, its libraries and generated code */
	KPROF_SOURCE_PERF_MAP,	 /* `path`: a perf map */
};

enum kprof_flag {
	KPROF_NO_LINES = 1 << 0,    /* leave out inlined calls and source lines, which is faster */
	KPROF_NO_DEMANGLE = 1 << 1, /* keep the linker's names */
	KPROF_JVM_ATTACH = 1 << 2,  /* ask a JVM for its perf map, which may signal it */
	KPROF_DEBUGINFOD = 1 << 3,  /* download from the servers in $DEBUGINFOD_URLS */
};

/* Start from KPROF_OPTIONS_INIT. The strings are copied, and any may be NULL. */
struct kprof_options {
	size_t size;	 /* sizeof(struct kprof_options) */
	uint32_t source; /* enum kprof_source */
	uint32_t flags;	 /* enum kprof_flag */
	const char *path;
	uint64_t pid;

	const char *cache_dir; /* NULL: no cache is read or written */
	const char *symfs;
	const char *const *debug_dirs;
	size_t debug_dir_count;
	const char *vmlinux;
};

#define KPROF_OPTIONS_INIT                                                                         \
	{                                                                                          \
		sizeof(struct kprof_options), 0, 0, NULL, 0, NULL, NULL, NULL, 0, NULL             \
	}

/* Names and paths are as they were found, so they may hold any byte but NUL. */
struct kprof_frame {
	const char *name;
	const char *file; /* NULL if not known */
	uint32_t line;	  /* 0 if not known; in a caller, the line of the inlined call */

	const struct kprof_frame *caller; /* what this one is inlined into, or NULL */
};

struct kprof_symbol {
	uint64_t address;
	const char *name;   /* of the function that holds the code; NULL if there is none */
	uint64_t offset;    /* from the function's start */
	const char *module; /* a path, "kernel", a kernel module, "bpf" or "jit"; or NULL */

	/* With a name: the innermost inlined call. The last of its callers is the function itself.
	 */
	const struct kprof_frame *frame;

	/* Without a name: a word that never changes, such as "stripped", and two for people. */
	const char *cause;
	const char *reason;
	const char *fix; /* may be NULL */
};

struct kprof_symbolizer;

/* On failure `error`, unless it is NULL, gets one line that says what failed and what to do. */
int kprof_symbolizer_open(const struct kprof_options *options, struct kprof_symbolizer **symbolizer,
			  char *error, size_t error_size);

/* Accepts NULL. */
void kprof_symbolizer_close(struct kprof_symbolizer *symbolizer);

/*
 * `symbol` and all that it points to hold only during the call, which must not use the symbolizer.
 * A result other than 0 ends the batch, and is returned.
 */
typedef int kprof_symbol_fn(const struct kprof_symbol *symbol, void *context);

/* Calls `each` for every address, in order. For a return address, pass it less one. */
int kprof_symbolize(struct kprof_symbolizer *symbolizer, const uint64_t *addresses, size_t count,
		    kprof_symbol_fn *each, void *context);

/*
 * The lowest address of at least `from` at which a function of that name starts; -ENOENT if there
 * is none.
 */
int kprof_find_symbol(struct kprof_symbolizer *symbolizer, const char *name, uint64_t from,
		      uint64_t *address);

/* Such as "0.1.0". */
const char *kprof_version(void);

#ifdef __cplusplus
}
#endif

#endif
