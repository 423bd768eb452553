/*
 * PHP 7.4 to 8.5. Its frames lie on a side stack, which one walk (walk/php/walk.h) copies with
 * their names: in BPF for a running thread, and here for a waiting one. decode.c turns the copy
 * into frames, and anchors.c ties those to native ones. Code that opcache's JIT has compiled keeps
 * the same side stack, and needs only a step (walk/php/step.h).
 */
#include "runtime/php/anchors.h"
#include "runtime/side_live.h"
#include "walk/php/step.h"
#include "walk/php/walk.h"

RUNTIME_BPF_PART(php);

struct php_reader {
	struct side_live live;
	struct php_walker walker;
	php_entries entries;
};

SIDE_INLINE struct php_walker *php_walker_of(side_handle live)
{
	return &((struct php_reader *)live)->walker;
}

static void *open_reader(void)
{
	return calloc(1, sizeof(struct php_reader));
}

static void close_reader(void *shared)
{
	struct php_reader *reader = shared;

	vec_free(&reader->entries);
	free(reader);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	struct php_process *php = &((struct php_image *)instance->data)->process;

	php->identity = instance->identity;
	php->globals.addr += instance->bias;
	if (php->thread_block.offset_addr)
		php->thread_block.offset_addr += instance->bias;
	if (php->frameless_addr)
		php->frameless_addr += instance->bias;
	if (php->evaluator.body_addr)
		php->evaluator.body_addr += instance->bias;
	for (size_t i = 0; i < PHP_EVALUATOR_CALLERS; i++)
		php->evaluator.callers[i].start += instance->bias;
	instance->layout = php;
	return CAUSE_NONE;
}

static void claim_code(struct runtime_instance *instance, const struct process *process)
{
	const struct php_process *php = instance->layout;

	instance->claim_count = 0;
	address_space_for_each(mapping, &process->mappings, 0) {
		if (php->evaluator.body_addr && php_is_jit_buffer(mapping) &&
		    instance->claim_count < RUNTIME_CLAIMS_MAX)
			instance->claims[instance->claim_count++] =
				(struct code_claim){ .start = mapping->start, .end = mapping->end };
	}
}

static enum unwind_end step(const struct runtime_instance *instance, struct unwind_state *state,
			    struct unwind_memory *memory, struct frame_note *note UNUSED)
{
	const struct php_process *php = instance->layout;

	return php_step(&php->evaluator, state, memory);
}

/* Compiled code is a part of the call of execute_ex() that follows it. */
static enum cause name_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
			     const struct frame_note *note UNUSED, struct frame_list *list)
{
	const bool has_caller = frame + 1 < sample->native->frames + sample->native->count;

	return has_caller && frame_list_fold(list) ? CAUSE_INTERP_UNREADABLE : CAUSE_NONE;
}

static struct cursor read_side_stack(const struct runtime_sample *sample, uint32_t max_depth)
{
	const struct php_process *php = sample->instance->layout;
	struct php_reader *reader = sample->instance->shared;
	int end;

	reader->live.process = sample->process;
	/* A frame saves its instruction before it calls anything that waits. */
	end = php_begin(&reader->live, &reader->walker, php, sample->record->thread_pointer, 0,
			max_depth);
	for (uint32_t i = 0; end == SIDE_STACK_GOES_ON && i < PHP_FRAME_STEPS(max_depth); i++)
		end = php_frame_step(&reader->live);
	return side_live_result(&reader->live, &reader->walker.part, php->identity,
				end ?: SIDE_STACK_AT_MAX_DEPTH);
}

static int name_side_stack(const struct runtime_sample *sample, struct cursor items,
			   enum side_stack_end end, struct frame_list *list)
{
	struct php_reader *reader = sample->instance->shared;

	return php_decode(sample, items, list, &reader->entries)
		       ?: php_add_anchors(sample, &reader->entries, end == SIDE_STACK_WHOLE, list);
}

static enum native_role role_of(const struct runtime_instance *instance,
				const struct unwind_frame *frame)
{
	const struct php_image *image = instance->data;

	if (!runtime_file_holds(instance, frame))
		return ROLE_FOREIGN;
	return code_parts_hold(&image->evaluator, frame->runtime_addr - instance->bias)
		       ? ROLE_EVALUATOR
		       : ROLE_PLUMBING;
}

static const struct generated_code generated = { .writer.without_map = CAUSE_PHP_NO_MAP };

const struct runtime php_runtime = {
	.name = "PHP",
	.file_names = { "php*", "libphp*", "mod_php*" },
	.generated = &generated,
	.recognise = php_recognise,
	.data_bytes = sizeof(struct php_image),
	.open = open_reader,
	.close = close_reader,
	.attach = attach,
	.claim_code = claim_code,
	.bpf_part = &php_bpf_part,
	.layout_bytes = sizeof(struct php_process),
	.step = step,
	.name_frame = name_frame,
	.read_side_stack = read_side_stack,
	.name_side_stack = name_side_stack,
	.role_of = role_of,
};
