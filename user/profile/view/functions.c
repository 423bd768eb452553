#include "profile/view/functions.h"

#include "profile/frames/wakers.h"

static bool is_inlined_copy(const struct view_frame *inlined, const struct view_frame *real)
{
	return inlined->kind == VIEW_INLINED && view_frame_is_code(real) &&
	       !strcmp(inlined->name, real->name);
}

/* Frames are sorted by name and then kind, so an inlined copy lies next to its function. */
static int list_functions(struct functions *functions)
{
	const struct view_frame *frames = functions->view->frames.items;
	size_t count = functions->view->frames.len;

	if (vec_resize(&functions->of_frame, count) || vec_reserve(&functions->list, count))
		return -ENOMEM;
	for (size_t i = 0; i < count; i++) {
		bool joins_previous = i && is_inlined_copy(&frames[i], &frames[i - 1]);
		bool joins_next = i + 1 < count && is_inlined_copy(&frames[i], &frames[i + 1]);

		functions->has_wakers |= view_frame_is_waker(&frames[i]);
		functions->of_frame.items[i] = (uint32_t)functions->list.len - joins_previous;
		if (!joins_previous && !joins_next)
			functions->list.items[functions->list.len++] =
				(struct function_stats){ .frame = &frames[i] };
	}
	return 0;
}

uint32_t functions_own_depth(const struct functions *functions, const struct view_stack *stack)
{
	for (uint32_t level = 0; functions->has_wakers && level < stack->depth; level++) {
		if (view_frame_is_waker(
			    functions->list.items[functions_at(functions, stack, level)].frame))
			return MAX(level, 1);
	}
	return stack->depth;
}

static int add_up(struct functions *functions)
{
	const struct view *view = functions->view;
	VEC(const struct view_stack *) last_seen auto_vec = { 0 };

	if (vec_resize(&last_seen, functions->list.len))
		return -ENOMEM;
	vec_for_each(stack, &view->stacks) {
		struct stack_sum sum = { stack->value, stack->squares };
		const uint32_t leaf =
			functions_at(functions, stack, functions_own_depth(functions, stack) - 1);

		stack_sum_add(&functions->all, sum);
		stack_sum_add(&functions->list.items[leaf].self, sum);
		for (uint32_t i = 0; i < stack->depth; i++) {
			uint32_t function = functions_at(functions, stack, i);

			if (last_seen.items[function] != stack)
				stack_sum_add(&functions->list.items[function].total, sum);
			last_seen.items[function] = stack;
		}
	}
	return 0;
}

static int compare_heat(const void *left, const void *right, void *list)
{
	const struct function_stats *a = (struct function_stats *)list + *(const uint32_t *)left;
	const struct function_stats *b = (struct function_stats *)list + *(const uint32_t *)right;

	if (a->self.value != b->self.value)
		return COMPARE(b->self.value, a->self.value);
	return COMPARE(b->total.value, a->total.value) ?: COMPARE(a, b);
}

/* Of functions with the same total, the one with less self comes first: most likely the caller. */
static int compare_totals(const void *left, const void *right, void *list)
{
	const struct function_stats *a = (struct function_stats *)list + *(const uint32_t *)left;
	const struct function_stats *b = (struct function_stats *)list + *(const uint32_t *)right;

	if (a->total.value != b->total.value)
		return COMPARE(b->total.value, a->total.value);
	return COMPARE(a->self.value, b->self.value) ?: COMPARE(a, b);
}

void functions_sort(struct functions *functions, bool by_total)
{
	qsort_r(functions->hottest.items, functions->hottest.len, sizeof(uint32_t),
		by_total ? compare_totals : compare_heat, functions->list.items);
}

struct stack_pair functions_sums(const struct functions *functions, const struct view_stack *stack)
{
	struct stack_pair sums = { .now = { stack->value, stack->squares } };

	if (functions->before)
		sums.before = functions->before[stack - functions->view->stacks.items];
	return sums;
}

int functions_init(struct functions *functions, const struct view *view)
{
	*functions = (struct functions){ .view = view };
	if (list_functions(functions) || add_up(functions) ||
	    vec_reserve(&functions->hottest, functions->list.len))
		return -ENOMEM;
	for (uint32_t i = 0; i < functions->list.len; i++) {
		const struct function_stats *function = &functions->list.items[i];

		if (function->self.value || function->frame->kind <= VIEW_GROUP)
			functions->hottest.items[functions->hottest.len++] = i;
	}
	functions_sort(functions, false);
	return 0;
}

void functions_free(struct functions *functions)
{
	vec_free(&functions->list);
	vec_free(&functions->of_frame);
	vec_free(&functions->hottest);
}

static int compare_calls(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	if (a->sums.now.value != b->sums.now.value)
		return COMPARE(b->sums.now.value, a->sums.now.value);
	return COMPARE(b->sums.before.value, a->sums.before.value)
		       ?: COMPARE(a->function, b->function);
}

static int find_calls(const struct functions *functions, uint32_t function, bool callers,
		      call_vec *calls)
{
	VEC(const struct view_stack *) last_seen auto_vec = { 0 };
	size_t kept = 0;

	calls->len = 0;
	if (vec_resize(&last_seen, functions->list.len) || vec_resize(calls, functions->list.len))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		for (uint32_t i = 1; i < stack->depth; i++) {
			uint32_t caller = functions_at(functions, stack, i - 1);
			uint32_t callee = functions_at(functions, stack, i);
			uint32_t other = callers ? caller : callee;

			if ((callers ? callee : caller) != function ||
			    last_seen.items[other] == stack)
				continue;
			last_seen.items[other] = stack;
			stack_pair_add(&calls->items[other].sums, functions_sums(functions, stack));
		}
	}
	for (uint32_t i = 0; i < calls->len; i++) {
		if (last_seen.items[i])
			calls->items[kept++] = (struct call){ i, calls->items[i].sums };
	}
	calls->len = kept;
	vec_sort(calls, compare_calls);
	return 0;
}

int functions_callers(const struct functions *functions, uint32_t function, call_vec *calls)
{
	return find_calls(functions, function, true, calls);
}

int functions_callees(const struct functions *functions, uint32_t function, call_vec *calls)
{
	return find_calls(functions, function, false, calls);
}
