/* Flat lists of functions. */
#include <math.h>

#include "format/text/lists.h"

static const char *const both_cells[] = { "SELF", "TOTAL", NULL };

/* Real changes first, then the largest. */
static int compare_changes(const struct share_change *a, const struct share_change *b)
{
	return COMPARE(a->is_noise, b->is_noise)
		       ?: COMPARE(fabs(b->after - b->before), fabs(a->after - a->before));
}

static int compare_self_changes(const void *left, const void *right)
{
	const struct diff_function *a = left, *b = right;

	return compare_changes(&a->self, &b->self) ?: COMPARE(a->frame, b->frame);
}

static int compare_total_changes(const void *left, const void *right)
{
	const struct diff_function *a = left, *b = right;

	return compare_changes(&a->total, &b->total) ?: COMPARE(a->frame, b->frame);
}

static int list_changes(struct sheet *sheet, size_t rows)
{
	const struct diff *diff = sheet->diff;
	VEC(struct diff_function) changes auto_vec = { 0 };

	if (vec_append(&changes, diff->functions.items, diff->functions.len))
		return -ENOMEM;
	if (sheet->options->order == ORDER_SELF)
		vec_sort(&changes, compare_self_changes);
	if (sheet->options->order == ORDER_TOTAL)
		vec_sort(&changes, compare_total_changes);
	changes.len = MIN(changes.len, rows);
	if (!changes.len)
		return 0;
	sheet_start(sheet);
	vec_for_each(change, &changes)
		sheet_make_room(sheet, 0, change->frame, 0);
	sheet_put_heading(sheet, both_cells, "FUNCTION");
	vec_for_each(change, &changes) {
		sheet_put_change(sheet, &change->self);
		sheet_put_change(sheet, &change->total);
		sheet_end_row(sheet, "", change->frame);
	}
	sheet_put_more(sheet, changes.len, diff->functions.len);
	return 0;
}

int list_functions(struct sheet *sheet, size_t rows)
{
	struct functions *functions = &sheet->functions;
	const struct function_stats *list = functions->list.items;
	const uint32_t *order = functions->hottest.items;

	if (sheet->diff)
		return list_changes(sheet, rows);
	rows = MIN(rows, functions->hottest.len);
	if (!rows)
		return 0;
	if (sheet->options->order == ORDER_TOTAL)
		functions_sort(functions, true);
	sheet_start(sheet);
	for (size_t i = 0; i < rows; i++)
		sheet_make_room(sheet, 0, list[order[i]].frame, list[order[i]].total.value);
	sheet_put_heading(sheet, both_cells, "FUNCTION");
	for (size_t i = 0; i < rows; i++) {
		sheet_put_value(sheet, list[order[i]].self.value);
		sheet_put_value(sheet, list[order[i]].total.value);
		sheet_end_row(sheet, "", list[order[i]].frame);
	}
	sheet_put_more(sheet, rows, functions->hottest.len);
	return 0;
}

static void put_calls(struct sheet *sheet, const char *subject, const call_vec *calls, size_t rows)
{
	const struct function_stats *list = sheet->functions.list.items;

	rows = MIN(rows, calls->len);
	if (!rows)
		return;
	sheet_start(sheet);
	for (size_t i = 0; i < rows; i++)
		sheet_make_room(sheet, 0, list[calls->items[i].function].frame,
				calls->items[i].sums.now.value);
	fputc('\n', sheet->out);
	sheet_put_heading(sheet, (const char *const[]){ "TOTAL", NULL }, subject);
	for (size_t i = 0; i < rows; i++) {
		sheet_put_sums(sheet, calls->items[i].sums);
		sheet_end_row(sheet, "", list[calls->items[i].function].frame);
	}
	sheet_put_more(sheet, rows, calls->len);
}

int list_calls(struct sheet *sheet, uint32_t function, size_t rows)
{
	call_vec callers auto_vec = { 0 }, callees auto_vec = { 0 };

	if (functions_callers(&sheet->functions, function, &callers) ||
	    functions_callees(&sheet->functions, function, &callees))
		return -ENOMEM;
	put_calls(sheet, "CALLERS", &callers, rows);
	put_calls(sheet, "CALLEES", &callees, rows);
	return 0;
}

void list_one_function(struct sheet *sheet, uint32_t function)
{
	const struct function_stats *own = &sheet->functions.list.items[function];

	sheet_start(sheet);
	sheet_make_room(sheet, 0, own->frame, own->total.value);
	sheet_put_heading(sheet, both_cells, "FUNCTION");
	for (size_t i = 0; sheet->diff && i < sheet->diff->functions.len; i++) {
		const struct diff_function *change = &sheet->diff->functions.items[i];

		if (change->frame == own->frame) {
			sheet_put_change(sheet, &change->self);
			sheet_put_change(sheet, &change->total);
		}
	}
	if (!sheet->diff) {
		sheet_put_value(sheet, own->self.value);
		sheet_put_value(sheet, own->total.value);
	}
	sheet_end_row(sheet, "", own->frame);
}
