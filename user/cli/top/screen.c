#include "cli/top/screen.h"

#include <limits.h>
#include <stdarg.h>

#include "base/text/text.h"
#include "cli/terminal/console.h"
#include "cli/terminal/figure.h"
#include "format/format.h"
#include "format/quantity.h"
#include "profile/frames/names.h"

#define ROWS_ABOVE 3 /* the title, the subject and the columns' names */
#define ROWS_BELOW 1
#define GAP 2
#define SHARE_COLUMNS 7
#define MODULE_COLUMNS_MAX 20
#define NAME_COLUMNS_MIN 28
#define NAME_COLUMNS_MAX 90

struct picture {
	struct top_screen *top;
	const struct view *view;
	int rows, columns;
	int amount_columns, module_columns;
};

bool top_screen_is_possible(void)
{
	return console_of(STDOUT_FILENO).can_redraw && isatty(STDIN_FILENO);
}

int top_screen_print(const struct top_screen *top, const struct profile *profile, unsigned int rows,
		     struct error *err)
{
	const struct console console = console_of(STDOUT_FILENO);
	const struct write_options options = { .view = top->view,
					       .colour = console.colour,
					       .columns = console.columns,
					       .rows = rows };

	return format_by_name("table")->write(profile, &options, stdout, err);
}

void top_screen_free(struct top_screen *top)
{
	screen_free(top->screen);
	top_list_free(&top->list);
}

static void type_filter(struct top_screen *top, int key)
{
	char *filter = top->list.filter;
	size_t len = strlen(filter);

	if (key == SCREEN_KEY_ESCAPE) {
		len = 0;
	} else if (key == SCREEN_KEY_ERASE) {
		while (len && (filter[--len] & 0xc0) == 0x80)
			continue;
	} else if (key >= ' ' && key <= UINT8_MAX && len + 1 < sizeof(top->list.filter)) {
		filter[len++] = (char)key;
	}
	filter[len] = '\0';
	top->is_typing = key != SCREEN_KEY_ESCAPE && key != SCREEN_KEY_ENTER;
}

static long rows_to_move(const struct top_screen *top, int key)
{
	const long moves[][3] = {
		{ SCREEN_KEY_UP, 'k', -1 },
		{ SCREEN_KEY_DOWN, 'j', 1 },
		{ SCREEN_KEY_PAGE_UP, 'K', -top->page_rows },
		{ SCREEN_KEY_PAGE_DOWN, 'J', top->page_rows },
		{ SCREEN_KEY_HOME, 'g', -INT_MAX },
		{ SCREEN_KEY_END, 'G', INT_MAX },
	};

	for (size_t i = 0; i < ARRAY_SIZE(moves); i++)
		if (key == moves[i][0] || key == moves[i][1])
			return moves[i][2];
	return 0;
}

static int act(struct top_screen *top, int key, const struct profile *profile)
{
	struct top_list *list = &top->list;

	if (top->is_saved && (key == 'w' || key == 'z' || key == 'p' || key == ' '))
		return TOP_NOTHING;
	switch (key) {
	case 'q':
		return TOP_QUIT;
	case 'r':
		top->view.no_runtime = !top->view.no_runtime;
		return TOP_RETAKE;
	case 't':
		top->view.source = (top->view.source + 1) % profile_source_count(profile);
		return TOP_RETAKE;
	case 'w':
		return TOP_SAVE;
	case 'z':
		return TOP_FORGET;
	case 's':
		list->by_total = !list->by_total;
		list->selected_key = 0;
		return TOP_NOTHING;
	case 'p':
	case ' ':
		top->is_paused = !top->is_paused;
		return TOP_NOTHING;
	case '/':
		top->is_typing = true;
		list->opened.len = 0;
		list->filter[0] = '\0';
		return TOP_NOTHING;
	case SCREEN_KEY_ENTER:
	case SCREEN_KEY_RIGHT:
		return top_list_open(list);
	case SCREEN_KEY_ESCAPE:
	case SCREEN_KEY_ERASE:
	case SCREEN_KEY_LEFT:
		if (!list->opened.len)
			list->filter[0] = '\0';
		top_list_back(list);
		return TOP_NOTHING;
	default:
		return rows_to_move(top, key) ? top_list_move(list, rows_to_move(top, key)) : 0;
	}
}

int top_screen_press(struct top_screen *top, int key, struct top_snapshot *snapshot)
{
	int ret = TOP_NOTHING;

	if (key == SCREEN_KEY_OTHER)
		return TOP_NOTHING;
	top->message[0] = '\0';
	if (top->is_typing)
		type_filter(top, key);
	else
		ret = act(top, key, snapshot->profile);
	return top_list_build(&top->list, &snapshot->functions) ? -ENOMEM : ret;
}

static PRINTF_LIKE(4) void put_line(const struct picture *picture, int row, enum screen_style style,
				    const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	screen_put(picture->top->screen, row, 0, picture->columns, style, text);
}

/*
 * Two numbers, a name, a module and the name's suffix. A narrow screen loses the module, and then
 * the second number.
 */
static void put_columns(const struct picture *picture, int row, const char *const text[5],
			const enum screen_style styles[3])
{
	struct screen *screen = picture->top->screen;
	int number = SHARE_COLUMNS + picture->amount_columns + 2 * GAP;
	bool both = text[1] && picture->columns >= 2 * number + NAME_COLUMNS_MIN;
	int name_at = (both ? 2 : 1) * number, width = picture->columns - name_at;
	bool has_module = width >= NAME_COLUMNS_MIN + GAP + picture->module_columns;
	const int narrower = MIN(width - GAP - picture->module_columns, NAME_COLUMNS_MAX);
	const int suffix = (int)strlen(text[4]);
	struct buf name auto_buf = { 0 };

	/* A function's own name matters more than its module. */
	has_module =
		has_module && *text[3] && (int)name_least_columns(text[2]) + suffix <= narrower;
	if (has_module)
		width = narrower;
	name_add_fitted(&name, text[2], (size_t)MAX(width - suffix, GAP));
	buf_puts(&name, text[4]);
	screen_put(screen, row, 0, picture->columns, styles[0],
		   text[!both && text[1] && picture->top->list.by_total]);
	if (both)
		screen_put(screen, row, number, number, styles[0], text[1]);
	screen_put(screen, row, name_at, width, styles[1], buf_str(&name));
	if (has_module)
		screen_put(screen, row, name_at + width + GAP, INT_MAX, styles[2], text[3]);
}

static const char *pair_text(char text[64], const struct picture *picture, const char *share,
			     const char *amount)
{
	snprintf(text, 64, "%*s  %*s", SHARE_COLUMNS, share, picture->amount_columns, amount);
	return text;
}

static const char *share_text(char text[64], const struct picture *picture, int64_t value,
			      int64_t whole)
{
	char share[16], amount[QUANTITY_BYTES];

	snprintf(share, sizeof(share), "%.2f%%", 100.0 * (double)value / (double)MAX(whole, 1));
	return pair_text(text, picture, share, quantity_short(amount, picture->view, value));
}

static void put_function(const struct picture *picture, int row, const struct top_row *entry,
			 bool is_selected)
{
	static const enum screen_style colours[VIEW_THREAD + 1] = {
		[VIEW_KERNEL] = SCREEN_YELLOW, [VIEW_JIT] = SCREEN_GREEN,
		[VIEW_INTERP] = SCREEN_GREEN,  [VIEW_INLINED] = SCREEN_CYAN,
		[VIEW_MARK] = SCREEN_DIM,
	};
	const struct function_stats *function = entry->function;
	const struct function_stats *subject = picture->top->list.subject;
	const struct view *view = picture->view;
	enum screen_style styles[] = { SCREEN_PLAIN, colours[function->frame->kind], SCREEN_DIM };
	char first[64], second[64];
	const char *text[] = { first, NULL, function->frame->name, function->frame->module,
			       view_suffix(view, function->frame) };

	if (subject) {
		share_text(first, picture, entry->call_value, subject->total.value);
	} else {
		share_text(first, picture, function->self.value, view->total);
		text[1] = share_text(second, picture, function->total.value, view->total);
	}
	if (is_selected)
		styles[0] = styles[1] = styles[2] = SCREEN_REVERSE;
	put_columns(picture, row, text, styles);
}

static void put_rows(const struct picture *picture)
{
	struct top_screen *top = picture->top;
	const struct top_list *list = &top->list;
	size_t page = (size_t)top->page_rows;

	for (size_t i = top->first_row; i < MIN(list->rows.len, top->first_row + page); i++) {
		const struct top_row *entry = &list->rows.items[i];
		int row = ROWS_ABOVE + (int)(i - top->first_row);

		if (entry->function)
			put_function(picture, row, entry, i == list->selected);
		else
			put_line(picture, row, SCREEN_BOLD, "%s", entry->heading);
	}
	if (!list->rows.len)
		put_line(picture, ROWS_ABOVE, SCREEN_DIM, "%s",
			 picture->view->total ? "Nothing matches now."
			 : top->is_saved      ? "No samples."
					      : "No samples yet.");
}

static void put_heading(const struct picture *picture)
{
	static const enum screen_style bold[] = { SCREEN_BOLD, SCREEN_BOLD, SCREEN_BOLD };
	const struct top_list *list = &picture->top->list;
	const struct function_stats *subject = list->subject;
	char first[64], second[64];
	const char *text[] = { pair_text(first, picture, "SELF%", "SELF"),
			       pair_text(second, picture, "TOTAL%", "TOTAL"), "FUNCTION", "MODULE",
			       "" };
	const struct profile *profile = picture->view->profile;
	uint64_t total = (uint64_t)picture->view->total;
	char source[128] = "";

	if (profile_source_count(profile) > 1)
		snprintf(source, sizeof(source), " of %.80s (t shows the next source)",
			 profile_string(profile, picture->view->source->type));
	text_clean_in_place(source);
	if (top_list_opened(list)) {
		put_line(picture, 1, SCREEN_BOLD, "Self %s, total %s: %s",
			 figure_share(subject ? (uint64_t)subject->self.value : 0, total).text,
			 figure_share(subject ? (uint64_t)subject->total.value : 0, total).text,
			 top_list_opened(list));
		pair_text(first, picture, "OF IT", "TOTAL");
		text[1] = NULL;
	} else {
		put_line(picture, 1, SCREEN_PLAIN, "Sorted by %s%s%s%s",
			 list->by_total ? "total" : "self", source,
			 list->filter[0] ? ", filter: " : "", list->filter);
	}
	put_columns(picture, 2, text, bold);
}

static void put_keys(const struct picture *picture)
{
	const struct top_screen *top = picture->top;
	int row = picture->rows - 1;

	if (top->is_typing)
		put_line(picture, row, SCREEN_BOLD, "Filter: %s_  (Enter keeps it, Esc drops it)",
			 top->list.filter);
	else if (top->message[0])
		put_line(picture, row, SCREEN_BOLD, "%s", top->message);
	else
		put_line(picture, row, SCREEN_DIM, "q quit  Enter calls  %s  r runtime%s",
			 top_list_opened(&top->list) ? "Esc back" : "s sort  / filter",
			 top->is_saved	  ? ""
			 : top->is_paused ? "  p resume  w save  z reset"
					  : "  p pause  w save  z reset");
}

/* Scrolls, and sizes the columns for the rows that are in sight. */
static void lay_out(struct picture *picture)
{
	struct top_screen *top = picture->top;
	const struct top_list *list = &top->list;
	size_t page = (size_t)top->page_rows, module = strlen("MODULE");
	char widest[QUANTITY_BYTES];

	/* The selection stays in sight, with the row above it: that may be its heading. */
	top->first_row = MIN(top->first_row, list->selected - MIN(list->selected, 1));
	if (list->selected >= top->first_row + page)
		top->first_row = list->selected + 1 - page;
	for (size_t i = top->first_row; i < MIN(list->rows.len, top->first_row + page); i++)
		if (list->rows.items[i].function)
			module = MAX(module, strlen(list->rows.items[i].function->frame->module));
	picture->module_columns = (int)MIN(module, MODULE_COLUMNS_MAX);
	quantity_short(widest, picture->view, picture->view->total);
	picture->amount_columns = (int)MAX(strlen(widest), strlen("TOTAL"));
}

void top_screen_draw(struct top_screen *top, const char *title, const struct top_snapshot *snapshot)
{
	struct picture picture = { .top = top, .view = snapshot->view };

	screen_begin(top->screen, &picture.rows, &picture.columns);
	top->page_rows = MAX(picture.rows - ROWS_ABOVE - ROWS_BELOW, 1);
	lay_out(&picture);
	put_line(&picture, 0, SCREEN_REVERSE, "%s%s", top->is_paused ? "PAUSED  " : "", title);
	put_heading(&picture);
	put_rows(&picture);
	put_keys(&picture);
	screen_show(top->screen);
}
