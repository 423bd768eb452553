#include "runtime/python/live.h"

static void start(struct python_live *live, const struct runtime_sample *sample, uint32_t max_depth)
{
	live->host.process = sample->process;
	live->walker = (struct python_walker){ 0 };
	side_begin(&live->walker.part);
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
	int end = python_begin(&live->host, process->root_addr);

	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PYTHON_THREADS_MAX; i++)
		end = python_search_step(&live->host);
	if (end != SIDE_STACK_WHOLE)
		return end ?: SIDE_STACK_BROKEN;
	python_add_gil_wait(&live->host, process, regs->r[FIRST_ARGUMENT],
			    (__u32)regs->r[SECOND_ARGUMENT]);
	end = SIDE_STACK_GOES_ON;
	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PYTHON_FRAME_STEPS(max_depth); i++)
		end = python_frame_step(&live->host);
	python_end(&live->host, &live->walker, end);
	return end ?: SIDE_STACK_AT_MAX_DEPTH;
}

struct cursor python_live_walk(struct python_live *live, const struct runtime_sample *sample,
			       uint32_t max_depth)
{
	const struct python_process *process = &python_image_of(sample)->process;
	int end;

	start(live, sample, max_depth);
	end = walk(live, process, &sample->record->regs, max_depth);
	return side_live_result(&live->host, &live->walker.part, process->identity, end);
}

struct cursor python_live_text(struct python_live *live, const struct runtime_sample *sample,
			       uint64_t addr, enum python_tag tag)
{
	int offset;

	start(live, sample, 0);
	offset = python_add_text(&live->host, addr, tag, PYTHON_TEXT_BYTES_MAX);
	if (offset < 0)
		return (struct cursor){ .failed = true };
	return cursor_at(side_live_result(&live->host, &live->walker.part, 0, 0), (uint64_t)offset);
}
