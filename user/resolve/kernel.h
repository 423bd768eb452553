/*
 * The kernel's side of a profile, live or saved: missing names, inlined calls, lines and code.
 *
 * For the kernel and for each module it takes the first of these that has the profile's build ID:
 * a vmlinux or module file, the running kernel, the copy in the cache. One thread owns it.
 */
#pragma once

#include "base/container/buf.h"
#include "profile/profile.h"
#include "symbols/elf/find/finder.h"

struct kernel_resolver;

/* `finder` and the strings of `sources` must outlive it. It opens nothing yet. 0 or -ENOMEM. */
int kernel_resolver_new(const struct symbol_sources *sources, struct finder *finder,
			struct kernel_resolver **resolver);
void kernel_resolver_free(struct kernel_resolver *resolver);
DEFINE_CLEANUP(struct kernel_resolver *, kernel_resolver_free);

/*
 * Names the kernel locations that have no name, and with `dwarf` adds inlined calls and lines. A
 * --vmlinux or --kallsyms of another build is an error.
 */
int kernel_resolver_run(struct kernel_resolver *resolver, struct profile *profile, bool dwarf,
			struct error *err);

/*
 * What lies at an offset, such as a location's, in one of the profile's kernel mappings. `start` is
 * an offset too. It holds until the next call. False if there is no name.
 */
bool kernel_resolver_describe(struct kernel_resolver *resolver, const struct profile *profile,
			      uint32_t mapping, uint64_t module_off, struct symbol *symbol);

struct kernel_function {
	uint64_t module_off; /* of its first byte */
	struct buf code;     /* the caller frees it */
	uint16_t machine;    /* EM_X86_64, EM_AARCH64 */
	const char *origin;  /* "vmlinux", "/proc/kcore" or "the cache" */
};

/* The code of the function that holds the offset. The error says how to supply it. */
int kernel_resolver_read_function(struct kernel_resolver *resolver, const struct profile *profile,
				  uint32_t mapping, uint64_t module_off,
				  struct kernel_function *function, struct error *err);
