/* Time off the CPU: what was waited for and by whom, or what ended the waits. */
#include "format/quantity.h"
#include "format/text/lists.h"
#include "profile/frames/names.h"

#define CHAIN " < "
#define CALL_COLUMNS_MAX 44
#define SHORT_COLUMNS_MAX 24 /* of a process, or a means */
#define NAME_COLUMNS_MIN 16
#define COLUMNS_FOR_MEANS 120

/* The widths of the columns of names; 0 for one that is left out. */
struct wait_columns {
	size_t amount, process, call, means, callers;
};

struct wait_titles {
	const char *process, *call, *means, *callers;
};

static struct wait_titles titles_of(const struct wait_calls *waits)
{
	if (waits->is_of_wakers)
		return (struct wait_titles){ "WOKEN BY", "WAITED IN", "WITH", "IN" };
	return (struct wait_titles){ "PROCESS", "WAITED IN", "KERNEL", "CALLED BY" };
}

static void widen(const struct sheet *sheet, size_t *columns, const struct view_frame *frame,
		  size_t limit)
{
	if (frame)
		*columns = MAX(*columns, MIN(sheet_name_columns(sheet, frame), limit));
}

static struct wait_columns measure(const struct sheet *sheet, const struct wait_calls *waits,
				   size_t rows)
{
	const size_t limit = sheet->options->columns;
	const struct wait_titles titles = titles_of(waits);
	struct wait_columns columns = { .process = strlen(titles.process),
					.call = strlen(titles.call),
					.means = strlen(titles.means),
					.callers = SIZE_MAX };
	char text[QUANTITY_BYTES];
	size_t used, left;

	columns.amount = strlen(quantity_short(text, sheet->view, waits->list.items->value));
	columns.amount = MAX(columns.amount, strlen("TOTAL"));
	for (size_t i = 0; i < rows; i++) {
		const struct wait_call *wait = &waits->list.items[i];

		widen(sheet, &columns.process, wait->process, SHORT_COLUMNS_MAX);
		widen(sheet, &columns.call, wait->call, CALL_COLUMNS_MAX);
		widen(sheet, &columns.means, wait->means,
		      limit ? SHORT_COLUMNS_MAX : CALL_COLUMNS_MAX);
	}
	if (!waits->has_several_processes && !waits->is_of_wakers)
		columns.process = 0;
	if (!limit)
		return columns;
	if (limit < COLUMNS_FOR_MEANS)
		columns.means = 0;
	used = strlen("100.00%") + columns.amount + columns.process + columns.means +
	       (size_t)(3 + !!columns.process + !!columns.means) * SHEET_GAP;
	left = MAX(limit, used + 2 * NAME_COLUMNS_MIN) - used;
	columns.call = MIN(columns.call, left / 2);
	columns.callers = left - columns.call;
	return columns;
}

static void put_title(const struct sheet *sheet, const char *title, size_t columns)
{
	if (columns)
		fprintf(sheet->out, "%-*s", (int)columns + SHEET_GAP, title);
}

static void put_cell(struct sheet *sheet, const struct view_frame *frame, size_t columns, bool pads)
{
	size_t used = 0;

	if (columns && frame)
		used = sheet_put_name(sheet, frame, sheet->options->columns ? columns : SIZE_MAX);
	if (columns && pads)
		fprintf(sheet->out, "%*s", (int)(MAX(columns, used) - used) + SHEET_GAP, "");
}

/* The first is always shown, and the others while their functions' own names fit. */
static void put_callers(struct sheet *sheet, const struct view_frame *const *callers, size_t room)
{
	for (size_t i = 0; callers[i]; i++) {
		const char *chain = i ? CHAIN : "";
		size_t used;

		if (i && strlen(chain) + name_least_columns(callers[i]->name) +
					 strlen(view_suffix(sheet->view, callers[i])) >
				 room)
			break;
		fputs(chain, sheet->out);
		used = strlen(chain) + sheet_put_name(sheet, callers[i], room - strlen(chain));
		room -= MIN(room, used);
	}
	fputc('\n', sheet->out);
}

int list_waits(struct sheet *sheet, const struct wait_calls *waits, size_t rows)
{
	const struct wait_columns columns = measure(sheet, waits, MIN(rows, waits->list.len));
	const struct wait_titles titles = titles_of(waits);
	const size_t waiter_columns = waits->is_of_wakers ? 0 : columns.process;
	const size_t waker_columns = columns.process - waiter_columns;
	char text[QUANTITY_BYTES];

	rows = MIN(rows, waits->list.len);
	fprintf(sheet->out, "%s TOTAL%%  %*s  ", sheet_style(sheet, SHEET_BOLD),
		(int)columns.amount, "TOTAL");
	put_title(sheet, titles.process, waiter_columns);
	put_title(sheet, titles.call, columns.call);
	put_title(sheet, titles.process, waker_columns);
	put_title(sheet, titles.means, columns.means);
	fprintf(sheet->out, "%s%s\n", titles.callers, sheet_style(sheet, SHEET_PLAIN));
	for (size_t i = 0; i < rows; i++) {
		const struct wait_call *wait = &waits->list.items[i];

		fprintf(sheet->out, "%6.2f%%  %*s  ", sheet_percent(sheet, wait->value),
			(int)columns.amount, quantity_short(text, sheet->view, wait->value));
		put_cell(sheet, wait->process, waiter_columns, true);
		put_cell(sheet, wait->call, columns.call,
			 waker_columns || wait->callers[0] || wait->means);
		put_cell(sheet, wait->process, waker_columns, wait->callers[0]);
		put_cell(sheet, wait->means, columns.means, wait->callers[0]);
		put_callers(sheet, wait->callers, columns.callers);
	}
	sheet_put_more(sheet, rows, waits->list.len);
	return 0;
}
