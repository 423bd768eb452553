#include "runtime/php/anchors.h"

#include "runtime/placement.h"

#define NOWHERE SIZE_MAX

static int pair_from_leaf(const struct runtime_sample *sample, const php_entries *entries,
			  bool is_whole, struct frame_list *list)
{
	vec_for_each(entry, entries) {
		if (entry->kind == PHP_ENTERS_USER &&
		    vec_push(&list->anchors, (struct frame_anchor){ 0, entry->frames_end }))
			return -ENOMEM;
	}
	if (is_whole && list->anchors.len)
		vec_last(&list->anchors)->frames_end = list->frames.len;
	/* Without threads PHP has one chain of frames, and a library's threads run none of them. */
	if (!php_image_of(sample)->process.is_threaded &&
	    sample->record->tid != sample->record->pid &&
	    placement_find_evaluator(sample, 0) == sample->native->count)
		list->frames.len = list->anchors.len = 0;
	return 0;
}

/* The outermost native frame before `limit` that can stand for an entry, or NOWHERE. */
static size_t find_place(const struct runtime_sample *sample, const struct php_entry *entry,
			 size_t limit)
{
	const struct unwind_result *native = sample->native;

	/* This passes over a call whose frame is gone, and whose variables' destructors now run. */
	if (entry->result_addr)
		limit = MIN(limit, placement_find(native, 0, entry->result_addr));
	for (size_t i = limit; i--;) {
		const enum native_role role = placement_role(sample, i);

		if (role == ROLE_FOREIGN)
			continue;
		if (entry->kind == PHP_ENTERS_FIBER)
			return i;
		if (role == ROLE_EVALUATOR)
			return entry->kind == PHP_ENTERS_USER ? i : NOWHERE;
		if (entry->kind == PHP_ENTERS_BUILT_IN &&
		    code_parts_hold(&php_image_of(sample)->invoker,
				    native->frames[i].runtime_addr - sample->instance->bias))
			return i;
	}
	return NOWHERE;
}

/* An entry without a place leaves its frames to the run outside it. */
static int pair_from_root(const struct runtime_sample *sample, const php_entries *entries,
			  size_t count, struct frame_list *list)
{
	size_t limit = sample->native->count - 1;

	while (count--) {
		const struct php_entry *entry = &entries->items[count];
		const size_t index = find_place(sample, entry, limit);

		if (index == NOWHERE)
			continue;
		if (placement_add_inner_anchor(sample, index, entry->frames_end, list))
			return -ENOMEM;
		limit = index;
	}
	if (!list->anchors.len)
		list->frames.len = 0;
	return 0;
}

int php_add_anchors(const struct runtime_sample *sample, const php_entries *entries, bool is_whole,
		    struct frame_list *list)
{
	if (sample->native->cause || !sample->native->count)
		return pair_from_leaf(sample, entries, is_whole, list);
	/* The native stack is a fiber's own, and all outer frames replace its first function. */
	for (size_t i = 0; i < entries->len; i++) {
		if (entries->items[i].kind == PHP_ENTERS_FIBER)
			return pair_from_root(sample, entries, i + 1, list);
	}
	return is_whole ? pair_from_root(sample, entries, entries->len, list)
			: pair_from_leaf(sample, entries, is_whole, list);
}
