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

/* Writes a page, page/page.html, up to the end of `body`. `policy` is for content security. */
void script_open_page(const char *policy, const char *const *styles, size_t style_count,
		      const char *body, FILE *out);

/* Writes the page's script, and the rest of it. */
void script_close_page(const char *const *modules, size_t count, FILE *out);
