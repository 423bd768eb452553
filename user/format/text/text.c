#include "format/text/text.h"

#include "format/text/lists.h"
#include "profile/view/search.h"

/* On a terminal a tree is cut by size, since its first screen may hold nothing but callers. */
#define SCREEN_TREE_SHARE 0.01
#define SCREEN_ROWS_MIN 4
#define SCREEN_WAITS_MIN 6
#define SCREEN_RUNNING_MIN 3
#define LINES_AROUND_LIST 4 /* a gap, a title, a heading and the count of further rows */

static size_t all_rows(const struct write_options *options)
{
	return options->rows ?: SIZE_MAX;
}

/* Lists share a screen, but each gets the rows that -n asks for. */
static size_t rows_of_part(const struct write_options *options, unsigned int parts)
{
	return options->fills_screen ? MAX(options->rows / parts, SCREEN_ROWS_MIN)
				     : all_rows(options);
}

static int put_tree(struct sheet *sheet, enum tree_shape shape, uint32_t function)
{
	if (sheet->options->fills_screen)
		return list_tree(sheet, shape, function, SIZE_MAX, SCREEN_TREE_SHARE);
	return list_tree(sheet, shape, function, all_rows(sheet->options), 0);
}

static int put_calls(struct sheet *sheet, bool is_tree, struct error *err)
{
	uint32_t function;
	int ret = search_function(&sheet->functions, sheet->options->callers, "the profile",
				  &function, err)
			  ?: sheet_put_totals(sheet);

	if (ret)
		return ret;
	list_one_function(sheet, function);
	if (!is_tree)
		return list_calls(sheet, function, rows_of_part(sheet->options, 2));
	return put_tree(sheet, TREE_CALLERS, function) ?: put_tree(sheet, TREE_CALLEES, function);
}

/* The functions of the time on a CPU, as shares of all the time. */
static int put_running(const struct sheet *all, size_t rows, struct error *err)
{
	struct sheet sheet with_cleanup(sheet_close) = { .options = all->options, .out = all->out };
	struct view_options running = all->view->options;
	int ret;

	running.running_only = true;
	ret = sheet_open(&sheet, all->view->profile, &running, NULL, err);
	if (ret)
		return ret;
	sheet.total = all->total;
	fputs("\nOn a CPU:\n", sheet.out);
	return list_functions(&sheet, rows) ?: sheet_status(&sheet);
}

static int put_wakers(struct sheet *sheet, size_t rows)
{
	struct wait_calls wakers with_cleanup(wait_calls_free) = { 0 };

	if (wait_calls_init_wakers(&wakers, &sheet->functions))
		return -ENOMEM;
	fputs("\nWho made them wait", sheet->out);
	if (wakers.not_woken)
		fprintf(sheet->out, " (%.1f%% was not woken yet)",
			sheet_percent(sheet, wakers.not_woken));
	fputs(wakers.list.len ? ":\n" : ": not known.\n", sheet->out);
	return wakers.list.len ? list_waits(sheet, &wakers, rows) : 0;
}

/* How many rows each list of a table gets. */
struct table_rows {
	size_t waits, running, others;
};

/* On a screen, the time on a CPU gets rows by its share, and the other lists divide the rest. */
static struct table_rows rows_with_waits(const struct sheet *sheet, int64_t running, int others)
{
	const struct write_options *options = sheet->options;
	const int room = (int)options->rows - 1 - LINES_AROUND_LIST * (others + !!running);
	int of_running = (int)(room * sheet_percent(sheet, running) / 100), each;

	if (!options->fills_screen)
		return (struct table_rows){ all_rows(options), all_rows(options),
					    all_rows(options) };
	of_running = MIN(of_running, room - SCREEN_WAITS_MIN - others * SCREEN_ROWS_MIN);
	of_running = running ? MAX(of_running, SCREEN_RUNNING_MIN) : 0;
	each = (room - of_running) / (1 + others);
	return (struct table_rows){ (size_t)MAX(each, SCREEN_WAITS_MIN), (size_t)of_running,
				    (size_t)MAX(each, SCREEN_ROWS_MIN) };
}

static int put_table(struct sheet *sheet, struct error *err)
{
	const struct view_options *view = &sheet->view->options;
	const bool has_context = view->threads || view->pids || view->group_by_count;
	struct wait_calls waits with_cleanup(wait_calls_free) = { 0 };
	struct table_rows rows = { 0 };
	int64_t running;

	if (!sheet->diff && !sheet->options->order && wait_calls_init(&waits, &sheet->functions))
		return -ENOMEM;
	running = sheet->total - waits.total;
	if (waits.total) {
		rows = rows_with_waits(sheet, running, has_context + sheet->functions.has_wakers);
		fprintf(sheet->out, "Blocked %.1f%%, waiting for a CPU %.1f%%, on a CPU %.1f%%.\n",
			sheet_percent(sheet, waits.total - waits.runnable),
			sheet_percent(sheet, waits.runnable), sheet_percent(sheet, running));
	} else {
		rows.running = rows.others = rows_of_part(sheet->options, 1 + has_context);
	}
	if (has_context && list_tree(sheet, TREE_CONTEXT, 0, rows.others, 0))
		return -ENOMEM;
	if (!waits.total)
		return list_functions(sheet, rows.running);
	if (list_waits(sheet, &waits, rows.waits) ||
	    (sheet->functions.has_wakers && put_wakers(sheet, rows.others)))
		return -ENOMEM;
	return running ? put_running(sheet, rows.running, err) : 0;
}

static int write_sheet(const struct profile *profile, const struct diff *diff, bool is_tree,
		       const struct write_options *options, FILE *out, struct error *err)
{
	struct sheet sheet with_cleanup(sheet_close) = { .options = options, .out = out };
	struct view_options view = options->view;
	int ret;

	view.reverse &= is_tree;
	ret = sheet_open(&sheet, profile, &view, diff, err);
	if (!ret && options->callers)
		ret = put_calls(&sheet, is_tree, err);
	else if (!ret)
		ret = sheet_put_totals(&sheet)
			      ?: is_tree ? put_tree(&sheet, TREE_WHOLE, 0)
					 : put_table(&sheet, err);
	return ret ?: sheet_status(&sheet);
}

static int write_source(const struct profile *profile, bool is_tree,
			const struct write_options *options, FILE *out, struct error *err)
{
	struct write_options with_runtime = *options;
	int ret = write_sheet(profile, NULL, is_tree, options, out, err);

	/* Who asks for the callers of a runtime's own function wants to see its frames. */
	with_runtime.view.no_runtime = false;
	if (ret == -ENOENT && !write_sheet(profile, NULL, is_tree, &with_runtime, out, NULL))
		return 0;
	return ret;
}

/* Each source in turn. The function of --callers need be in only one of them. */
static int write_text(const struct profile *profile, bool is_tree,
		      const struct write_options *options, FILE *out, struct error *err)
{
	const uint32_t count = profile_source_count(profile);
	struct write_options part = *options;
	bool has_written = false, needs_gap = false;
	int ret = 0;

	if (count > 1 && options->fills_screen)
		part.rows = (unsigned int)rows_of_part(options, count);
	for (uint32_t i = 0; (!ret || ret == -ENOENT) && i < count; i++) {
		if (needs_gap)
			fputc('\n', out);
		part.view.source = i;
		ret = write_source(profile, is_tree, &part, out, err);
		needs_gap = !ret;
		has_written |= !ret;
	}
	return ret == -ENOENT && has_written ? 0 : ret;
}

int table_write(const struct profile *profile, const struct write_options *options, FILE *out,
		struct error *err)
{
	return write_text(profile, false, options, out, err);
}

int tree_write(const struct profile *profile, const struct write_options *options, FILE *out,
	       struct error *err)
{
	return write_text(profile, true, options, out, err);
}

int table_write_diff(const struct diff *diff, const struct write_options *options, FILE *out,
		     struct error *err)
{
	return write_sheet(NULL, diff, false, options, out, err);
}

int tree_write_diff(const struct diff *diff, const struct write_options *options, FILE *out,
		    struct error *err)
{
	return write_sheet(NULL, diff, true, options, out, err);
}
