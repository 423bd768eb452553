/*
 * The parts of a function's name, in any language, and names made to fit a column.
 *
 *	com.shop.Cart.total (Cart.java)      std::vector<int>::push_back      net/http.(*conn).serve
 *	         ^    ^    ^                      ^            ^        ^              ^       ^ ^
 *
 * The marks are the class, the function and the function's end. What a compiler appends, as in
 * "parse.cold" or "run::{{closure}}", belongs to the function. A prefix such as Ruby's "block in "
 * tells a part of a function from the function itself.
 */
#pragma once

#include "base/container/buf.h"

/* Offsets in the name. */
struct name_parts {
	size_t prefix_end, class_start, function_start, function_end;
};

struct name_parts name_split(const char *name);

/* How wide a terminal shows the text. */
size_t name_columns(const char *text);

/* The columns that name_add_fitted() needs to keep the function whole. */
size_t name_least_columns(const char *name);

/*
 * Adds the name in at most `columns` columns, which is 2 or more. ".." stands for what had to go:
 * first the package, then what brackets hold, the file, the class, the prefix, and only then the
 * function's end.
 */
void name_add_fitted(struct buf *to, const char *name, size_t columns);

/* The same for any other text, which loses its end. */
void name_add_cut(struct buf *to, const char *text, size_t columns);

/* Adds a source file's name without its folders, also within a label: "(eval at cart.rb:2)". */
void name_add_file(struct buf *to, const char *path);
