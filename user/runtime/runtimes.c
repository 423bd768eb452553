#include "runtime/runtimes.h"

#include "runtime/placement.h"

struct runtimes {
	struct runtime_finder finder;
	struct cache processes; /* struct process_runtimes, by serial */
	uint32_t max_depth;

	/* For the sample that is being named. */
	struct frame_list list;		  /* one runtime's frames, and the text of all */
	VEC(struct runtime_frame) merged; /* the frames of all runtimes so far */
	size_t cut_index;		  /* the last native frame before a side stack was cut */
	enum cause cut_cause;
	struct metered_process metered;
};

static void release_process(void *value)
{
	process_runtimes_free(value);
}

struct runtimes *runtimes_new(const struct runtimes_options *options)
{
	struct runtimes *runtimes = malloc(sizeof(*runtimes));

	if (!runtimes)
		return NULL;
	*runtimes = (struct runtimes){
		.processes = { .max_entries = RUNTIMES_PROCESSES_MAX, .release = release_process },
		.max_depth = options->max_depth,
	};
	runtime_finder_init(&runtimes->finder, options->table, options->reads_frames);
	return runtimes;
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	cache_free(&runtimes->processes);
	runtime_finder_free(&runtimes->finder);
	frame_list_free(&runtimes->list);
	vec_free(&runtimes->merged);
	free(runtimes);
}

struct process_runtimes *runtimes_find(struct runtimes *runtimes, const struct process *process,
				       uint64_t time_ns)
{
	const uint64_t *key = &process->serial;
	struct process_runtimes *found = cache_get(&runtimes->processes, key, sizeof(*key));

	if (!found)
		found = cache_add(&runtimes->processes, key, sizeof(*key), sizeof(*found));
	if (found)
		runtime_finder_update(&runtimes->finder, process, time_ns, found);
	return found;
}

void runtimes_forget(struct runtimes *runtimes, const struct process *process)
{
	const struct runtime_finder *finder = &runtimes->finder;

	if (!cache_remove(&runtimes->processes, &process->serial, sizeof(process->serial)))
		return;
	for (size_t row = 0; finder->table[row]; row++) {
		if (finder->shared[row] && finder->table[row]->sweep)
			finder->table[row]->sweep(finder->shared[row], &runtimes->processes);
	}
}

static enum unwind_end step(const void *ctx, const struct code_claim *claim,
			    struct unwind_state *state, struct unwind_memory *memory,
			    struct frame_note *note)
{
	const struct process_runtimes *found = ctx;

	vec_for_each(instance, &found->instances) {
		if ((*instance)->number == claim->runtime)
			return (*instance)->runtime->step(*instance, state, memory, note);
	}
	return UNWIND_NO_RULE;
}

void runtimes_guide(const struct process_runtimes *found, struct unwind_guide *guide)
{
	guide->claims = found->claims.items;
	guide->claim_count = found->claims.len;
	guide->step = step;
	guide->step_ctx = found;
	guide->without_frame_pointer = found->generated->without_frame_pointer;
}

/* Moves the list's frames to their places among the other runtimes'. Both are in order. */
static enum cause merge_list(struct runtimes *runtimes)
{
	const struct runtime_frame *added = runtimes->list.frames.items;
	size_t old_count = runtimes->merged.len, added_count = runtimes->list.frames.len;
	struct runtime_frame *merged;

	runtimes->list.frames.len = 0;
	if (!added_count)
		return CAUSE_NONE;
	if (vec_splice(&runtimes->merged, old_count, 0, added_count))
		return CAUSE_INTERP_UNREADABLE;
	merged = runtimes->merged.items;
	for (size_t end = runtimes->merged.len; added_count; end--) {
		if (old_count &&
		    merged[old_count - 1].native_index > added[added_count - 1].native_index)
			merged[end - 1] = merged[--old_count];
		else
			merged[end - 1] = added[--added_count];
	}
	return CAUSE_NONE;
}

static enum cause name_stepped_frames(struct runtimes *runtimes,
				      const struct runtime_sample *sample, bool *bpf_missed)
{
	/* Where the walk in BPF stopped, if it ran. At a runtime's frame, a layout may be missing.
	 */
	const size_t first_unwalked = sample->record->walk_version
					      ? sample->native->count - sample->native->hints.count
					      : SIZE_MAX;
	const struct runtime_instance *instance = sample->instance;
	const struct unwind_result *native = sample->native;
	struct frame_list *list = &runtimes->list;
	enum cause note = CAUSE_NONE;

	list->frames.len = 0;
	for (size_t i = 0; i < native->stepped_count; i++) {
		const struct stepped_frame *stepped = &native->stepped[i];
		const size_t before = list->frames.len;
		enum cause cause;

		if (stepped->runtime != instance->number)
			continue;
		*bpf_missed |= stepped->index == first_unwalked;
		cause = instance->runtime->name_frame(sample, &native->frames[stepped->index],
						      &stepped->note, list);
		if (cause) {
			list->frames.len = before;
			note = cause;
		}
		for (size_t added = before; added < list->frames.len; added++)
			list->frames.items[added].native_index = stepped->index;
	}
	return merge_list(runtimes) ?: note;
}

/* Reads the header at the cursor. SIDE_STACK_GOES_ON unless it is of this instance's layout. */
static enum side_stack_end open_side_stack(struct cursor *stack,
					   const struct runtime_instance *instance)
{
	struct side_stack_header header;

	cursor_read(stack, &header, sizeof(header));
	return !stack->failed && header.identity == instance->identity
		       ? (enum side_stack_end)header.end
		       : SIDE_STACK_GOES_ON;
}

/* The instance's side stack among those that BPF put in the sample, opened as above. */
static enum side_stack_end find_side_stack(const struct runtime_sample *sample,
					   struct cursor *stack)
{
	const struct sample_part part = sample_part(sample->record, PART_SIDE_STACKS);
	struct cursor all = cursor_over(part.data, part.bytes);

	while (cursor_left(&all)) {
		struct cursor peek = all;
		struct side_stack_header header;
		enum side_stack_end end;

		cursor_read(&peek, &header, sizeof(header));
		if (peek.failed || header.size_bytes < sizeof(header))
			break;
		*stack = cursor_take(&all, header.size_bytes);
		end = open_side_stack(stack, sample->instance);
		if (end != SIDE_STACK_GOES_ON)
			return end;
	}
	return SIDE_STACK_GOES_ON;
}

struct cursor runtime_side_notes(const struct runtime_sample *sample)
{
	struct cursor notes = { 0 };

	return find_side_stack(sample, &notes) == SIDE_STACK_GOES_ON ? (struct cursor){ 0 } : notes;
}

/* Native frames beyond a cut side stack would show as if nothing were missing between. */
static void note_cut(struct runtimes *runtimes, enum side_stack_end end)
{
	const struct frame_list *list = &runtimes->list;

	if (!list->frames.len || vec_last(&list->frames)->native_index >= runtimes->cut_index)
		return;
	runtimes->cut_index = vec_last(&list->frames)->native_index;
	runtimes->cut_cause =
		end == SIDE_STACK_AT_MAX_DEPTH ? CAUSE_MAX_DEPTH : CAUSE_INTERP_TOO_DEEP;
}

/* Beyond a truncated native stack nothing orders two runtimes' frames, so the first one's stay. */
static void drop_unordered(struct runtimes *runtimes, size_t native_count)
{
	struct frame_list *list = &runtimes->list;

	if (!runtimes->merged.len || vec_last(&runtimes->merged)->native_index < native_count)
		return;
	while (list->frames.len && vec_last(&list->frames)->native_index >= native_count)
		list->frames.len--;
}

static enum cause name_side_stack(struct runtimes *runtimes, struct runtime_instance *instance,
				  const struct runtime_sample *sample, struct runtime_frames *named)
{
	const struct runtime *runtime = instance->runtime;
	struct frame_list *list = &runtimes->list;
	struct cursor stack = { 0 };
	enum side_stack_end end = find_side_stack(sample, &stack);

	instance->bpf_lacked_layout |= end == SIDE_STACK_GOES_ON;
	if (end == SIDE_STACK_GOES_ON && sample_is_wait(sample->record)) {
		stack = runtime->read_side_stack(sample, runtimes->max_depth);
		end = open_side_stack(&stack, instance);
		named->is_in_place = true;
	}
	if (end == SIDE_STACK_GOES_ON)
		return sample->record->flags & SAMPLE_BY_PERF ? CAUSE_INTERP_NEEDS_BPF
							      : CAUSE_INTERP_NOT_READY;
	list->frames.len = list->anchors.len = 0;
	if (end == SIDE_STACK_NO_FRAMES || end == SIDE_STACK_BROKEN ||
	    runtime->name_side_stack(sample, stack, end, list) ||
	    !placement_run(sample, list, end != SIDE_STACK_WHOLE))
		return CAUSE_INTERP_UNREADABLE;
	if (end != SIDE_STACK_WHOLE)
		note_cut(runtimes, end);
	drop_unordered(runtimes, sample->native->count);
	return merge_list(runtimes);
}

static void name_thread(struct buf *text, const struct runtime_sample *sample,
			struct runtime_frames *named)
{
	const char *name = sample->instance->runtime->name_thread(sample);
	const size_t offset = text->len;

	if (!name)
		return;
	buf_add(text, name, strlen(name) + 1);
	named->thread_name = buf_status(text) ? 0 : (uint32_t)offset + 1;
}

/* A runtime that has only generated code lacks nothing in a stack without any. */
static enum cause why_unattached(const struct runtime_sample *sample)
{
	const struct runtime_instance *instance = sample->instance;
	bool lacks_frames = instance->runtime->name_side_stack;

	for (size_t i = 0; !lacks_frames && i < sample->native->count; i++) {
		const struct mapping *mapping = sample->native->frames[i].mapping;

		lacks_frames = mapping && mapping_is_jit(mapping);
	}
	return instance->unsupported ?: lacks_frames ? CAUSE_INTERP_NOT_READY : CAUSE_NONE;
}

/* Returns the instance's note for the sample. */
static enum cause name_instance(struct runtimes *runtimes, struct runtime_instance *instance,
				const struct runtime_sample *sample, struct runtime_frames *named)
{
	const struct runtime *runtime = instance->runtime;
	struct runtime_sample metered = *sample;
	enum cause note = CAUSE_NONE, cause;

	instance->bpf_lacked_layout = false;
	if (!instance->is_attached)
		return why_unattached(sample);
	read_budget_refill(&instance->budget, sample->record->header.time_ns);
	metered_process_init(&runtimes->metered, sample->process, &instance->budget);
	metered.process = &runtimes->metered.process;
	runtimes->list.lacks_line = false;
	if (runtime->name_frame)
		note = name_stepped_frames(runtimes, &metered, &instance->bpf_lacked_layout);
	cause = runtime->name_side_stack ? name_side_stack(runtimes, instance, sample, named)
					 : CAUSE_NONE;
	if (runtime->add_marks)
		runtime->add_marks(sample, &runtimes->list);
	if (runtime->name_thread)
		name_thread(&runtimes->list.text, &metered, named);
	/* Nothing is missing from a thread that evaluates nothing. */
	if (cause)
		return placement_find_evaluator(sample, 0) < sample->native->count ? cause : note;
	return note ?: runtimes->list.lacks_line ? CAUSE_INTERP_NO_LINE : CAUSE_NONE;
}

static void cut_stacks(struct runtimes *runtimes, struct unwind_result *native)
{
	native->count = MIN(native->count, runtimes->cut_index + 1);
	native->cause = runtimes->cut_cause;
	while (runtimes->merged.len &&
	       vec_last(&runtimes->merged)->native_index > runtimes->cut_index)
		runtimes->merged.len--;
}

void runtimes_name(struct runtimes *runtimes, struct process_runtimes *found,
		   const struct process *process, const struct sample_record *record,
		   struct unwind_result *native, struct runtime_frames *named)
{
	struct buf *text = &runtimes->list.text;

	*named = (struct runtime_frames){ 0 };
	if (!found->instances.len)
		return;
	if (text->failed)
		buf_free(text);
	buf_truncate(text, 0);
	runtimes->merged.len = 0;
	runtimes->cut_index = SIZE_MAX;
	memset(runtimes->list.marks, 0, sizeof(runtimes->list.marks));
	runtimes->list.retries_wait = false;
	vec_for_each(instance, &found->instances) {
		const struct runtime_sample sample = { *instance, process, record, native };
		const enum cause note = name_instance(runtimes, *instance, &sample, named);

		if (named->note)
			continue;
		named->note = note;
		if (note && note == (*instance)->unsupported)
			named->note_subject = (*instance)->release;
	}
	if (runtimes->cut_index != SIZE_MAX)
		cut_stacks(runtimes, native);
	named->frames = runtimes->merged.items;
	named->count = runtimes->merged.len;
	memcpy(named->marks, runtimes->list.marks, sizeof(named->marks));
	named->retries_wait = runtimes->list.retries_wait;
	named->text = text->data;
	named->text_bytes = text->len;
	placement_limit(named, native, runtimes->max_depth);
}
