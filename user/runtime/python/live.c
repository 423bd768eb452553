#include "runtime/python/live.h"

static void start(struct python_live *live, const struct runtime_sample *sample, uint32_t max_depth)
{
	live->process = sample->process;
	live->walker = (struct python_walker){ 0 };
	python_aim(&live->walker, &python_image_of(sample)->process, sample->record, max_depth);
}

/* The DWARF numbers of the registers that hold a system call's first two arguments. */
#ifdef ARCH_X86_64
enum {
	FIRST_ARGUMENT = 5,
	SECOND_ARGUMENT = 4
};
#else
enum {
	FIRST_ARGUMENT = 0,
	SECOND_ARGUMENT = 1
};
#endif

static int walk(struct python_live *live, const struct python_process *process,
		const struct user_regs *regs, uint32_t max_depth)
{
	int end = python_begin(live, process->root_addr);

	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PYTHON_THREADS_MAX; i++)
		end = python_search_step(live);
	if (end != SIDE_STACK_WHOLE)
		return end ?: SIDE_STACK_BROKEN;
	python_add_gil_wait(live, process, regs->r[FIRST_ARGUMENT],
			    (__u32)regs->r[SECOND_ARGUMENT]);
	end = SIDE_STACK_GOES_ON;
	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PYTHON_FRAME_STEPS(max_depth); i++)
		end = python_frame_step(live);
	python_end(live, &live->walker, end);
	return end ?: SIDE_STACK_AT_MAX_DEPTH;
}

struct cursor python_live_walk(struct python_live *live, const struct runtime_sample *sample,
			       uint32_t max_depth)
{
	const struct python_process *process = &python_image_of(sample)->process;
	struct side_stack_header header = { .identity = process->identity };

	start(live, sample, max_depth);
	header.end = (__u32)walk(live, process, &sample->record->regs, max_depth);
	header.size_bytes = live->walker.used_bytes;
	memcpy(live->part, &header, sizeof(header));
	return cursor_over(live->part, live->walker.used_bytes);
}

struct cursor python_live_text(struct python_live *live, const struct runtime_sample *sample,
			       uint64_t addr, enum python_tag tag)
{
	start(live, sample, 0);
	if (python_add_text(live, addr, tag, PYTHON_TEXT_BYTES_MAX) < 0)
		return (struct cursor){ .failed = true };
	return cursor_over(live->part, live->walker.used_bytes);
}
