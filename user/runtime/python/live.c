#include "runtime/python/live.h"

static void start(struct python_live *live, const struct interp_subject *subject,
		  uint32_t max_depth)
{
	live->process = subject->process;
	live->walker = (struct python_walker){ 0 };
	python_aim(&live->walker, &subject->image->layout, subject->sample, max_depth);
}

static int walk(struct python_live *live, uint64_t root_addr, uint32_t max_depth)
{
	int end = python_begin(live, root_addr);

	for (uint32_t i = 0; end == INTERP_GOES_ON && i < PYTHON_THREADS_MAX; i++)
		end = python_search_step(live);
	if (end != INTERP_WHOLE)
		return end ?: INTERP_BROKEN;
	end = INTERP_GOES_ON;
	for (uint32_t i = 0; end == INTERP_GOES_ON && i < PYTHON_FRAME_STEPS(max_depth); i++)
		end = python_frame_step(live);
	python_end(live, &live->walker, end);
	return end ?: INTERP_AT_MAX_DEPTH;
}

struct cursor python_live_walk(struct python_live *live, const struct interp_subject *subject,
			       uint32_t max_depth)
{
	const struct interp_layout *layout = &subject->image->layout;
	struct interp_part part = { .identity = layout->identity };

	start(live, subject, max_depth);
	part.end = (__u64)walk(live, layout->root_addr, max_depth);
	memcpy(live->part, &part, sizeof(part));
	return cursor_over(live->part, live->walker.used_bytes);
}

struct cursor python_live_text(struct python_live *live, const struct interp_subject *subject,
			       uint64_t addr, enum python_tag tag)
{
	start(live, subject, 0);
	if (python_add_text(live, addr, tag, PYTHON_TEXT_BYTES_MAX) < 0)
		return (struct cursor){ .failed = true };
	return cursor_over(live->part, live->walker.used_bytes);
}
