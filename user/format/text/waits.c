/* Time off the CPU: what was waited for, and by whom. */
#include "format/quantity.h"
#include "format/text/lists.h"
#include "profile/names.h"

#define CHAIN " < "
#define CALL_COLUMNS_MAX 44
#define SHORT_COLUMNS_MAX 24 /* of a process, or a kernel function */
#define NAME_COLUMNS_MIN 16
#define COLUMNS_FOR_KERNEL 120

/* The widths of the columns of names; 0 for one that is left out. */
struct wait_columns {
	size_t amount, process, call, kernel, callers;
};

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
	struct wait_columns columns = { .process = strlen("PROCESS"),
					.call = strlen("WAITED IN"),
					.kernel = strlen("KERNEL"),
					.callers = SIZE_MAX };
	char text[QUANTITY_BYTES];
	size_t used, left;

	columns.amount = strlen(quantity_short(text, sheet->view, waits->list.items->value));
	columns.amount = MAX(columns.amount, strlen("TOTAL"));
	for (size_t i = 0; i < rows; i++) {
		const struct wait_call *wait = &waits->list.items[i];

		widen(sheet, &columns.process, wait->process, SHORT_COLUMNS_MAX);
		widen(sheet, &columns.call, wait->call, CALL_COLUMNS_MAX);
		widen(sheet, &columns.kernel, wait->kernel, SHORT_COLUMNS_MAX);
	}
	if (!waits->has_several_processes)
		columns.process = 0;
	if (!limit)
		return columns;
	if (limit < COLUMNS_FOR_KERNEL)
		columns.kernel = 0;
	used = strlen("100.00%") + columns.amount + columns.process + columns.kernel +
	       (size_t)(3 + !!columns.process + !!columns.kernel) * SHEET_GAP;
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
	char text[QUANTITY_BYTES];

	rows = MIN(rows, waits->list.len);
	fprintf(sheet->out, "%s TOTAL%%  %*s  ", sheet_style(sheet, SHEET_BOLD),
		(int)columns.amount, "TOTAL");
	put_title(sheet, "PROCESS", columns.process);
	put_title(sheet, "WAITED IN", columns.call);
	put_title(sheet, "KERNEL", columns.kernel);
	fprintf(sheet->out, "CALLED BY%s\n", sheet_style(sheet, SHEET_PLAIN));
	for (size_t i = 0; i < rows; i++) {
		const struct wait_call *wait = &waits->list.items[i];

		fprintf(sheet->out, "%6.2f%%  %*s  ", sheet_percent(sheet, wait->value),
			(int)columns.amount, quantity_short(text, sheet->view, wait->value));
		put_cell(sheet, wait->process, columns.process, true);
		put_cell(sheet, wait->call, columns.call, wait->callers[0] || wait->kernel);
		put_cell(sheet, wait->kernel, columns.kernel, wait->callers[0]);
		put_callers(sheet, wait->callers, columns.callers);
	}
	sheet_put_more(sheet, rows, waits->list.len);
	return 0;
}
