/* Where names may come from, as the user gave it. The strings are borrowed; any may be NULL. */
#pragma once

#include "base/macros.h"

struct symbol_sources {
	const char *symfs;
	const char *const *debug_dirs;
	size_t debug_dir_count;
	const char *vmlinux, *kallsyms;
	const char *cache_dir;	     /* NULL for no cache; the command line supplies the default */
	const char *debuginfod_urls; /* $DEBUGINFOD_URLS, which the library reads itself; or NULL */
};
