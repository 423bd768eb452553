/*
 * Ruby (CRuby) 3.1 to 4.0. Its frames lie on a side stack, which one walk (walk/ruby/walk.h) copies
 * with their names: in BPF for a running thread, and in live.c for a waiting one. decode.c turns
 * the copy into calls, and places.c puts those among the native frames. Compiled code keeps the
 * same side stack, and needs only a step over its native frames (walk/ruby/step.h).
 */
#include "runtime/placement.h"
#include "runtime/ruby/places.h"
#include "runtime/ruby/probe.h"
#include "runtime/ruby/thread_names.h"
#include "walk/ruby/step.h"

#define USER_ADDRESS_MAX ((1ULL << 48) - 1)

RUNTIME_BPF_PART(ruby);

struct ruby_reader {
	struct ruby_live live;
	struct ruby_stack stack;
	struct cache function_sizes;
	struct ruby_thread_names names;
};

static void *open_reader(void)
{
	struct ruby_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->function_sizes.max_entries = RUBY_FUNCTIONS_MAX;
	ruby_thread_names_init(&reader->names);
	return reader;
}

static void sweep(void *shared, const struct cache *processes)
{
	struct ruby_reader *reader = shared;

	cache_sweep(&reader->names.threads, processes);
}

static void close_reader(void *shared)
{
	struct ruby_reader *reader = shared;

	ruby_thread_names_free(&reader->names);
	cache_free(&reader->function_sizes);
	vec_free(&reader->stack.calls);
	free(reader);
}

static enum cause attach(struct runtime_instance *instance, const struct process *process UNUSED)
{
	struct ruby_process *ruby = instance->data;

	ruby->identity = instance->identity;
	ruby_relocate(ruby, instance->bias);
	instance->layout = ruby;
	instance->claims[instance->claim_count++] =
		(struct code_claim){ .end = USER_ADDRESS_MAX, .is_generated_only = true };
	return CAUSE_NONE;
}

static enum unwind_end step(const struct runtime_instance *instance, struct unwind_state *state,
			    struct unwind_memory *memory, struct frame_note *note UNUSED)
{
	return ruby_step(instance->data, state, memory);
}

static struct cursor read_side_stack(const struct runtime_sample *sample, uint32_t max_depth)
{
	struct ruby_reader *reader = sample->instance->shared;

	return ruby_live_walk(&reader->live, sample, max_depth);
}

/*
 * Only for a stripped file: elsewhere the collector has its name. No frame shows where it starts,
 * so the mark goes under Ruby's innermost one. A thread that waits for the lock, or sleeps, also
 * seems to hold it, but is in a system call.
 */
static void mark_collection(const struct runtime_sample *sample, struct frame_list *list)
{
	const bool is_in_kernel =
		sample->record->flags & SAMPLE_IN_KERNEL || sample_is_wait(sample->record);
	size_t index = 0;

	while (index < sample->native->count && placement_role(sample, index) == ROLE_FOREIGN)
		index++;
	if (index < sample->native->count && !(index && is_in_kernel))
		frame_list_mark(list, RUNTIME_MARK_GC, index);
}

static int name_side_stack(const struct runtime_sample *sample, struct cursor items,
			   enum side_stack_end end, struct frame_list *list)
{
	struct ruby_reader *reader = sample->instance->shared;
	const int ret = ruby_decode(sample, items, &list->text, &reader->stack);

	if (ret)
		return ret;
	if (reader->stack.context.is_collecting)
		mark_collection(sample, list);
	ruby_thread_names_learn(&reader->names, sample, reader->stack.context.thread_addr);
	return ruby_place(&reader->function_sizes, sample, &reader->stack, end == SIDE_STACK_WHOLE,
			  list);
}

static const char *name_thread(const struct runtime_sample *sample)
{
	struct ruby_reader *reader = sample->instance->shared;

	return ruby_thread_names_get(&reader->names, sample);
}

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.file_names = { "ruby*", "libruby*" },
	.command_names = "bundle*",
	.recognise = ruby_recognise,
	.data_bytes = sizeof(struct ruby_process),
	.open = open_reader,
	.close = close_reader,
	.sweep = sweep,
	.attach = attach,
	.bpf_part = &ruby_bpf_part,
	.layout_bytes = sizeof(struct ruby_process),
	.step = step,
	.name_thread = name_thread,
	.read_side_stack = read_side_stack,
	.name_side_stack = name_side_stack,
	.role_of = ruby_role_of,
};
