/*
 * Finds the files of a build: in the cache, --debug-dir, --symfs, the target's root, the system's
 * debug directory, perf's ~/.debug and on debuginfod. docs/symbols.md has the order. A file of
 * another build is never used. One thread owns a finder.
 */
#pragma once

#include "base/error.h"
#include "object/object.h"
#include "symbols/elf/symbols.h"
#include "symbols/sources.h"

/* What is known of a build. */
struct wanted_build {
	struct build_id build_id;
	const char *path;  /* where its process saw it; may be NULL */
	struct root *root; /* where `path` starts; NULL for kprof's own root */
	bool needs_code;   /* look for the binary on debuginfod too */
	bool no_download;  /* leave debuginfod out */
};

struct finder;

/* `sources`' strings must outlive it. It opens nothing yet. 0 or -ENOMEM. */
int finder_new(const struct symbol_sources *sources, struct finder **finder);
void finder_free(struct finder *finder);
DEFINE_CLEANUP(struct finder *, finder_free);

/*
 * Adds the parts that are missing and can be found. Without a binary that takes a build ID. 0 if
 * there is then a binary or a debug file, else -ENOENT; or -ENOMEM.
 */
int finder_complete(struct finder *finder, const struct wanted_build *wanted,
		    struct elf_parts *parts);

/* A symbolizer for an open object, with all that can be found for it; or why there is none. */
enum cause finder_open_object(struct finder *finder, struct object *object,
			      struct elf_symbols **symbols);

/* The same for a build that a recording names. CAUSE_FILE_GONE if nothing of it is found. */
enum cause finder_open_build(struct finder *finder, const struct wanted_build *wanted,
			     struct elf_symbols **symbols);

/* The same for a file that the user named, such as a vmlinux. */
int finder_open_path(struct finder *finder, const char *path, struct elf_symbols **symbols,
		     struct error *err);
