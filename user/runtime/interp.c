#include "runtime/interp.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "proc/procfs.h"
#include "runtime/finder.h"
#include "runtime/placement.h"

#define PROCESSES_MAX 8192
#define RESEND_INTERVAL_NS (50 * NS_PER_MS)

struct known_process {
	struct interp_image image;
	uint64_t sent_ns; /* when BPF was last told; 0 if never */
	uint64_t generation;
};

struct interps {
	struct interps_options options;
	struct interp_finder finder;
	struct hashmap processes; /* by serial */
	void *readers[INTERP_LANGUAGES];
	struct interp_draft draft;
};

struct interps *interps_new(const struct interps_options *options)
{
	struct interps *interps = calloc(1, sizeof(*interps));

	if (interps) {
		interps->options = *options;
		interp_finder_init(&interps->finder);
		interps->processes = HASHMAP_INIT(uint64_t, struct known_process);
	}
	return interps;
}

void interps_free(struct interps *interps)
{
	if (!interps)
		return;
	for (size_t i = 0; i < INTERP_LANGUAGES; i++) {
		if (interps->readers[i])
			interp_languages[i]->reader_free(interps->readers[i]);
	}
	interp_finder_free(&interps->finder);
	hashmap_free(&interps->processes);
	vec_free(&interps->draft.frames);
	vec_free(&interps->draft.places);
	buf_free(&interps->draft.text);
	free(interps);
}

/* NULL if it has no interpreter. */
static struct known_process *find_process(struct interps *interps, const struct process *process)
{
	struct known_process *known = hashmap_get(&interps->processes, &process->serial);

	if (!known || known->generation != process->mappings.generation) {
		if (!known && interps->processes.len >= PROCESSES_MAX)
			hashmap_clear(&interps->processes);
		known = hashmap_put(&interps->processes, &process->serial, NULL);
		if (!known)
			return NULL;
		interp_finder_find(&interps->finder, process, known->generation, &known->image);
		known->generation = process->mappings.generation;
	}
	return known->image.language ? known : NULL;
}

/* If the PID has gone to another program by now, the identity keeps its samples from being used. */
static void send_layout(struct interps *interps, struct known_process *known,
			const struct process *process)
{
	struct proc_stat stat;

	if (!procfs_read_stat(interps->options.proc_fd, process->live_tid, &stat) &&
	    !stat.is_zombie) {
		/* The kernel sets it last, so the exec is not over yet. */
		if (!stat.code_start)
			return;
		bpf_map_update_elem(interps->options.layouts_fd,
				    &(struct interp_key){ stat.code_start, stat.stack_start },
				    &known->image.layout, BPF_ANY);
	}
	known->sent_ns = monotonic_ns();
}

void interps_prepare(struct interps *interps, const struct process *process)
{
	struct known_process *known = find_process(interps, process);

	if (known && !known->image.unsupported && !known->sent_ns)
		send_layout(interps, known, process);
}

void interps_forget(struct interps *interps, const struct process *process)
{
	hashmap_remove(&interps->processes, &process->serial);
}

/* Reads a part's start. INTERP_GOES_ON if it is absent, or was read with another layout. */
static enum interp_end open_part(struct cursor *part, const struct interp_image *image)
{
	struct interp_part start;

	cursor_read(part, &start, sizeof(start));
	return start.identity == image->layout.identity ? (enum interp_end)start.end
							: INTERP_GOES_ON;
}

static enum cause fill_draft(struct interps *interps, const struct interp_subject *subject,
			     struct cursor part, enum interp_end end)
{
	const struct interp_image *image = subject->image;
	struct interp_draft *draft = &interps->draft;

	if (end == INTERP_GOES_ON)
		return CAUSE_INTERP_NOT_READY;
	if (end == INTERP_NO_FRAMES || end == INTERP_BROKEN)
		return CAUSE_INTERP_UNREADABLE;
	if (draft->text.failed)
		buf_free(&draft->text);
	buf_truncate(&draft->text, 0);
	draft->frames.len = draft->places.len = 0;
	draft->lacks_line = false;
	if (image->language->decode(interps->readers[image->layout.kind], subject, part, end,
				    draft) ||
	    !placement_run(subject, draft, end != INTERP_WHOLE))
		return CAUSE_INTERP_UNREADABLE;
	return CAUSE_NONE;
}

static void finish_stack(struct interps *interps, enum interp_end end, struct unwind_result *native,
			 struct interp_stack *stack)
{
	struct interp_draft *draft = &interps->draft;

	if (end != INTERP_WHOLE && draft->frames.len) {
		native->count =
			MIN(native->count, vec_last(&draft->frames)->native_index + (size_t)1);
		native->cause =
			end == INTERP_AT_MAX_DEPTH ? CAUSE_MAX_DEPTH : CAUSE_INTERP_TOO_DEEP;
	}
	placement_limit(draft, native, interps->options.max_depth);
	stack->frames = draft->frames.items;
	stack->count = draft->frames.len;
	stack->text = draft->text.data;
	stack->text_bytes = draft->text.len;
	stack->note = draft->lacks_line ? CAUSE_INTERP_NO_LINE : CAUSE_NONE;
}

static enum cause read_stack(struct interps *interps, struct known_process *known,
			     const struct interp_subject *subject, struct unwind_result *native,
			     struct interp_stack *stack)
{
	const struct interp_language *language = known->image.language;
	void **reader = &interps->readers[known->image.layout.kind];
	const struct sample_record *sample = subject->sample;
	const struct sample_part sent = sample_part(sample, PART_INTERP);
	struct cursor part = cursor_over(sent.data, sent.bytes);
	enum interp_end end = open_part(&part, &known->image);
	enum cause cause;

	*reader = *reader ?: language->reader_new();
	if (!*reader)
		return CAUSE_INTERP_UNREADABLE;
	if (end == INTERP_GOES_ON &&
	    (!known->sent_ns || (!(sample->flags & SAMPLE_STILL_BLOCKED) &&
				 sample->header.time_ns > known->sent_ns + RESEND_INTERVAL_NS)))
		send_layout(interps, known, subject->process);
	if (end == INTERP_GOES_ON && sample_is_wait(sample)) {
		part = language->walk(*reader, subject, interps->options.max_depth);
		end = open_part(&part, &known->image);
		stack->is_in_place = true;
	}
	cause = fill_draft(interps, subject, part, end);
	if (!cause)
		finish_stack(interps, end, native, stack);
	return cause;
}

void interps_read(struct interps *interps, const struct process *process,
		  const struct sample_record *sample, struct unwind_result *native,
		  struct interp_stack *stack)
{
	struct known_process *known = find_process(interps, process);
	struct interp_subject subject = { NULL, process, sample, native };
	enum cause cause;

	*stack = (struct interp_stack){ 0 };
	if (!known)
		return;
	subject.image = &known->image;
	if (known->image.unsupported) {
		stack->note = known->image.unsupported;
		return;
	}
	cause = read_stack(interps, known, &subject, native, stack);
	/* Nothing is missing from a thread that evaluates nothing. */
	if (cause && placement_find_eval(&subject, 0) < native->count)
		stack->note = cause;
}
