/*
 * Names for the running kernel's code: the core, modules, BPF programs and trampolines.
 *
 * The core and modules come from a table made of /proc/kallsyms (kernel/table.h), which is slow to
 * read and so is cached until the next boot. All but the core can be unloaded, and their addresses
 * reused. A recorder therefore reports each load and unload through kernel_symbols_note*(), in time
 * order with its lookups, and calls kernel_symbols_tend() to catch what those events miss. Other
 * callers look up at KERNEL_TIME_NOW.
 *
 * Any thread may call anything, and lookups go on while another thread reloads.
 */
#pragma once

#include <linux/types.h>

#include "base/cause.h"
#include "base/clock.h"
#include "base/error.h"
#include "symbols/kernel/table.h"
#include "symbols/sources.h"

/* The time for a caller that reports no events: the kernel is then asked what it has loaded. */
#define KERNEL_TIME_NOW UINT64_MAX

struct kernel_symbol {
	char name[KERNEL_NAME_BYTES]; /* empty if there is none */
	uint64_t start;
	uint32_t size_bytes;
	enum cause cause;

	/* These are set whenever the address lies in a known module, even if it has no name. */
	char module[KERNEL_MODULE_BYTES + 2]; /* "[kernel]", "[dummy]", "[bpf]"; else empty */
	struct build_id build_id;
	/* From _stext, the module's base or the BPF function's start, so it hides KASLR. */
	uint64_t module_off;
};

struct kernel_symbols;

/*
 * Cheap: the table is loaded at the first lookup. But `sources->kallsyms` is read at once, and a
 * `sources->vmlinux` of another build is refused.
 */
int kernel_symbols_new(const struct symbol_sources *sources, struct kernel_symbols **symbols,
		       struct error *err);

/*
 * The same for the kernel that ROOT/proc and ROOT/sys describe, whose samples are timed by `clock`.
 * Only "/" has BPF programs.
 */
int kernel_symbols_new_at(const char *root, const struct clock *clock,
			  const struct symbol_sources *sources, struct kernel_symbols **symbols,
			  struct error *err);
void kernel_symbols_free(struct kernel_symbols *symbols);
DEFINE_CLEANUP(struct kernel_symbols *, kernel_symbols_free);

/* Loads the table now, or says why it cannot. */
int kernel_symbols_load(struct kernel_symbols *symbols, struct error *err);

/* The name that the address had at `time_ns` (monotonic), or why there is none. */
enum cause kernel_symbols_lookup(struct kernel_symbols *symbols, uint64_t runtime_addr,
				 uint64_t time_ns, struct kernel_symbol *symbol);
void kernel_symbols_lookup_batch(struct kernel_symbols *symbols, const uint64_t *runtime_addrs,
				 size_t count, uint64_t time_ns, struct kernel_symbol *results);

/* The lowest address of at least `from` that now has this name or alias. False if there is none. */
bool kernel_symbols_find_name(struct kernel_symbols *symbols, const char *name, uint64_t from,
			      uint64_t *runtime_addr);

/*
 * How many frames at the leaf of a waiting thread's stack belong to the scheduler, or to the
 * tracepoint that took the stack. The kernel leaves the same ones out of /proc/PID/wchan, and of
 * any stack that is taken from outside its thread.
 */
size_t kernel_symbols_count_scheduler_frames(struct kernel_symbols *symbols, const __u64 *frames,
					     size_t count);

/* The core's. It is missing for a saved kallsyms. */
const struct build_id *kernel_symbols_build_id(const struct kernel_symbols *symbols);

/* A table of the core or the loaded module that has this build ID. -ENOENT if none has. */
int kernel_symbols_copy_build(struct kernel_symbols *symbols, const struct build_id *id,
			      struct ksym_table **table);

/* A PERF_RECORD_KSYMBOL. They come in time order with the lookups. */
void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t runtime_addr, uint32_t size,
			 const char *name, bool removed);

/* A module was loaded or is being unloaded. These too come in time order with the lookups. */
void kernel_symbols_note_module(struct kernel_symbols *symbols, const char *name, bool removed);

/* Checks for staleness when that is due. Call it about once a second. */
void kernel_symbols_tend(struct kernel_symbols *symbols);

/* Checks for staleness at once, as is needed after events were lost. */
void kernel_symbols_recheck(struct kernel_symbols *symbols);

/* Changes whenever an earlier answer may no longer hold. */
uint64_t kernel_symbols_generation(const struct kernel_symbols *symbols);
