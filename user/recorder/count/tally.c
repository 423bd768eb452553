#include "recorder/count/tally.h"

#include "proc/object_store.h"
#include "profile/frames/wakers.h"

struct tally *tally_new(const struct tally_context *context)
{
	struct tally *tally with_cleanup(tally_freep) = calloc(1, sizeof(*tally));

	if (!tally)
		return NULL;
	tally->context = context;
	tally->profile = profile_new();
	locator_init(&tally->locator, tally->profile);
	tally->labels = (struct sample_labels){ .profile = tally->profile,
						.cgroups = context->cgroups,
						.has_task = context->task_labels,
						.has_state = context->state_label };
	sample_labels_init(&tally->labels);
	if (!tally->profile || kernel_stack_init(&tally->kernel, context->kernel))
		return NULL;
	return take_ptr(tally);
}

void tally_free(struct tally *tally)
{
	if (!tally)
		return;
	vec_free(&tally->stack);
	sample_labels_free(&tally->labels);
	kernel_stack_free(&tally->kernel);
	locator_free(&tally->locator);
	if (tally->profile)
		profile_free(tally->profile);
	free(tally);
}

static int push_named(struct tally *tally, enum frame_kind kind, struct symbol_frame frame)
{
	uint32_t location;

	return locator_add_named(&tally->locator, kind, &frame, 1, &location)
		       ?: vec_push(&tally->stack, location);
}

static int push_mark(struct tally *tally, const char *name)
{
	return push_named(tally, FRAME_MARK, (struct symbol_frame){ .name = name });
}

/* Pushes the runtime's frames, from `*next` on, that stand in for native frames up to an index. */
static int push_runtime_frames(struct tally *tally, const struct runtime_frames *named,
			       size_t native_index, size_t *next)
{
	int ret = 0;

	for (; !ret && *next < named->count && named->frames[*next].native_index <= native_index;
	     (*next)++) {
		const struct runtime_frame *frame = &named->frames[*next];

		if (frame->is_folded)
			continue;
		ret = push_named(tally, FRAME_INTERP,
				 (struct symbol_frame){ .name = named->text + frame->function,
							.file = named->text + frame->file,
							.line = frame->line });
	}
	return ret;
}

static int push_runtime_marks(struct tally *tally, const struct runtime_frames *named,
			      size_t native_index)
{
	static const char *const names[RUNTIME_MARKS] = {
		[RUNTIME_MARK_GIL_WAIT] = FRAME_NAME_GIL,
		[RUNTIME_MARK_GC] = FRAME_NAME_GC,
		[RUNTIME_MARK_JIT] = FRAME_NAME_JIT,
	};
	int ret = 0;

	for (size_t mark = 0; !ret && mark < RUNTIME_MARKS; mark++) {
		if (named->marks[mark] == native_index + 1)
			ret = push_mark(tally, names[mark]);
	}
	return ret;
}

static int locate_native_frame(struct tally *tally, const struct walk *walk,
			       const struct unwind_frame *frame, uint32_t *location)
{
	const struct mapping *mapping = frame->mapping;

	if (!mapping)
		return profile_add_location(tally->profile,
					    &(struct profile_location){ .cause = CAUSE_NO_MAPPING },
					    location);
	if (walk->jit && mapping_is_jit(mapping))
		return locator_add_code(
			&tally->locator,
			&(struct code_frame){ .namer = jit_source_namer(walk->jit),
					      .kind = FRAME_JIT,
					      .runtime_addr = frame->runtime_addr,
					      .time_ns = walk->sample->header.time_ns,
					      .process_serial = walk->process->serial },
			location);
	return locator_add_file(&tally->locator, mapping->object,
				mapping_file_off(mapping, frame->runtime_addr), location);
}

static int push_user_frames(struct tally *tally, const struct walk *walk)
{
	const struct runtime_frames *named = &walk->named;
	size_t next = 0;
	int ret = 0;

	for (size_t i = 0; !ret && i < walk->user.count; i++) {
		uint32_t location;

		ret = push_runtime_marks(tally, named, i);
		if (ret)
			break;
		if (next < named->count && named->frames[next].native_index == i)
			ret = push_runtime_frames(tally, named, i, &next);
		else
			ret = locate_native_frame(tally, walk, &walk->user.frames[i], &location)
				      ?: vec_push(&tally->stack, location);
	}
	return ret ?: push_runtime_frames(tally, named, SIZE_MAX, &next);
}

static int push_walk(struct tally *tally, const struct walk *walk)
{
	int ret = 0;

	for (size_t i = 0; i < walk->user.count; i++) {
		const struct unwind_frame *frame = &walk->user.frames[i];

		if (frame->mapping && frame->mapping->object)
			locator_expect_file(&tally->locator, frame->mapping->object,
					    mapping_file_off(frame->mapping, frame->runtime_addr));
	}
	if (sample_part_words(walk->sample, PART_KERNEL_FRAMES))
		ret = kernel_stack_locate(&tally->kernel, &tally->locator, walk->sample,
					  &tally->stack);
	ret = ret ?: push_user_frames(tally, walk);
	return ret ?: walk->user.cause ? push_mark(tally, FRAME_NAME_TRUNCATED) : 0;
}

static int push_waker(struct tally *tally, struct wake wake)
{
	char mark[sizeof(FRAME_NAME_WAKER_INTERRUPT) + SAMPLE_NAME_BYTES] =
		FRAME_NAME_WAKER_INTERRUPT;

	if (wake.kind == WAKE_NONE)
		return 0;
	if (wake.kind != WAKE_KNOWN)
		return push_mark(tally, wake.kind == WAKE_NOT_YET ? FRAME_NAME_NOT_WOKEN
								  : FRAME_NAME_WAKER_UNKNOWN);
	if (!(wake.waker->sample->flags & SAMPLE_OF_INTERRUPT))
		snprintf(mark, sizeof(mark), FRAME_PREFIX_WAKER "%.*s]", SAMPLE_NAME_BYTES - 1,
			 wake.waker->sample->process_name);
	return push_walk(tally, wake.waker) ?: push_mark(tally, mark);
}

static int note_main_program(struct tally *tally, const struct process *process)
{
	if (tally->profile->meta.main_mapping || !process || !process->main ||
	    process->pid != tally->context->main_pid)
		return 0;
	return locator_add_mapping(&tally->locator, process->main,
				   &tally->profile->meta.main_mapping);
}

static const char *thread_name_of(const struct runtime_frames *named)
{
	return named->thread_name ? named->text + named->thread_name - 1 : NULL;
}

int tally_add(struct tally *tally, const struct walk *walk, enum thread_state state, int64_t count,
	      int64_t weight)
{
	struct profile_sample sample = {
		.count = count,
		.weight = weight,
		.source = tally->context->profile_sources[walk->sample->header.source]
	};
	int ret;

	tally->stack.len = 0;
	ret = note_main_program(tally, walk->process);
	if (!ret && state == THREAD_RUNNABLE)
		ret = push_mark(tally, FRAME_NAME_RUNNABLE);
	ret = ret ?: push_waker(tally, walk->wake) ?: push_walk(tally, walk);
	ret = ret
		      ?: profile_add_stack(tally->profile, tally->stack.items, tally->stack.len,
					   &sample.stack);
	ret = ret
		      ?: sample_labels_find(&tally->labels, walk->sample,
					    thread_name_of(&walk->named), state, &sample.labels);
	return ret ?: profile_add_sample(tally->profile, &sample);
}

size_t tally_count_orphans(const struct tally *tally, unsigned int tallies)
{
	size_t count = 0;

	hashmap_for_each(struct object *, object, &tally->locator.objects)
		count += object_is_orphaned(*object, tallies);
	return count;
}
