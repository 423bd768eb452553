/*
 * Where names may come from, as the user gave it on the command line or to libkprof. It is passed
 * down to whatever searches for a file. The strings are borrowed; any may be NULL.
 */
#pragma once

#include "base/macros.h"

struct symbol_sources {
	const char *symfs;	       /* a directory that stands in for the root */
	const char *const *debug_dirs; /* searched first */
	size_t debug_dir_count;
	const char *vmlinux,
		*kallsyms;	     /* a kernel's or module's ELF file; a saved /proc/kallsyms */
	const char *cache_dir;	     /* NULL for no cache; the command line supplies the default */
	const char *debuginfod_urls; /* $DEBUGINFOD_URLS, which the library reads itself; or NULL */
};
