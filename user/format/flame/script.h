/*
 * The JavaScript modules of page/, joined into one plain script: a page that is one file has
 * nowhere to import from, and browsers do not all run modules within an SVG.
 */
#pragma once

#include <stdio.h>

/*
 * Each module comes after those that it imports. They share one scope, so their top-level names
 * must differ. `import` and `export` must start a line.
 */
void script_write(const char *const *modules, size_t count, FILE *out);

/* Writes a page's template up to a marker that it holds, and returns what follows that. */
const char *script_put_until(const char *text, const char *marker, FILE *out);

/* The same up to its styles, with those and its content security policy filled in. */
const char *script_put_head(const char *text, const char *policy, const char *const *styles,
			    size_t style_count, FILE *out);
