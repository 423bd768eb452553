#include "cli/top/list.h"

#include "base/container/buf.h"

/*
 * A function's key is a letter for its kind, and its name. Inlined and real functions share the
 * letter, since one function can be either from one snapshot to the next.
 */
static char letter_of(const struct view_frame *frame)
{
	return (char)('a' + (frame->kind == VIEW_INLINED ? VIEW_USER : frame->kind));
}

static bool has_key(const struct top_list *list, const struct function_stats *function,
		    uint32_t key)
{
	const char *text = strtab_str(&list->keys, key);

	return function && text[0] == letter_of(function->frame) &&
	       !strcmp(text + 1, function->frame->name);
}

static int remember_selected(struct top_list *list)
{
	const struct view_frame *frame = list->rows.items[list->selected].function->frame;
	struct buf key auto_buf = { 0 };

	buf_printf(&key, "%c%s", letter_of(frame), frame->name);
	return key.failed ? -ENOMEM : strtab_intern_str(&list->keys, key.data, &list->selected_key);
}

static int add_row(struct top_list *list, const struct function_stats *function, int64_t call_value)
{
	if (!strcasestr(function->frame->name, list->filter) &&
	    !strcasestr(function->frame->module, list->filter) && !list->opened.len)
		return 0;
	return vec_push(&list->rows, (struct top_row){ NULL, function, call_value });
}

static int add_hottest(struct top_list *list, struct functions *functions)
{
	functions_sort(functions, list->by_total);
	vec_for_each(index, &functions->hottest)
		if (add_row(list, &functions->list.items[*index], 0))
			return -ENOMEM;
	return 0;
}

static int add_calls(struct top_list *list, const struct functions *functions, const char *heading,
		     int (*find)(const struct functions *, uint32_t, call_vec *))
{
	call_vec calls auto_vec = { 0 };
	int ret = find(functions, (uint32_t)(list->subject - functions->list.items), &calls);

	if (!ret)
		ret = vec_push(&list->rows, (struct top_row){ .heading = heading });
	for (size_t i = 0; !ret && i < calls.len; i++)
		ret = add_row(list, &functions->list.items[calls.items[i].function],
			      calls.items[i].sums.now.value);
	return ret;
}

static int add_opened(struct top_list *list, const struct functions *functions)
{
	vec_for_each(function, &functions->list)
		if (has_key(list, function, *vec_last(&list->opened)))
			list->subject = function;
	if (!list->subject)
		return 0;
	if (add_calls(list, functions, "Callers", functions_callers))
		return -ENOMEM;
	return add_calls(list, functions, "Callees", functions_callees);
}

static bool is_function(const struct top_list *list, size_t row)
{
	return row < list->rows.len && list->rows.items[row].function;
}

static void find_selected(struct top_list *list)
{
	/* A recursive function is listed twice, and the selection stays where it is. */
	if (is_function(list, list->selected) &&
	    has_key(list, list->rows.items[list->selected].function, list->selected_key))
		return;
	list->selected = 0;
	for (size_t row = list->rows.len; row--;) {
		if (is_function(list, row))
			list->selected = row;
		if (has_key(list, list->rows.items[row].function, list->selected_key))
			return;
	}
}

int top_list_build(struct top_list *list, struct functions *functions)
{
	int ret;

	list->rows.len = 0;
	list->subject = NULL;
	ret = list->opened.len ? add_opened(list, functions) : add_hottest(list, functions);
	find_selected(list);
	return ret;
}

int top_list_move(struct top_list *list, long rows)
{
	size_t step = rows < 0 ? SIZE_MAX : 1;

	rows = labs(rows);
	for (size_t row = list->selected + step; rows && row < list->rows.len; row += step)
		if (is_function(list, row)) {
			list->selected = row;
			rows--;
		}
	return is_function(list, list->selected) ? remember_selected(list) : 0;
}

int top_list_open(struct top_list *list)
{
	if (!is_function(list, list->selected))
		return 0;
	if (remember_selected(list) || vec_push(&list->opened, list->selected_key))
		return -ENOMEM;
	list->selected_key = 0;
	return 0;
}

void top_list_back(struct top_list *list)
{
	if (list->opened.len)
		list->selected_key = list->opened.items[--list->opened.len];
}

const char *top_list_opened(const struct top_list *list)
{
	return list->opened.len ? strtab_str(&list->keys, *vec_last(&list->opened)) + 1 : NULL;
}

void top_list_free(struct top_list *list)
{
	vec_free(&list->rows);
	vec_free(&list->opened);
	strtab_free(&list->keys);
}
