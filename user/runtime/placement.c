#include "runtime/placement.h"

size_t placement_find(const struct unwind_result *native, size_t first, uint64_t stack_addr)
{
	for (size_t i = first; i + 1 < native->count; i++) {
		if (native->frames[i].sp <= stack_addr && stack_addr < native->frames[i + 1].sp)
			return i;
	}
	return native->count;
}

enum native_role placement_role(const struct runtime_sample *sample, size_t index)
{
	return sample->instance->runtime->role_of(sample->instance, &sample->native->frames[index]);
}

size_t placement_find_evaluator(const struct runtime_sample *sample, size_t first)
{
	for (size_t i = first; i < sample->native->count; i++) {
		if (placement_role(sample, i) == ROLE_EVALUATOR)
			return i;
	}
	return sample->native->count;
}

int placement_add_inner_anchor(const struct runtime_sample *sample, size_t index, size_t frames_end,
			       struct frame_list *list)
{
	if (vec_splice(&list->anchors, 0, 0, 1))
		return -ENOMEM;
	list->anchors.items[0] =
		(struct frame_anchor){ sample->native->frames[index].sp,
				       list->anchors.len == 1 ? list->frames.len : frames_end };
	return 0;
}

static void assign(struct frame_list *list, size_t *done, size_t end, size_t native_index)
{
	for (; *done < end; (*done)++)
		list->frames.items[*done].native_index = (uint32_t)native_index;
}

/* The native frame, from `first` on, that an anchor stands for. False if there can be none. */
static bool locate(const struct runtime_sample *sample, const struct frame_anchor *anchor,
		   size_t first, size_t *index)
{
	const struct unwind_result *native = sample->native;

	if (!anchor->stack_addr) {
		*index = placement_find_evaluator(sample, first);
		return *index < native->count || native->cause;
	}
	*index = placement_find(native, first, anchor->stack_addr);
	if (*index < native->count)
		return placement_role(sample, *index) != ROLE_FOREIGN;
	/* It may lie beyond a truncated stack, or in its last frame, whose end is not known. */
	*index = placement_find_evaluator(sample, first);
	return native->cause && *index + 1 >= native->count;
}

bool placement_run(const struct runtime_sample *sample, struct frame_list *list, bool is_cut)
{
	const struct unwind_result *native = sample->native;
	size_t next = 0, done = 0, index;

	vec_for_each(anchor, &list->anchors) {
		if (!locate(sample, anchor, next, &index))
			return false;
		assign(list, &done, anchor->frames_end, index);
		next = index + 1;
	}
	if (done == list->frames.len)
		return true;
	index = placement_find_evaluator(sample, next);
	assign(list, &done, list->frames.len, index);
	return is_cut && (index < native->count || native->cause);
}

void placement_mark(const struct runtime_sample *sample, const struct code_parts *function,
		    enum runtime_mark mark, struct frame_list *list)
{
	for (size_t i = 0; function->parts[0].end && i < sample->native->count; i++) {
		if (code_parts_hold(function, sample->native->frames[i].runtime_addr -
						      sample->instance->bias))
			frame_list_mark(list, mark, i);
	}
}

void placement_limit(struct runtime_frames *named, struct unwind_result *native, size_t max_depth)
{
	size_t natives = 0, frames = 0;

	if (named->count + native->count <= max_depth)
		return;
	for (size_t depth = 0; depth < max_depth; depth++) {
		const size_t index =
			frames < named->count ? named->frames[frames].native_index : SIZE_MAX;

		if (index <= natives) {
			natives = MIN(index + 1, native->count);
			depth -= named->frames[frames++].is_folded;
		} else if (natives < native->count) {
			natives++;
		} else {
			return;
		}
	}
	if (frames < named->count || natives < native->count)
		native->cause = CAUSE_MAX_DEPTH;
	named->count = frames;
	native->count = natives;
}
