#include "format/table.h"

#include "base/text/text.h"
#include "format/quantity.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"
#define GREEN "\033[32m"
#define BLUE "\033[34m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"

#define MIN_NAME_COLUMNS 16
#define MAX_MODULE_COLUMNS 24
#define MAX_PADDED_COLUMNS 60 /* without a limit, longer names push their module out of line */
#define GAP 2

struct table {
	const struct view *view;
	const struct write_options *options;
	FILE *out;
	size_t rows, name_columns, module_columns;
};

static struct table table_for(const struct view *view, const struct write_options *options,
			      size_t rows, FILE *out)
{
	return (struct table){
		.view = view,
		.options = options,
		.out = out,
		.rows = MIN(rows, options->rows ?: SIZE_MAX),
		.name_columns = strlen("FUNCTION"),
	};
}

static const char *style(const struct table *t, const char *escape)
{
	return t->options->colour ? escape : "";
}

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

static size_t columns_of(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += starts_character(*text);
	return columns;
}

/* Writes at most `limit` characters, and returns how many. */
static size_t put_cut(const char *text, size_t limit, FILE *out)
{
	size_t columns = columns_of(text), len = 0;

	if (columns <= limit) {
		fputs(text, out);
		return columns;
	}
	for (size_t kept = 0; kept < limit - 2 || !starts_character(text[len]); len++)
		kept += starts_character(text[len]);
	fprintf(out, "%.*s..", (int)len, text);
	return limit;
}

static void make_room(struct table *t, const struct view_frame *frame)
{
	size_t name = columns_of(frame->name) + strlen(view_suffix(t->view, frame));
	size_t module = *frame->module ? MAX(columns_of(frame->module), strlen("MODULE")) : 0;

	t->name_columns = MAX(t->name_columns, name);
	t->module_columns = MAX(t->module_columns, MIN(module, MAX_MODULE_COLUMNS));
}

/* Names get what the numbers leave, and modules go if that is too little. */
static void fit(struct table *t, size_t used)
{
	size_t columns = t->options->columns, left = columns > used ? columns - used : 0;

	if (!columns) {
		t->name_columns = MIN(t->name_columns, MAX_PADDED_COLUMNS);
		return;
	}
	if (left < MIN(t->name_columns, 2 * MIN_NAME_COLUMNS) + GAP + t->module_columns)
		t->module_columns = 0;
	if (t->module_columns)
		left -= GAP + t->module_columns;
	t->name_columns = MIN(t->name_columns, MAX(left, MIN_NAME_COLUMNS));
}

static void end_heading(const struct table *t)
{
	if (t->module_columns)
		fprintf(t->out, "%-*sMODULE", (int)t->name_columns + GAP, "FUNCTION");
	else
		fputs("FUNCTION", t->out);
	fprintf(t->out, "%s\n", style(t, PLAIN));
}

static void end_row(const struct table *t, const struct view_frame *frame)
{
	static const char *const colours[VIEW_THREAD + 1] = {
		[VIEW_KERNEL] = YELLOW, [VIEW_JIT] = GREEN, [VIEW_INTERP] = GREEN,
		[VIEW_INLINED] = CYAN,	[VIEW_MARK] = DIM,
	};
	const char *suffix = view_suffix(t->view, frame), *colour = colours[frame->kind];
	size_t limit = t->options->columns ? t->name_columns - strlen(suffix) : SIZE_MAX, used;

	fputs(style(t, colour ?: ""), t->out);
	used = put_cut(frame->name, limit, t->out) + strlen(suffix);
	fprintf(t->out, "%s%s", suffix, style(t, colour ? PLAIN : ""));
	if (t->module_columns && *frame->module) {
		fprintf(t->out, "%*s%s", (int)(MAX(t->name_columns, used) - used) + GAP, "",
			style(t, DIM));
		put_cut(frame->module, t->options->columns ? t->module_columns : SIZE_MAX, t->out);
		fputs(style(t, PLAIN), t->out);
	}
	fputc('\n', t->out);
}

static void end_table(const struct table *t, size_t rows)
{
	if (rows > t->rows)
		fprintf(t->out, "%s... and %zu more%s\n", style(t, DIM), rows - t->rows,
			style(t, PLAIN));
}

/* "412 samples (4.16 s of cpu)", or "29740000000 nanoseconds (29.74 s of cpu)". */
static int put_total(const char *title, const struct view *view, FILE *out)
{
	const struct profile *profile = view->profile;
	const char *type = profile_string(profile, view->source->type);
	const char *unit = profile_string(profile, view->source->unit);
	struct buf line auto_buf = { 0 };
	char text[QUANTITY_BYTES];

	buf_printf(&line, "%s %s %s", title,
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

static void put_value(const struct table *t, int64_t value, int columns)
{
	char text[QUANTITY_BYTES];

	fprintf(t->out, "%6.2f%%  %*s  ", 100.0 * (double)value / (double)t->view->total, columns,
		quantity_short(text, t->view, value));
}

static void put_functions(struct table *t, const struct functions *functions)
{
	const uint32_t *order = functions->hottest.items;
	char text[QUANTITY_BYTES];
	int columns = (int)strlen("TOTAL");

	for (size_t i = 0; i < t->rows; i++) {
		const struct function_stats *function = &functions->list.items[order[i]];
		int len = (int)strlen(quantity_short(text, t->view, function->total.value));

		columns = MAX(columns, len);
		make_room(t, function->frame);
	}
	fit(t, 2 * (strlen("100.00%") + GAP + (size_t)columns + GAP));
	fprintf(t->out, "%s  SELF%%  %*s   TOTAL%%  %*s  ", style(t, BOLD), columns, "SELF",
		columns, "TOTAL");
	end_heading(t);
	for (size_t i = 0; i < t->rows; i++) {
		const struct function_stats *function = &functions->list.items[order[i]];

		put_value(t, function->self.value, columns);
		put_value(t, function->total.value, columns);
		end_row(t, function->frame);
	}
	end_table(t, functions->hottest.len);
}

int table_write(const struct profile *profile, const struct write_options *options, FILE *out,
		struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct functions functions with_cleanup(functions_free) = { 0 };
	struct table t;
	int ret = view_new(profile, &options->view, &view, err);

	if (ret)
		return ret;
	if (functions_init(&functions, view) || put_total("Total:", view, out))
		return -ENOMEM;
	t = table_for(view, options, functions.hottest.len, out);
	if (t.rows)
		put_functions(&t, &functions);
	return 0;
}

#define DIFF_GROUPS "---------- SELF ----------  ---------- TOTAL ---------"
#define DIFF_HEADING " BEFORE    AFTER    CHANGE   BEFORE    AFTER    CHANGE  "

static void put_change(const struct table *t, const struct share_change *change)
{
	double points = 100 * (change->after - change->before);
	const char *colour = points > 0 ? RED : BLUE;
	char text[QUANTITY_BYTES];

	snprintf(text, sizeof(text), "%s%+.2f", change->is_noise ? "~" : "", points);
	fprintf(t->out, "%6.2f%%  %6.2f%%  %s%8s%s  ", 100 * change->before, 100 * change->after,
		style(t, change->is_noise ? DIM : colour), text, style(t, PLAIN));
}

int table_write_diff(const struct diff *diff, const struct write_options *options, FILE *out,
		     struct error *err UNUSED)
{
	struct table t = table_for(&diff->both, options, diff->functions.len, out);

	if (put_total("Before:", diff->before, out) || put_total("After: ", diff->after, out))
		return -ENOMEM;
	if (!t.rows)
		return 0;
	for (size_t i = 0; i < t.rows; i++)
		make_room(&t, diff->functions.items[i].frame);
	fit(&t, strlen(DIFF_HEADING));
	fprintf(out, "%s; ~ marks %s within sampling noise.\n",
		diff->basis == DIFF_BY_SHARE ? "Changes are in percentage points"
					     : "All shares are of the first total",
		diff->basis == DIFF_BY_SHARE ? "those" : "changes");
	fprintf(out, "%s%s\n%s", style(&t, BOLD), DIFF_GROUPS, DIFF_HEADING);
	end_heading(&t);
	for (size_t i = 0; i < t.rows; i++) {
		const struct diff_function *function = &diff->functions.items[i];

		put_change(&t, &function->self);
		put_change(&t, &function->total);
		end_row(&t, function->frame);
	}
	end_table(&t, diff->functions.len);
	return 0;
}
