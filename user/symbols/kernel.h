/* Names for the running kernel's code: the core, modules, BPF programs and trampolines. */
#pragma once

#include "base/cause.h"
#include "base/error.h"
#include "object/build_id.h"
#include "symbols/sources.h"

#define KERNEL_NAME_BYTES 512
#define KERNEL_MODULE_BYTES 64

struct kernel_symbol {
	char name[KERNEL_NAME_BYTES];
	uint64_t start;

	/* These are set whenever the address lies in a known module, even if it has no name. */
	char module[KERNEL_MODULE_BYTES]; /* "[kernel]", "[dummy]", "[bpf]"; else empty */
	struct build_id build_id;
	uint64_t module_off; /* from _stext or the module's base: it does not give KASLR away */
};

struct kernel_symbols;

/* Cheap: the table is loaded at the first lookup. */
int kernel_symbols_new(const struct symbol_sources *sources, struct kernel_symbols **symbols,
		       struct error *err);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The name that the address had at `time_ns` (monotonic), or why there is none. */
enum cause kernel_symbols_lookup(struct kernel_symbols *symbols, uint64_t runtime_addr,
				 uint64_t time_ns, struct kernel_symbol *symbol);

/* A PERF_RECORD_KSYMBOL. They come in time order with the lookups. */
void kernel_symbols_note(struct kernel_symbols *symbols, uint64_t runtime_addr, uint32_t size,
			 const char *name, bool removed);

/* A module was loaded or is being unloaded. These too come in time order with the lookups. */
void kernel_symbols_modules_changed(struct kernel_symbols *symbols);

/* Checks for staleness when that is due. Call it about once a second. */
void kernel_symbols_tend(struct kernel_symbols *symbols);

/* Changes whenever an earlier answer may no longer hold. */
uint64_t kernel_symbols_generation(const struct kernel_symbols *symbols);
