/*
 * Perl 5. Its calls lie on a side stack, which one walk (walk/perl/walk.h) copies with their names:
 * in BPF for a running thread, and in live.c for a waiting one. decode.c turns the copy into
 * frames, and anchors.c puts those among the native frames.
 */
#include "runtime/perl/anchors.h"
#include "runtime/perl/live.h"
#include "runtime/perl/probe.h"

RUNTIME_BPF_PART(perl);

struct perl_reader {
	struct perl_live live;
	struct perl_stack stack;
};

static void *open_reader(void)
{
	return calloc(1, sizeof(struct perl_reader));
}

static void close_reader(void *shared)
{
	struct perl_reader *reader = shared;

	perl_stack_free(&reader->stack);
	free(reader);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	struct perl_image *image = instance->data;

	image->process.identity = instance->identity;
	image->process.variable.addr += instance->bias;
	image->process.cop.addr += instance->bias;
	instance->layout = &image->process;
	return CAUSE_NONE;
}

static struct cursor read_side_stack(const struct runtime_sample *sample, uint32_t max_depth)
{
	struct perl_reader *reader = sample->instance->shared;

	return perl_live_walk(&reader->live, sample, max_depth);
}

static int name_side_stack(const struct runtime_sample *sample, struct cursor items,
			   enum side_stack_end end, struct frame_list *list)
{
	struct perl_reader *reader = sample->instance->shared;

	return perl_decode(sample, items, &reader->stack, list)
		       ?: perl_add_anchors(sample, &reader->stack, end == SIDE_STACK_WHOLE, list);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	if (!runtime_file_holds(instance, frame))
		return ROLE_FOREIGN;
	return perl_function_of(instance, frame) <= PERL_FUNCTION_DEBUG_LOOP ? ROLE_EVALUATOR
									     : ROLE_PLUMBING;
}

const struct runtime perl_runtime = {
	.name = "Perl",
	.file_names = { "perl", "perl5*", "libperl*" },
	.recognise = perl_recognise,
	.data_bytes = sizeof(struct perl_image),
	.open = open_reader,
	.close = close_reader,
	.attach = attach,
	.bpf_part = &perl_bpf_part,
	.layout_bytes = sizeof(struct perl_process),
	.read_side_stack = read_side_stack,
	.name_side_stack = name_side_stack,
	.role_of = role_of,
};
