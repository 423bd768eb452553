/*
 * A sheet is text in columns, for a person: what the table, the tree and the list of calls share.
 * It shows one profile or a comparison of two, and its cells of numbers differ accordingly.
 *
 * After sheet_open() has written the totals, each list calls sheet_start(), sheet_make_room() for
 * each row that it will show, and sheet_put_heading(). A row is cells and then sheet_end_row().
 */
#pragma once

#include "base/container/buf.h"
#include "format/format.h"

#define SHEET_GAP 2

#define SHEET_BOLD "\033[1m"
#define SHEET_DIM "\033[2m"
#define SHEET_PLAIN "\033[0m"

struct sheet {
	const struct write_options *options;
	FILE *out;
	const struct diff *diff; /* or NULL */
	const struct view *view; /* a comparison's `both` */
	struct functions functions;
	int64_t total; /* what shares are of */

	/* Private. */
	struct view *own_view;
	size_t amount_columns, name_columns, module_columns;
	struct buf name;
};

/* Gives the view of `profile` under `view`, or else `diff`'s. Call sheet_close() either way. */
int sheet_open(struct sheet *sheet, const struct profile *profile, const struct view_options *view,
	       const struct diff *diff, struct error *err);
void sheet_close(struct sheet *sheet);

/* 0, or -ENOMEM if a name could not be written. */
int sheet_status(const struct sheet *sheet);

/* The lines that give the totals, and tell how to read a comparison. */
int sheet_put_totals(const struct sheet *sheet);

/* The escape if there is colour, and else "". */
const char *sheet_style(const struct sheet *sheet, const char *escape);

double sheet_percent(const struct sheet *sheet, int64_t value);

void sheet_start(struct sheet *sheet);
void sheet_make_room(struct sheet *sheet, size_t indent, const struct view_frame *frame,
		     int64_t value);

/* `cells` ends with NULL, and each is as in "SELF". `subject` stands over the names. */
void sheet_put_heading(struct sheet *sheet, const char *const *cells, const char *subject);

/* A cell: a share and an amount, or two shares and their difference. */
void sheet_put_value(const struct sheet *sheet, int64_t value);
void sheet_put_change(const struct sheet *sheet, const struct share_change *change);
void sheet_put_sums(const struct sheet *sheet, struct stack_pair sums);

void sheet_end_row(struct sheet *sheet, const char *indent, const struct view_frame *frame);

/* Writes a frame's name and suffix in at most `limit` columns, and returns how many it took. */
size_t sheet_put_name(struct sheet *sheet, const struct view_frame *frame, size_t limit);
size_t sheet_name_columns(const struct sheet *sheet, const struct view_frame *frame);

/* "... and 12 more", if some of `rows` were not shown. */
void sheet_put_more(const struct sheet *sheet, size_t shown, size_t rows);
