/*
 * The source lines in a report's JSON: each view's line paths, and one table of the lines and files
 * that they name. page/model/lines.js describes both.
 */
#pragma once

#include "base/text/json.h"
#include "format/format.h"
#include "profile/view/line_paths.h"

/* Writes nothing if there are no paths. */
void html_lines_add_paths(struct json_writer *json, const struct view *view,
			  const struct line_paths *paths);

/*
 * `table` is the one that line_paths_init() filled. With a reader, the text of those lines and of
 * their neighbours is written too. 0 or -ENOMEM.
 */
int html_lines_add_table(struct json_writer *json, const struct profile *profile,
			 const struct strtab *table, const struct source_reader *reader);
