/*
 * What `kprof annotate` prints: a heading, the function's source lines with their samples, and a
 * listing for each copy of its code. Call them in that order.
 */
#pragma once

#include "cli/files/source_file.h"
#include "cli/terminal/console.h"
#include "resolve/listing.h"

struct annotation {
	const struct profile *profile;
	const char *function;
	struct heat heat; /* of the whole function */
	bool shows_all;	  /* also what lies far from any sample */
	struct console console;
	struct source_file source;
	struct buf row;
};

void annotation_print_heading(struct annotation *annotation);

/* The samples of each source line. Prints nothing for spots that have none. 0 or -ENOMEM. */
int annotation_print_lines(struct annotation *annotation, const hotspot_vec *spots);

/* `first` is the first spot in the listing. */
void annotation_print_listing(struct annotation *annotation, const struct listing *listing,
			      const struct hotspot *first);

void annotation_free(struct annotation *annotation);
