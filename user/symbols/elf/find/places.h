/*
 * The paths on this machine where the files of a build may lie. A search opens each that exists, in
 * the order of docs/symbols.md, and shows it to a visitor. Judging whether it is the right file is
 * left to the visitor, which is the finder's.
 */
#pragma once

#include "object/archive.h"
#include "object/build_id.h"
#include "object/root.h"
#include "symbols/sources.h"

struct place_query {
	const struct build_id *build_id; /* its size may be 0 */
	const char *path;		 /* of the binary, within `root`; may be NULL */
	const char *link;		 /* from the binary's directory to the file; may be NULL */
	const struct root *root;	 /* NULL for kprof's own */
};

/*
 * Sees a regular file, or a member of it. `fd` stays the caller's. Returns 0 to end the search,
 * -ENOENT to go on.
 */
typedef int place_visit_fn(int fd, const struct archive_member *member, const char *path,
			   void *ctx);

/* 0, -ENOENT, or another -errno that `visit` gave. */
int places_search(const struct symbol_sources *sources, const struct place_query *query,
		  place_visit_fn *visit, void *ctx);
