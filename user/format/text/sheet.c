#include "format/text/sheet.h"

#include "base/text/text.h"
#include "format/quantity.h"
#include "profile/frames/names.h"

#define RED "\033[31m"
#define YELLOW "\033[33m"
#define GREEN "\033[32m"
#define BLUE "\033[34m"
#define CYAN "\033[36m"

#define SHARE_COLUMNS 7
#define CHANGE_HEADING " BEFORE    AFTER    CHANGE"
#define MIN_NAME_COLUMNS 16
#define MAX_MODULE_COLUMNS 24
#define MAX_PADDED_COLUMNS 60 /* without a limit, longer names push their module out of line */

int sheet_open(struct sheet *sheet, const struct profile *profile, const struct view_options *view,
	       const struct diff *diff, struct error *err)
{
	int ret = diff ? 0 : view_new(profile, view, &sheet->own_view, err);

	if (ret)
		return ret;
	sheet->diff = diff;
	sheet->view = diff ? &diff->both : sheet->own_view;
	sheet->total = sheet->view->total;
	ret = functions_init(&sheet->functions, sheet->view);
	sheet->functions.before = diff ? diff->before_sums.items : NULL;
	return ret;
}

void sheet_close(struct sheet *sheet)
{
	functions_free(&sheet->functions);
	view_freep(&sheet->own_view);
	buf_free(&sheet->name);
}

int sheet_status(const struct sheet *sheet)
{
	return buf_status(&sheet->name);
}

const char *sheet_style(const struct sheet *sheet, const char *escape)
{
	return sheet->options->colour ? escape : "";
}

double sheet_percent(const struct sheet *sheet, int64_t value)
{
	return 100.0 * (double)value / (double)MAX(sheet->total, 1);
}

/* "412 samples (4.16 s of cpu)", or "29740000000 nanoseconds (29.74 s of cpu)". */
static int put_total(const char *title, const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	const char *type = profile_string(profile, view->source->type);
	const char *unit = profile_string(profile, view->source->unit);
	static const char *const hedges[] = {
		[TOTAL_MEASURED] = "",
		[TOTAL_ESTIMATED] = "about ",
		[TOTAL_UNKNOWN] = "unknown, so go by the shares. They are of a rough ",
	};
	struct buf line auto_buf = { 0 };
	char text[QUANTITY_BYTES];

	buf_printf(&line, "%s %s%s %s", title, hedges[health_total_kind(&profile->health, type)],
		   quantity_exact(text, view->total, profile->meta.decimals), view->unit);
	if (profile_has_weights(profile) &&
	    strcmp(type, profile_shown_unit(profile, view->source)) != 0) {
		if (quantity_scaled(text, unit, view->total_weight, view->total_weight))
			buf_printf(&line, " (%s of %s)", text, type);
		else
			buf_printf(&line, " of %s", type);
	}
	if (buf_status(&line))
		return -ENOMEM;
	text_clean_in_place(line.data);
	fprintf(out, "%s\n", line.data);
	return 0;
}

int sheet_put_totals(const struct sheet *sheet)
{
	const struct diff *diff = sheet->diff;

	if (!diff)
		return put_total("Total:", sheet->view, sheet->out);
	if (put_total("Before:", diff->before, sheet->out) ||
	    put_total("After: ", diff->after, sheet->out))
		return -ENOMEM;
	if (diff->functions.len)
		fprintf(sheet->out, "%s; ~ marks %s within sampling noise.\n",
			diff->basis == DIFF_BY_SHARE ? "Changes are in percentage points"
						     : "All shares are of the first total",
			diff->basis == DIFF_BY_SHARE ? "those" : "changes");
	return 0;
}

size_t sheet_name_columns(const struct sheet *sheet, const struct view_frame *frame)
{
	return name_columns(frame->name) + strlen(view_suffix(sheet->view, frame));
}

void sheet_start(struct sheet *sheet)
{
	sheet->amount_columns = strlen("TOTAL");
	sheet->name_columns = strlen("FUNCTION");
	sheet->module_columns = 0;
}

void sheet_make_room(struct sheet *sheet, size_t indent, const struct view_frame *frame,
		     int64_t value)
{
	size_t module = *frame->module ? MAX(name_columns(frame->module), strlen("MODULE")) : 0;
	char text[QUANTITY_BYTES];
	size_t amount = strlen(quantity_short(text, sheet->view, value));

	sheet->amount_columns = MAX(sheet->amount_columns, amount);
	sheet->name_columns = MAX(sheet->name_columns, indent + sheet_name_columns(sheet, frame));
	sheet->module_columns = MAX(sheet->module_columns, MIN(module, MAX_MODULE_COLUMNS));
}

/* Names get what the numbers leave, and modules go if that is too little. */
static void fit(struct sheet *sheet, size_t used)
{
	size_t columns = sheet->options->columns, left = columns > used ? columns - used : 0;

	if (!columns) {
		sheet->name_columns = MIN(sheet->name_columns, MAX_PADDED_COLUMNS);
		return;
	}
	if (left <
	    MIN(sheet->name_columns, 2 * MIN_NAME_COLUMNS) + SHEET_GAP + sheet->module_columns)
		sheet->module_columns = 0;
	if (sheet->module_columns)
		left -= SHEET_GAP + sheet->module_columns;
	sheet->name_columns = MIN(sheet->name_columns, MAX(left, MIN_NAME_COLUMNS));
}

/* "---------- SELF ----------" over each cell of a comparison. */
static void put_groups(const struct sheet *sheet, const char *const *cells)
{
	static const char dashes[] = "----------";

	for (const char *const *cell = cells; *cell; cell++) {
		int rest = (int)(strlen(CHANGE_HEADING) - strlen(dashes) - strlen(*cell)) - 2;

		fprintf(sheet->out, "%s %s %.*s%s", dashes, *cell, rest, dashes,
			cell[1] ? "  " : "\n");
	}
}

void sheet_put_heading(struct sheet *sheet, const char *const *cells, const char *subject)
{
	FILE *out = sheet->out;
	size_t used = 0;

	fputs(sheet_style(sheet, SHEET_BOLD), out);
	if (sheet->diff)
		put_groups(sheet, cells);
	for (; *cells; cells++) {
		if (sheet->diff)
			fprintf(out, "%s  ", CHANGE_HEADING);
		else
			fprintf(out, "%*s%%  %*s  ", SHARE_COLUMNS - 1, *cells,
				(int)sheet->amount_columns, *cells);
		used += SHEET_GAP + (sheet->diff
					     ? strlen(CHANGE_HEADING)
					     : SHARE_COLUMNS + SHEET_GAP + sheet->amount_columns);
	}
	fit(sheet, used);
	if (sheet->module_columns)
		fprintf(out, "%-*sMODULE", (int)sheet->name_columns + SHEET_GAP, subject);
	else
		fputs(subject, out);
	fprintf(out, "%s\n", sheet_style(sheet, SHEET_PLAIN));
}

void sheet_put_value(const struct sheet *sheet, int64_t value)
{
	char text[QUANTITY_BYTES];

	fprintf(sheet->out, "%6.2f%%  %*s  ", sheet_percent(sheet, value),
		(int)sheet->amount_columns, quantity_short(text, sheet->view, value));
}

void sheet_put_change(const struct sheet *sheet, const struct share_change *change)
{
	double points = 100 * (change->after - change->before);
	const char *colour = points > 0 ? RED : BLUE;
	char text[QUANTITY_BYTES];

	snprintf(text, sizeof(text), "%s%+.2f", change->is_noise ? "~" : "", points);
	fprintf(sheet->out, "%6.2f%%  %6.2f%%  %s%8s%s  ", 100 * change->before,
		100 * change->after, sheet_style(sheet, change->is_noise ? SHEET_DIM : colour),
		text, sheet_style(sheet, SHEET_PLAIN));
}

void sheet_put_sums(const struct sheet *sheet, struct stack_pair sums)
{
	struct share_change change;

	if (!sheet->diff) {
		sheet_put_value(sheet, sums.now.value);
		return;
	}
	change = diff_change(sheet->diff, sums.before, sums.now);
	sheet_put_change(sheet, &change);
}

size_t sheet_put_name(struct sheet *sheet, const struct view_frame *frame, size_t limit)
{
	static const char *const colours[VIEW_THREAD + 1] = {
		[VIEW_KERNEL] = YELLOW, [VIEW_JIT] = GREEN,	 [VIEW_INTERP] = GREEN,
		[VIEW_INLINED] = CYAN,	[VIEW_MARK] = SHEET_DIM,
	};
	const char *suffix = view_suffix(sheet->view, frame), *colour = colours[frame->kind];

	buf_truncate(&sheet->name, 0);
	name_add_fitted(&sheet->name, frame->name,
			MAX(limit, strlen(suffix) + SHEET_GAP) - strlen(suffix));
	buf_puts(&sheet->name, suffix);
	fprintf(sheet->out, "%s%s%s", sheet_style(sheet, colour ?: ""), buf_str(&sheet->name),
		sheet_style(sheet, colour ? SHEET_PLAIN : ""));
	return name_columns(buf_str(&sheet->name));
}

void sheet_end_row(struct sheet *sheet, const char *indent, const struct view_frame *frame)
{
	const bool is_limited = sheet->options->columns;
	const size_t least = strlen(indent) + name_least_columns(frame->name) +
			     strlen(view_suffix(sheet->view, frame));
	const size_t whole = strlen(indent) + sheet_name_columns(sheet, frame);
	/* A function's own name matters more than its module. */
	const bool has_module = sheet->module_columns && *frame->module &&
				(!is_limited || MIN(least, whole) <= sheet->name_columns);
	size_t room = sheet->name_columns, used = strlen(indent);

	if (sheet->module_columns && !has_module)
		room += SHEET_GAP + sheet->module_columns;
	fprintf(sheet->out, "%s%s%s", sheet_style(sheet, used ? SHEET_DIM : ""), indent,
		sheet_style(sheet, used ? SHEET_PLAIN : ""));
	used += sheet_put_name(sheet, frame, is_limited ? room - MIN(room, used) : SIZE_MAX);
	if (has_module) {
		buf_truncate(&sheet->name, 0);
		name_add_cut(&sheet->name, frame->module,
			     is_limited ? sheet->module_columns : SIZE_MAX);
		fprintf(sheet->out, "%*s%s%s%s", (int)(MAX(room, used) - used) + SHEET_GAP, "",
			sheet_style(sheet, SHEET_DIM), buf_str(&sheet->name),
			sheet_style(sheet, SHEET_PLAIN));
	}
	fputc('\n', sheet->out);
}

void sheet_put_more(const struct sheet *sheet, size_t shown, size_t rows)
{
	if (rows > shown)
		fprintf(sheet->out, "%s... and %zu more%s\n", sheet_style(sheet, SHEET_DIM),
			rows - shown, sheet_style(sheet, SHEET_PLAIN));
}
