/*
 * The ELF files of a kernel and its modules, for inlined calls, lines and code: --vmlinux, or what
 * is found by build ID or in the usual places. Offsets from _stext or a module's base are the same
 * in every boot, which is the correction for KASLR. One thread owns it.
 */
#pragma once

#include "symbols/elf/find/finder.h"
#include "symbols/kernel/table.h"

#define KERNEL_DEBUG_MAX_FILES 256

struct kernel_build {
	char name[KERNEL_MODULE_BYTES]; /* KERNEL_CORE_NAME or a module's */
	struct build_id build_id;
	const char *release; /* as `uname -r` prints it; may be empty */
};

/* From a name in brackets, as in a profile's mapping. */
struct kernel_build kernel_build_named(const char *bracketed, const char *release);

struct kernel_debug;

/* `sources` and `finder` must outlive it. It opens nothing yet. 0 or -ENOMEM. */
int kernel_debug_new(const struct symbol_sources *sources, struct finder *finder,
		     struct kernel_debug **debug);
void kernel_debug_free(struct kernel_debug *debug);

/*
 * Whether there is a file of that build. A kernel is hundreds of megabytes, so debuginfod is asked
 * only with `download`. The two calls below use what this finds without it, or has found before.
 */
bool kernel_debug_find(struct kernel_debug *debug, const struct kernel_build *build, bool download);

/*
 * What lies at an offset; `start` is an offset too. `name`, unless NULL, is the function's by
 * kallsyms, and is kept. The result holds until the next call.
 */
bool kernel_debug_lookup(struct kernel_debug *debug, const struct kernel_build *build,
			 uint64_t module_off, const char *name, struct symbol *symbol);

/* The core's code from an offset on, or a failed cursor. A module's file lacks its relocations. */
struct cursor kernel_debug_code(struct kernel_debug *debug, const struct kernel_build *build,
				uint64_t module_off, uint16_t *machine);
