#include "steering/steering.h"

#include "steering/blocks.h"
#include "steering/layouts.h"
#include "steering/processes.h"
#include "steering/slots.h"

/*
 * A copy is wasteful if it is large, and holds few frames for its size: walking one frame in BPF
 * costs about as much as sending this many bytes. tests/bench/bench_unwind.py measures both.
 */
#define WASTEFUL_COPY_BYTES 8192
#define BYTES_PER_WALKED_FRAME 512
#define WASTEFUL_FAR_BYTES (64 * KIB) /* so much may hold a frame that is better left out */

/* A process that ends soon is not worth its table, unless its stacks are cut without one. */
#define WASTEFUL_COPIES_BEFORE_WALK 8
#define WATCHED_MAX 4096

struct steering {
	struct steering_options options;
	struct bpf_blocks blocks;
	struct bpf_processes processes;
	struct bpf_process *walked;   /* the current sample's process, if BPF walks it */
	struct cache wasteful_copies; /* how many there were, by the process's serial */
	struct cache cut_programs;    /* the same for cut stacks, by the main program's object */
};

struct steering *steering_new(const struct steering_options *options)
{
	struct steering *steering = malloc(sizeof(*steering));

	if (!steering)
		return NULL;
	*steering = (struct steering){ .options = *options,
				       .wasteful_copies.max_entries = WATCHED_MAX,
				       .cut_programs.max_entries = WATCHED_MAX };
	bpf_blocks_init(&steering->blocks, options->tables, unwinder_rules(options->unwinder));
	bpf_processes_init(&steering->processes, options->tables, options->is_fp_only);
	return steering;
}

void steering_free(struct steering *steering)
{
	if (!steering)
		return;
	cache_free(&steering->cut_programs);
	cache_free(&steering->wasteful_copies);
	bpf_processes_free(&steering->processes);
	bpf_blocks_free(&steering->blocks);
	free(steering);
}

static bool bpf_knew(const void *ctx, uint32_t version, const struct unwind_frame *frame)
{
	const struct steering *steering = ctx;

	return steering->walked &&
	       bpf_process_knew(&steering->processes, steering->walked, version, frame);
}

void steering_guide(struct steering *steering, const struct process *process,
		    struct unwind_guide *guide)
{
	steering->walked = bpf_processes_find(&steering->processes, process);
	guide->bpf_knew = bpf_knew;
	guide->bpf_ctx = steering;
}

static uint32_t count_up(struct cache *counts, uint64_t key)
{
	uint32_t *count = cache_get(counts, &key, sizeof(key));

	if (!count)
		count = cache_add(counts, &key, sizeof(key), sizeof(*count));
	return count ? ++*count : 0;
}

static bool is_worth_walking(struct steering *steering, const struct process *process, bool is_cut,
			     bool is_wasteful)
{
	struct object *program = process->main;

	if (is_cut && program)
		count_up(&steering->cut_programs, program->id);
	if (is_cut || (program && steering->cut_programs.len &&
		       cache_get(&steering->cut_programs, &program->id, sizeof(program->id))))
		return true;
	return is_wasteful &&
	       count_up(&steering->wasteful_copies, process->serial) >= WASTEFUL_COPIES_BEFORE_WALK;
}

/*
 * Gives BPF the ranges and rules of the frames that it left to userspace. Returns whether the first
 * of them lies in code with unwind tables that BPF had not been given.
 */
static bool send_rules(struct steering *steering, const struct process *process,
		       const struct unwind_hints *hints)
{
	bool has_tables = false, first_is_new = false;
	const struct mapping *last = NULL;

	for (size_t i = 0; i < hints->count && hints->frames[i].mapping; i++) {
		const struct mapping *mapping = hints->frames[i].mapping;

		if (mapping != last) {
			bpf_process_map(&steering->processes, steering->walked, process, mapping);
			has_tables = !steering->options.is_fp_only && !mapping_is_jit(mapping);
			last = mapping;
		}
		if (has_tables &&
		    bpf_blocks_add(&steering->blocks, mapping->object, hints->uses[i]))
			first_is_new |= !i && !hints->uses[i].code_serial;
		if (!has_tables)
			bpf_blocks_add_generated(&steering->blocks, process,
						 hints->frames[i].runtime_addr,
						 hints->uses[i].code_serial);
	}
	return first_is_new;
}

void steering_learn(struct steering *steering, const struct process *process,
		    const struct process_runtimes *runtimes, const struct sample_record *sample,
		    const struct unwind_result *walk)
{
	const uint32_t not_for_bpf =
		SAMPLE_NO_USER_STACK | SAMPLE_KERNEL_WALKED | SAMPLE_STILL_BLOCKED;
	const size_t copy_bytes = sample_part(sample, PART_STACK).bytes;
	const size_t far_bytes = sample_part(sample, PART_FAR_MEMORY).bytes;
	const enum cause cause = walk->cause;
	const bool is_cut = cause == CAUSE_STACK_TOO_LARGE || cause == CAUSE_STACK_ELSEWHERE;
	const bool left_copy = is_cut || walk->hints.used_far_memory;
	const bool is_wasteful =
		far_bytes || (copy_bytes > WASTEFUL_COPY_BYTES &&
			      copy_bytes > walk->hints.count * BYTES_PER_WALKED_FRAME);
	struct unwind_hints hints = walk->hints;
	bool met_new_code = false;

	if (!steering->options.walks_in_bpf || sample->flags & not_for_bpf)
		return;
	if (cause == CAUSE_STACK_ELSEWHERE)
		bpf_slots_add_link(steering->options.tables, sample, &hints);
	if (!steering->walked && !process->ended_ns &&
	    (runtimes->prefers_bpf_step ||
	     is_worth_walking(steering, process, left_copy, is_wasteful)))
		steering->walked = bpf_processes_add(&steering->processes, process, sample);
	if (!steering->walked)
		return;
	if (cause == CAUSE_STACK_TOO_LARGE)
		unwinder_look_beyond(steering->options.unwinder, &hints);
	if (cause == CAUSE_STACK_TOO_LARGE || hints.used_outer_word ||
	    (hints.used_far_memory && far_bytes > WASTEFUL_FAR_BYTES))
		bpf_slots_add(steering->options.tables, sample, &hints);
	if (cause == CAUSE_STACK_ELSEWHERE)
		bpf_slots_add_other_stack(steering->options.tables, sample, hints.failed_addr);
	if (is_cut || is_wasteful || hints.used_outer_word || cause == CAUSE_MAPPING_CHANGED ||
	    (runtimes->prefers_bpf_step && walk->stepped_count))
		met_new_code = send_rules(steering, process, &hints);
	if (!steering->options.is_fp_only)
		bpf_process_set_claims(&steering->processes, steering->walked,
				       runtimes->claims.items, runtimes->claims.len);
	bpf_process_send(&steering->processes, steering->walked, process);
	if (left_copy && met_new_code)
		bpf_blocks_add_around(&steering->blocks, hints.frames[0].mapping,
				      hints.uses[0].file_off, cause == CAUSE_STACK_ELSEWHERE);
}

void steering_send_layouts(struct steering *steering, const struct process *process,
			   const struct process_runtimes *runtimes,
			   const struct sample_record *sample)
{
	if (runtimes->instances.len)
		bpf_layouts_send(steering->options.tables, steering->options.system, process,
				 runtimes, sample);
}

void steering_forget(struct steering *steering, const struct process *process)
{
	bpf_processes_remove(&steering->processes, process->serial);
	cache_remove(&steering->wasteful_copies, &process->serial, sizeof(process->serial));
}
