#include "unwind/unwinder.h"

#include "unwind/bpf_blocks.h"
#include "unwind/bpf_processes.h"
#include "unwind/bpf_slots.h"
#include "unwind/machine.h"

/*
 * A copy is wasteful if it is large, and holds few frames for its size: walking one frame in BPF
 * costs about as much as sending this many bytes. tests/bench/bench_unwind.py measures both.
 */
#define WASTEFUL_COPY_BYTES 8192
#define BYTES_PER_WALKED_FRAME 512

/* A process that ends soon is not worth its table, unless its stacks are cut without one. */
#define WASTEFUL_COPIES_BEFORE_WALK 8
#define WATCHED_MAX 4096

struct unwinder {
	struct rule_cache rules;
	struct walk walk;

	bool has_bpf_walk;
	int slots_fd;
	struct bpf_blocks blocks;
	struct bpf_processes processes;
	struct bpf_process *walked;	/* the current sample's process, if BPF walks it */
	struct hashmap wasteful_copies; /* by process */
	struct hashmap cut_programs;	/* by object: those that have needed the walk */
};

int unwinder_new(const struct unwinder_options *options, struct unwinder **unwinder)
{
	struct unwinder *made with_cleanup(unwinder_freep) = calloc(1, sizeof(*made));
	size_t depth = MIN(options->max_depth ?: UNWIND_DEPTH_DEFAULT, UNWIND_DEPTH_MAX);

	if (!made)
		return -ENOMEM;
	rule_cache_init(&made->rules);
	made->walk.rules = &made->rules;
	made->walk.max_depth = depth;
	made->walk.is_fp_only = options->mode == UNWIND_FP;
	made->walk.code_mask = machine_code_mask();
	made->walk.frames = calloc(depth, sizeof(*made->walk.frames));
	made->walk.uses = calloc(depth, sizeof(*made->walk.uses));
	if (!made->walk.frames || !made->walk.uses)
		return -ENOMEM;
	made->has_bpf_walk = options->mode != UNWIND_COPY && options->walk_rules_fd > 0 &&
			     options->walk_blocks_fd > 0 && options->walk_processes_fd > 0;
	made->slots_fd = options->walk_slots_fd;
	bpf_blocks_init(&made->blocks, options->walk_blocks_fd, options->walk_rules_fd,
			&made->rules);
	bpf_processes_init(&made->processes, options->walk_processes_fd, made->walk.is_fp_only);
	made->wasteful_copies = HASHMAP_INIT(uint64_t, uint32_t);
	made->cut_programs = HASHMAP_INIT(uint64_t, uint32_t);
	*unwinder = take_ptr(made);
	return 0;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	hashmap_free(&unwinder->cut_programs);
	hashmap_free(&unwinder->wasteful_copies);
	bpf_processes_free(&unwinder->processes);
	bpf_blocks_free(&unwinder->blocks);
	rule_cache_free(&unwinder->rules);
	free(unwinder->walk.frames);
	free(unwinder->walk.uses);
	free(unwinder);
}

static bool was_known(void *ctx, const struct sample_record *sample,
		      const struct unwind_frame *frame)
{
	const struct unwinder *unwinder = ctx;

	return unwinder->walked && bpf_process_knew(&unwinder->processes, unwinder->walked,
						    sample->walk_version, frame);
}

static uint32_t count_up(struct hashmap *counts, uint64_t key)
{
	uint32_t *count;

	if (counts->len >= WATCHED_MAX)
		hashmap_clear(counts);
	count = hashmap_put(counts, &key, NULL);
	return count ? ++*count : 0;
}

static bool is_worth_walking(struct unwinder *unwinder, const struct process *process, bool is_cut,
			     bool is_wasteful)
{
	if (process->ended_ns)
		return false;
	if (is_cut && process->main)
		count_up(&unwinder->cut_programs, process->main->id);
	if (is_cut || (process->main && unwinder->cut_programs.len &&
		       hashmap_get(&unwinder->cut_programs, &process->main->id)))
		return true;
	return is_wasteful &&
	       count_up(&unwinder->wasteful_copies, process->serial) >= WASTEFUL_COPIES_BEFORE_WALK;
}

/*
 * Gives BPF what it would have needed for the frames that it left to userspace. Returns whether
 * that includes new code with tables for the first of them.
 */
static bool teach(struct unwinder *unwinder, const struct process *process)
{
	const struct walk *walk = &unwinder->walk;
	bool has_tables = false, first_is_new = false;
	const struct mapping *last = NULL;

	for (size_t i = walk->checked_count; i < walk->count && walk->frames[i].mapping; i++) {
		const struct mapping *mapping = walk->frames[i].mapping;

		if (mapping != last) {
			bpf_process_map(&unwinder->processes, unwinder->walked, process, mapping);
			has_tables = !walk->is_fp_only && !mapping_is_jit(mapping);
			last = mapping;
		}
		if (has_tables && bpf_blocks_add(&unwinder->blocks, mapping->object, walk->uses[i]))
			first_is_new |= i == walk->checked_count && !walk->uses[i].code_serial;
	}
	return first_is_new;
}

static void steer_bpf(struct unwinder *unwinder, const struct process *process,
		      const struct sample_record *sample, enum cause cause)
{
	struct walk *walk = &unwinder->walk;
	size_t copied_frames = walk->count - walk->checked_count;
	bool met_new_code = false;
	bool is_cut = cause == CAUSE_STACK_TOO_LARGE || cause == CAUSE_STACK_ELSEWHERE;
	const size_t copy_bytes = sample_part(sample, PART_STACK).bytes;
	bool is_wasteful = copy_bytes > WASTEFUL_COPY_BYTES &&
			   copy_bytes > copied_frames * BYTES_PER_WALKED_FRAME;

	if (!unwinder->walked && is_worth_walking(unwinder, process, is_cut, is_wasteful))
		unwinder->walked = bpf_processes_add(&unwinder->processes, process, sample);
	if (!unwinder->walked)
		return;
	if (cause == CAUSE_STACK_TOO_LARGE)
		walk_look_beyond(walk);
	if (cause == CAUSE_STACK_TOO_LARGE || walk->memory.used_outer_word)
		bpf_slots_add(unwinder->slots_fd, sample, &walk->memory);
	if (is_cut || is_wasteful || walk->memory.used_outer_word || cause == CAUSE_MAPPING_CHANGED)
		met_new_code = teach(unwinder, process);
	bpf_process_send(&unwinder->processes, unwinder->walked, process);
	if (is_cut && met_new_code)
		bpf_blocks_add_around(&unwinder->blocks, walk->frames[walk->checked_count].mapping,
				      walk->uses[walk->checked_count].file_off,
				      cause == CAUSE_STACK_ELSEWHERE);
}

void unwinder_walk(struct unwinder *unwinder, const struct process *process,
		   const struct sample_record *sample, struct unwind_result *result)
{
	const uint16_t not_for_bpf =
		SAMPLE_NO_USER_STACK | SAMPLE_KERNEL_WALKED | SAMPLE_STILL_BLOCKED;

	unwinder->walked = bpf_processes_find(&unwinder->processes, process);
	result->cause = walk_run(&unwinder->walk, process, sample, was_known, unwinder);
	result->frames = unwinder->walk.frames;
	result->count = unwinder->walk.count;
	if (unwinder->has_bpf_walk && !(sample->flags & not_for_bpf))
		steer_bpf(unwinder, process, sample, result->cause);
}

void unwinder_forget(struct unwinder *unwinder, const struct process *process)
{
	bpf_processes_remove(&unwinder->processes, process->serial);
	hashmap_remove(&unwinder->wasteful_copies, &process->serial);
}
