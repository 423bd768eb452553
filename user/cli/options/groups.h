/* Groups of options that several commands share. Each fills the struct named beside it. */
#pragma once

#include "cli/options/target_args.h"
#include "profile/view/view.h"
#include "symbols/sources.h"

extern const struct option_group view_group;   /* struct view_options */
extern const struct option_group symbol_group; /* struct symbol_args */

struct symbol_args {
	const char *symfs, *vmlinux, *kallsyms, *cache_dir;
	text_vec debug_dirs;
	bool no_cache;
};

/* Refuses options that contradict each other, with STATUS_USAGE. */
int view_args_check(const struct view_options *view, struct error *err);

/* Warns if --focus and --ignore would drop every stack of the profile. */
int view_args_warn_if_empty(const struct view_options *options, const struct profile *profile,
			    struct error *err);

/*
 * Checks that what was named exists, and adds the default cache and DEBUGINFOD_URLS. `sources`
 * holds as long as `call`.
 */
int symbol_args_get(struct invocation *call, const struct symbol_args *args,
		    struct symbol_sources *sources, struct error *err);
