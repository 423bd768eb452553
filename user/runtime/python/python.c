/*
 * CPython 3.8 to 3.14. Its frames lie on a side stack, which one walk (walk/python/walk.h) copies
 * with their names: in BPF for a running thread, and in live.c for a waiting one. decode.c turns
 * the copy into frames. The trampolines of `-X perf` are named by its perf map.
 */
#include "runtime/placement.h"
#include "runtime/python/decode.h"
#include "runtime/python/thread_names.h"

RUNTIME_BPF_PART(python);

struct python_reader {
	struct python_live stack;
	struct python_decoder decoder;
	struct python_thread_names names;
};

static void *open_reader(void)
{
	struct python_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	python_decoder_init(&reader->decoder);
	python_thread_names_init(&reader->names, &reader->decoder);
	return reader;
}

static void sweep(void *shared, const struct cache *processes)
{
	struct python_reader *reader = shared;

	cache_sweep(&reader->decoder.lines, processes);
	cache_sweep(&reader->names.threads, processes);
}

static void close_reader(void *shared)
{
	struct python_reader *reader = shared;

	python_thread_names_free(&reader->names);
	python_decoder_free(&reader->decoder);
	free(reader);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	struct python_image *image = instance->data;

	image->process.identity = instance->identity;
	image->process.root_addr += instance->bias;
	image->process.runtime_addr += instance->bias;
	instance->layout = &image->process;
	return CAUSE_NONE;
}

static struct cursor read_side_stack(const struct runtime_sample *sample, uint32_t max_depth)
{
	struct python_reader *reader = sample->instance->shared;

	return python_live_walk(&reader->stack, sample, max_depth);
}

static int name_side_stack(const struct runtime_sample *sample, struct cursor items,
			   enum side_stack_end end, struct frame_list *list)
{
	struct python_reader *reader = sample->instance->shared;
	const int ret = python_decode(&reader->decoder, sample, items, end, list);

	if (ret)
		return ret;
	placement_mark(sample, &python_image_of(sample)->collector, RUNTIME_MARK_GC, list);
	python_thread_names_learn(&reader->names, sample, list);
	return 0;
}

static const char *name_thread(const struct runtime_sample *sample)
{
	struct python_reader *reader = sample->instance->shared;

	return python_thread_names_get(&reader->names, sample);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	const struct python_image *image = instance->data;

	if (!runtime_file_holds(instance, frame))
		return ROLE_FOREIGN;
	return code_parts_hold(&image->evaluator, frame->runtime_addr - instance->bias)
		       ? ROLE_EVALUATOR
		       : ROLE_PLUMBING;
}

static const struct generated_code generated = { .writer.without_map = CAUSE_PYTHON_NO_MAP };

const struct runtime python_runtime = {
	.name = "CPython",
	.file_names = { "python*", "libpython*", "libpypy*" },
	.generated = &generated,
	.recognise = python_recognise,
	.data_bytes = sizeof(struct python_image),
	.open = open_reader,
	.close = close_reader,
	.sweep = sweep,
	.attach = attach,
	.bpf_part = &python_bpf_part,
	.layout_bytes = sizeof(struct python_process),
	.name_thread = name_thread,
	.read_side_stack = read_side_stack,
	.name_side_stack = name_side_stack,
	.role_of = role_of,
};
