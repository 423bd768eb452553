#include "runtime/placement.h"

size_t placement_find(const struct unwind_result *native, size_t first, uint64_t stack_addr)
{
	for (size_t i = first; i + 1 < native->count; i++) {
		if (native->frames[i].sp <= stack_addr && stack_addr < native->frames[i + 1].sp)
			return i;
	}
	return native->count;
}

bool placement_is_own(const struct interp_subject *subject, size_t index)
{
	const struct mapping *mapping = subject->native->frames[index].mapping;

	return mapping && mapping->object && mapping->object->id == subject->image->object_id;
}

size_t placement_find_eval(const struct interp_subject *subject, size_t first)
{
	const struct unwind_result *native = subject->native;

	for (size_t i = first; i < native->count; i++) {
		if (native->frames[i].runtime_addr >= subject->image->eval_start &&
		    native->frames[i].runtime_addr < subject->image->eval_end)
			return i;
	}
	return native->count;
}

static void assign(struct interp_draft *draft, size_t *done, size_t end, size_t native_index)
{
	for (; *done < end; (*done)++)
		draft->frames.items[*done].native_index = (uint32_t)native_index;
}

/* Where a place belongs that no native frame is known to hold. False if nowhere. */
static bool place_beyond(const struct interp_subject *subject, size_t next, size_t *index)
{
	const struct unwind_result *native = subject->native;

	/* A truncated stack's last frame has no known end. */
	*index = placement_find_eval(subject, next);
	return native->cause && *index + 1 >= native->count;
}

bool placement_run(const struct interp_subject *subject, struct interp_draft *draft, bool is_cut)
{
	const struct unwind_result *native = subject->native;
	size_t next = 0, done = 0, index;

	vec_for_each(place, &draft->places) {
		index = placement_find(native, next, place->stack_addr);
		if (index < native->count ? !placement_is_own(subject, index)
					  : !place_beyond(subject, next, &index))
			return false;
		assign(draft, &done, place->frames_end, index);
		next = index + 1;
	}
	if (done == draft->frames.len)
		return true;
	index = placement_find_eval(subject, next);
	assign(draft, &done, draft->frames.len, index);
	return is_cut && (index < native->count || native->cause);
}

void placement_limit(struct interp_draft *draft, struct unwind_result *native, size_t max_depth)
{
	size_t natives = 0, frames = 0;

	for (size_t depth = 0; depth < max_depth; depth++) {
		const size_t index = frames < draft->frames.len
					     ? draft->frames.items[frames].native_index
					     : SIZE_MAX;

		if (index <= natives) {
			natives = MIN(index + 1, native->count);
			frames++;
		} else if (natives < native->count) {
			natives++;
		} else {
			return;
		}
	}
	if (frames < draft->frames.len || natives < native->count)
		native->cause = CAUSE_MAX_DEPTH;
	draft->frames.len = frames;
	native->count = natives;
}
