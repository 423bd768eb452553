/*
 * CPython 3.10 to 3.13. Its frames lie on a side stack, which one walk (walk/python/walk.h) copies
 * with their names: in BPF for a running thread, and in live.c for a waiting one. decode.c turns
 * the copy into frames. The trampolines of `-X perf` are named by its perf map.
 */
#include "runtime/python/decode.h"

RUNTIME_BPF_PART(python);

struct python_reader {
	struct python_live stack;
	struct python_decoder decoder;
};

static void *open_reader(void)
{
	struct python_reader *reader = calloc(1, sizeof(*reader));

	if (reader)
		python_decoder_init(&reader->decoder);
	return reader;
}

static void close_reader(void *shared)
{
	struct python_reader *reader = shared;

	python_decoder_free(&reader->decoder);
	free(reader);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	struct python_image *image = instance->data;

	image->process.identity = instance->identity;
	image->process.root_addr += instance->bias;
	image->eval_start += instance->bias;
	image->eval_end += instance->bias;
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

	return python_decode(&reader->decoder, sample, items, end, list);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	const struct python_image *image = instance->data;

	if (!runtime_file_holds(instance, frame))
		return ROLE_FOREIGN;
	return frame->runtime_addr >= image->eval_start && frame->runtime_addr < image->eval_end
		       ? ROLE_EVALUATOR
		       : ROLE_PLUMBING;
}

static const struct generated_code generated = { .writer.without_map = CAUSE_PYTHON_NO_MAP };

const struct runtime python_runtime = {
	.name = "CPython",
	.file_names = { "python*", "libpython*" },
	.generated = &generated,
	.recognise = python_recognise,
	.data_bytes = sizeof(struct python_image),
	.open = open_reader,
	.close = close_reader,
	.attach = attach,
	.bpf_part = python_bpf_part,
	.bpf_part_end = python_bpf_part_end,
	.layout_bytes = sizeof(struct python_process),
	.read_side_stack = read_side_stack,
	.name_side_stack = name_side_stack,
	.role_of = role_of,
};
