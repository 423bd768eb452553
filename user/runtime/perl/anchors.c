#include "runtime/perl/anchors.h"

#include "runtime/perl/probe.h"
#include "runtime/placement.h"

#define NOWHERE SIZE_MAX
/* Between a loop and the one that an eval starts within it: the operation, and docatch(). */
#define CATCHER_FRAMES_MAX 2

enum loop_kind {
	LOOP_NONE,	/* no loop; or one that goes on with its caller's frames, to catch errors */
	LOOP_CALLED,	/* for PERL_ITEM_CALLED_FROM_C */
	LOOP_REPEATING, /* any other: a sort's, a pattern's, an XS function's, or the program's */
};

static enum perl_function function_at(const struct runtime_sample *sample, size_t index)
{
	return index < sample->native->count
		       ? perl_function_of(sample->instance, &sample->native->frames[index])
		       : PERL_FUNCTIONS;
}

static enum loop_kind loop_at(const struct runtime_sample *sample, size_t index)
{
	const enum perl_function caller = function_at(sample, index + 1);
	const size_t end = MIN(index + 2 + CATCHER_FRAMES_MAX, sample->native->count);

	if (placement_role(sample, index) != ROLE_EVALUATOR)
		return LOOP_NONE;
	if (caller >= PERL_FUNCTION_CALL && caller <= PERL_FUNCTION_OVERLOAD)
		return LOOP_CALLED;
	for (size_t i = index + 1; i < end && placement_role(sample, i) != ROLE_FOREIGN; i++) {
		if (placement_role(sample, i) == ROLE_EVALUATOR)
			return LOOP_NONE;
	}
	return LOOP_REPEATING;
}

/* The outermost loop before `limit` that can be an entry's. */
static size_t find_loop(const struct runtime_sample *sample, bool is_repeated, size_t limit)
{
	for (size_t i = limit; i--;) {
		const enum loop_kind kind = loop_at(sample, i);

		if (kind == LOOP_CALLED)
			return is_repeated ? NOWHERE : i;
		if (kind == LOOP_REPEATING && is_repeated)
			return i;
	}
	return NOWHERE;
}

/* The main program's loop; or, while it has none, the function that compiles or starts it. */
static size_t find_main(const struct runtime_sample *sample)
{
	for (size_t i = 0; i + 1 < sample->native->count; i++) {
		const enum perl_function function = function_at(sample, i);
		size_t loop;

		if (function == PERL_FUNCTION_PARSE)
			return i;
		if (function != PERL_FUNCTION_RUN)
			continue;
		/* One function may lie between them, if it was not inlined. */
		loop = find_loop(sample, true, i);
		return loop != NOWHERE && i - loop <= 2 ? loop : i;
	}
	return NOWHERE;
}

static void drop_leaf(struct frame_list *list)
{
	vec_remove(&list->frames, 0, 1);
	vec_for_each(anchor, &list->anchors)
		anchor->frames_end -= anchor->frames_end > 0;
}

/* An entry without a loop leaves its frames to the one outside it. */
static int pair_from_root(const struct runtime_sample *sample, const struct perl_stack *stack,
			  struct frame_list *list)
{
	size_t limit = find_main(sample);
	bool is_between_calls = false;

	if (limit == NOWHERE) {
		list->frames.len -= stack->has_main;
		limit = sample->native->count - 1;
	} else if (placement_add_inner_anchor(sample, limit, 0, list)) {
		return -ENOMEM;
	}
	for (size_t i = stack->entries.len; i--;) {
		const struct perl_entry *entry = &stack->entries.items[i];
		const size_t index = find_loop(sample, entry->is_repeated, limit);

		if (index == NOWHERE) {
			is_between_calls |= entry->is_repeated && entry->frames_end == 1 && !i;
			continue;
		}
		if (placement_add_inner_anchor(sample, index, entry->frames_end, list))
			return -ENOMEM;
		limit = index;
	}
	if (!list->anchors.len)
		list->frames.len = 0;
	else if (is_between_calls)
		drop_leaf(list);
	/* Frames that have no place are a loss only if some loop is running. */
	return list->frames.len ? 0 : -EINVAL;
}

/* For when either stack lacks its root. */
static int pair_from_leaf(const struct runtime_sample *sample, const struct perl_stack *stack,
			  bool is_whole, struct frame_list *list)
{
	const struct unwind_result *native = sample->native;
	size_t next = 0;

	if (sample->record->tid != sample->record->pid) {
		/* Without threads Perl has one stack, and a library's threads do not run it. */
		if (placement_find_evaluator(sample, 0) == native->count)
			return -EINVAL;
		list->frames.len -= stack->has_main;
	}
	vec_for_each(entry, &stack->entries) {
		size_t index = next;

		while (index + 1 < native->count && loop_at(sample, index) == LOOP_NONE)
			index++;
		if (index + 1 >= native->count)
			break;
		if (entry->is_repeated != (loop_at(sample, index) == LOOP_REPEATING))
			continue;
		if (vec_push(&list->anchors,
			     (struct frame_anchor){ native->frames[index].sp, entry->frames_end }))
			return -ENOMEM;
		next = index + 1;
	}
	return is_whole ? vec_push(&list->anchors, (struct frame_anchor){ 0, list->frames.len })
			: 0;
}

int perl_add_anchors(const struct runtime_sample *sample, const struct perl_stack *stack,
		     bool is_whole, struct frame_list *list)
{
	return is_whole && sample->native->count && !sample->native->cause
		       ? pair_from_root(sample, stack, list)
		       : pair_from_leaf(sample, stack, is_whole, list);
}
