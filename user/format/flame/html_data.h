/* The JSON from which the report page draws itself. page/data.js describes it. */
#pragma once

#include "format/format.h"

struct html_stacks {
	const struct view *view; /* root first; a diff's `both` */
	const struct diff *diff; /* or NULL */
};

/* What one of the profile's sources shows. */
struct html_type {
	struct html_stacks shown;
	struct html_stacks other; /* with --no-runtime the other way; no view if that is the same */
};

struct html_content {
	const struct html_type *types; /* the page opens on the first */
	size_t type_count;
	const struct write_options *options;
};

/* It is safe inside a script element. 0 or -ENOMEM. */
int html_data_write(const struct html_content *content, FILE *out);
