#include "unwind/unwinder.h"

#include "unwind/evidence.h"
#include "unwind/frame_chain.h"
#include "unwind/machine.h"
#include "unwind/rules/rule_cache.h"
#include "walk/return_probes.h"
#include "walk/unwind_program.h"
#include "wire/walk_tables.h"

/* A frame pointer that is further above the copy than this is taken for garbage. */
#define STACK_BYTES_LIKELY_MAX (64 * MIB)
#define POPPED_BYTES_MAX 128 /* the red zone, beyond which no table may point */
#define LOOK_BEYOND_FRAMES 128
#define PREFETCH_STACK_BYTES (4 * KIB)
#define PREFETCH_TABLE_BYTES_MIN (4 * KIB) /* a smaller one is soon in the CPU's cache anyway */

/* What a part of the walk returns when the next may go on. Any other cause ends the walk. */
#define GOES_ON CAUSE_COUNT

struct unwinder {
	struct rule_cache rules;
	size_t max_depth;
	bool is_fp_only;
	uint64_t code_mask; /* clears a signature from a return address */

	/* The current walk's input. */
	const struct process *process;
	const struct sample_record *sample;
	struct unwind_guide guide;

	/* Its output. The arrays have room for `max_depth`. */
	struct unwind_frame *frames;
	struct rule_use *uses; /* filled only from `checked_count` on */
	size_t count;
	size_t checked_count; /* of the frames: those that BPF or the kernel found */
	struct stepped_frame *stepped;
	size_t stepped_count;

	/* Where it stands. */
	const struct mapping *mapping;	    /* the last that was found */
	const struct mapping *file_mapping; /* the last that held an ELF file */
	bool has_left_stack;		    /* a switch has led to a stack outside the copy */
	bool is_looking_beyond;
	struct unwind_state state;
	struct unwind_memory memory;
};

int unwinder_new(const struct unwinder_options *options, struct unwinder **unwinder)
{
	struct unwinder *made with_cleanup(unwinder_freep) = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	rule_cache_init(&made->rules, options->cpus);
	made->max_depth = MIN(options->max_depth ?: UNWIND_DEPTH_DEFAULT, UNWIND_DEPTH_MAX);
	made->is_fp_only = options->mode == UNWIND_FP;
	made->code_mask = machine_code_mask();
	made->frames = calloc(made->max_depth, sizeof(*made->frames));
	made->uses = calloc(made->max_depth, sizeof(*made->uses));
	made->stepped = calloc(made->max_depth, sizeof(*made->stepped));
	if (!made->frames || !made->uses || !made->stepped)
		return -ENOMEM;
	*unwinder = take_ptr(made);
	return 0;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	rule_cache_free(&unwinder->rules);
	free(unwinder->frames);
	free(unwinder->uses);
	free(unwinder->stepped);
	free(unwinder);
}

struct rule_cache *unwinder_rules(struct unwinder *unwinder)
{
	return &unwinder->rules;
}

static const struct mapping *find_mapping(struct unwinder *walk, uint64_t runtime_addr)
{
	const struct mapping *last = walk->mapping;

	if (!last || runtime_addr < last->start || runtime_addr >= last->end)
		walk->mapping = address_space_find(&walk->process->mappings, runtime_addr);
	return walk->mapping;
}

/* Why the last frame, which no table covers, led to no caller. */
static enum cause guess_failed(const struct unwinder *walk)
{
	const struct mapping *last = walk->count ? walk->frames[walk->count - 1].mapping : NULL;

	if (walk->sample->flags & SAMPLE_KERNEL_WALKED)
		return CAUSE_UNSAFE_KERNEL;
	if (last && mapping_is_jit(last))
		return walk->guide.without_frame_pointer ?: CAUSE_NO_FRAME_POINTER;
	return walk->is_fp_only ? CAUSE_NO_FRAME_POINTER : CAUSE_NO_UNWIND_INFO;
}

/* The claim of a runtime on some code, or NULL. */
static const struct code_claim *find_claim(const struct unwinder *walk,
					   const struct mapping *mapping, uint64_t runtime_addr)
{
	for (size_t i = 0; i < walk->guide.claim_count; i++) {
		if (code_claim_covers(&walk->guide.claims[i], runtime_addr,
				      mapping_is_jit(mapping) ? 0 : mapping->object->id,
				      mapping_file_off(mapping, runtime_addr)))
			return &walk->guide.claims[i];
	}
	return NULL;
}

static const struct code_claim *last_claim(const struct unwinder *walk)
{
	const struct unwind_frame *frame = &walk->frames[walk->count - 1];

	return find_claim(walk, frame->mapping, frame->runtime_addr);
}

/* Whether the walk stands on a stack that the program has set up itself. */
static bool is_on_fiber(const struct unwinder *walk)
{
	const struct sample_record *sample = walk->sample;
	const uint64_t sp = walk->state.regs.r[ARCH_REG_SP];

	if (walk->is_fp_only || walk->has_left_stack || sample->flags & SAMPLE_KERNEL_WALKED)
		return false;
	if (sample->flags & SAMPLE_ON_FIBER)
		return sp >= sample->stack_addr;
	/* Erlang calls C on the thread's own stack, which ends at the thread's control block. */
	return walk->memory.used_far_memory &&
	       (sp < sample->stack_addr ||
		(sample->tid != sample->pid && sp > sample->thread_pointer));
}

static struct evidence evidence_of(struct unwinder *walk)
{
	return (struct evidence){ .rules = &walk->rules,
				  .process = walk->process,
				  .time_ns = walk->sample->header.time_ns,
				  .state = &walk->state,
				  .memory = &walk->memory,
				  .is_stack_stale = walk->is_looking_beyond,
				  .is_on_fiber = is_on_fiber(walk) };
}

/* Whether `state` is at the address that a fiber's first function was given to return to. */
static bool is_at_planted_root(struct unwinder *walk, const struct mapping *mapping)
{
	const struct evidence evidence = evidence_of(walk);

	/* A JVM's interpreter is returned to at places that follow no call. */
	return evidence.is_on_fiber && !walk->state.is_interrupted &&
	       !(mapping_is_jit(mapping) && walk->guide.without_frame_pointer) &&
	       evidence_is_planted(&evidence, mapping);
}

/* Whether the last frame is a fiber's first, and was given no return address at all. */
static bool is_past_root(struct unwinder *walk)
{
	const struct mapping *last = walk->frames[walk->count - 1].mapping;
	const struct file_rules *rules;
	enum cause cause;

	if (walk->state.regs.r[ARCH_REG_IP] || !(walk->sample->flags & SAMPLE_ON_FIBER) ||
	    !is_on_fiber(walk) || mapping_is_jit(last))
		return false;
	/* Goroutines have first frames of their own. */
	rules = rule_cache_file(&walk->rules, last->object, &cause);
	return rules && !file_rules_has_go(rules);
}

static struct code_site site_of(const struct unwinder *walk, const struct mapping *mapping)
{
	return (struct code_site){ .process = walk->process,
				   .mapping = mapping,
				   .runtime_addr = unwind_address(&walk->state),
				   .time_ns = walk->sample->header.time_ns,
				   .is_return = !walk->state.is_interrupted,
				   .is_narrow = walk->state.word_bytes != 8 };
}

/*
 * Each step needs the rule of the step before, so a walk would wait for memory at every frame. The
 * words on the stack that point into the mapping are likely its callers, so their rules are fetched
 * at once. The rule cache must have been asked about the mapping just before.
 */
static void prefetch_callers(const struct unwinder *walk, const struct mapping *mapping)
{
	const struct offset_table *numbers = &walk->rules.plain_file->numbers;
	const struct unwind_memory *memory = &walk->memory;
	const uint64_t from = walk->state.regs.r[ARCH_REG_SP] - memory->start;
	const uint64_t start = mapping->start, bytes = mapping->end - start;
	uint64_t word;

	if (from >= memory->size || offset_table_bytes(numbers) < PREFETCH_TABLE_BYTES_MIN)
		return;
	for (uint64_t at = from, end = MIN(memory->size, from + PREFETCH_STACK_BYTES);
	     at + sizeof(word) <= end; at += sizeof(word)) {
		memcpy(&word, memory->bytes + at, sizeof(word));
		if (word - start < bytes)
			offset_table_prefetch(numbers, mapping_file_off(mapping, word - 1));
	}
}

/* The rule for the frame that `state` is at, or why that is no frame. */
static enum cause find_rule(struct unwinder *walk, const struct mapping *mapping,
			    uint64_t runtime_addr, struct cached_rule *found)
{
	bool is_return = !walk->state.is_interrupted;
	uint64_t file_off = mapping_file_off(mapping, runtime_addr);
	const struct unwind_rule *plain;
	struct cached_rule *cached;

	/* Generated code is read only when its rule is needed, which a runtime's step spares. */
	if (mapping != walk->file_mapping && mapping_is_jit(mapping)) {
		*found = (struct cached_rule){ .rule = rule_of_kind(RULE_UNKNOWN, RULE_GUESSED) };
		if (!find_claim(walk, mapping, runtime_addr) && is_at_planted_root(walk, mapping))
			found->rule = rule_of_kind(RULE_TOP, RULE_PLANTED);
		return GOES_ON;
	}
	/* After a guess, the code before the return address has to be checked too. */
	plain = walk->state.is_guessed ? NULL
				       : rule_cache_plain(&walk->rules, mapping->object, file_off,
							  walk->state.word_bytes);
	if (plain && mapping != walk->file_mapping)
		prefetch_callers(walk, mapping);
	walk->file_mapping = mapping;
	if (plain) {
		*found = (struct cached_rule){ .rule = *plain };
		return GOES_ON;
	}
	cached = rule_cache_get(&walk->rules, mapping->object, file_off, is_return);
	if (!cached)
		return CAUSE_UNWIND_OUT_OF_MEMORY;
	*found = *cached;
	/* A process can map a file of the other word size, or switch to it. */
	if (cached->word_bytes && cached->word_bytes != walk->state.word_bytes) {
		*found = (struct cached_rule){ .rule = rule_of_kind(RULE_UNKNOWN, RULE_GUESSED) };
		return GOES_ON;
	}
	if (!is_return || cached->rule.flags & RULE_PLANTED || cached->rule.kind == RULE_TOP ||
	    (!walk->state.is_guessed && cached->rule.kind != RULE_UNKNOWN) ||
	    rule_cache_ends_call(&walk->rules, mapping->object, file_off, cached))
		return GOES_ON;
	if (found->code_serial && is_at_planted_root(walk, mapping)) {
		found->rule = rule_of_kind(RULE_TOP, RULE_PLANTED);
		return GOES_ON;
	}
	return walk->state.is_guessed ? guess_failed(walk) : GOES_ON;
}

/* Adds the frame that `state` is at. `found` is NULL where its rule is not needed. */
static enum cause add_frame(struct unwinder *walk, struct cached_rule *found)
{
	const struct unwind_state *state = &walk->state;
	uint64_t runtime_addr = unwind_address(state);
	const struct mapping *mapping = find_mapping(walk, runtime_addr);
	enum cause cause = GOES_ON;

	if (!mapping && walk->count && is_past_root(walk))
		return CAUSE_NONE;
	if (!mapping && walk->count)
		return state->is_guessed ? guess_failed(walk) : CAUSE_BAD_STACK;
	if (mapping && found)
		cause = find_rule(walk, mapping, runtime_addr, found);
	if (cause != GOES_ON)
		return cause;
	if (walk->count == walk->max_depth)
		return CAUSE_MAX_DEPTH;
	if (mapping && found) {
		walk->uses[walk->count] =
			(struct rule_use){ mapping_file_off(mapping, runtime_addr),
					   found->code_serial };
		if (found->rule.flags & RULE_PLANTED)
			runtime_addr = state->regs.r[ARCH_REG_IP];
	}
	walk->frames[walk->count++] =
		(struct unwind_frame){ runtime_addr, state->regs.r[ARCH_REG_SP], mapping };
	if (!mapping)
		return CAUSE_UNKNOWN_CODE;
	return found && found->rule.kind == RULE_TOP ? CAUSE_NONE : GOES_ON;
}

static enum cause why_unreadable(const struct unwinder *walk, const struct unwind_rule *rule)
{
	const struct unwind_memory *memory = &walk->memory;

	if (!memory->is_in_place && rule->flags & RULE_SWITCHES_STACK)
		return CAUSE_STACK_ELSEWHERE;
	if (!memory->is_in_place && stack_memory_spans(memory, memory->failed_addr))
		return CAUSE_STACK_UNREADABLE;
	if (walk->sample->flags & SAMPLE_COPY_CUT && !walk->has_left_stack &&
	    memory->failed_addr - memory->start < STACK_BYTES_LIKELY_MAX)
		return CAUSE_STACK_TOO_LARGE;
	if (rule->flags & RULE_GUESSED && !walk->has_left_stack &&
	    (walk->is_fp_only || rule->kind == RULE_UNKNOWN ||
	     (rule->cfa_reg == ARCH_REG_SP && !(rule->flags & RULE_CFA_IS_STORED))))
		return guess_failed(walk);
	if (memory->is_in_place)
		return CAUSE_STACK_UNREADABLE;
	if (walk->sample->flags & SAMPLE_BY_PERF && !walk->has_left_stack &&
	    memory->failed_addr - memory->start < STACK_BYTES_LIKELY_MAX)
		return CAUSE_STACK_UNREADABLE;
	if (walk->has_left_stack || memory->used_far_memory || rule->cfa_reg != ARCH_REG_SP ||
	    rule->flags & RULE_CFA_IS_STORED)
		return CAUSE_STACK_ELSEWHERE;
	return CAUSE_BAD_STACK;
}

static void note_stepped(struct unwinder *walk, const struct code_claim *claim,
			 const struct frame_note *note)
{
	if (!walk->is_looking_beyond)
		walk->stepped[walk->stepped_count++] =
			(struct stepped_frame){ (uint32_t)walk->count - 1, claim->runtime, *note };
}

static enum unwind_end step_by_program(struct unwinder *walk, const struct cached_rule *found)
{
	struct unwind_machine machine = { 0 };

	unwind_settle(&walk->state, &walk->memory);
	unwind_program_start(&machine, &walk->state);
	for (int i = 0;
	     i < UNWIND_PROGRAM_STEPS_MAX && machine.next_op < (__u32)found->rule.op_count; i++)
		unwind_program_run(&machine, &walk->state, &walk->memory,
				   found->program[machine.next_op]);
	return unwind_program_end(&machine, &walk->state, &found->rule);
}

static enum unwind_end step_by_evidence(struct unwinder *walk, struct unwind_rule *rule)
{
	const struct mapping *mapping = walk->frames[walk->count - 1].mapping;
	const struct code_site site = site_of(walk, mapping);
	const struct evidence evidence = evidence_of(walk);
	struct rule_use *use = &walk->uses[walk->count - 1];
	const struct cached_rule *cached;
	uint32_t serial;
	enum unwind_end end;

	if (mapping_is_jit(mapping)) {
		cached = rule_cache_at(&walk->rules, &site);
		if (!cached)
			return UNWIND_NO_RULE;
		*rule = cached->rule;
		use->code_serial = rule->kind == RULE_UNKNOWN ? 0 : cached->code_serial;
	}
	serial = walk->rules.code_serial;
	end = evidence_step(&evidence, mapping, rule);
	/* It may have proved a rule. */
	if (serial != walk->rules.code_serial)
		use->code_serial = walk->rules.code_serial;
	return end;
}

static enum cause step_by_rule(struct unwinder *walk, const struct cached_rule *found)
{
	struct unwind_rule rule = found->rule;
	enum unwind_end end;

	if (walk->is_fp_only)
		rule = rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED);
	else if (found->cause)
		return found->cause;
	if (rule.kind == RULE_UNKNOWN)
		end = step_by_evidence(walk, &rule);
	else if (rule.kind == RULE_PROGRAM)
		end = step_by_program(walk, found);
	else
		end = unwind_step(&walk->state, &rule, &walk->memory);
	if (end == UNWIND_AT_TOP)
		return CAUSE_NONE;
	if (end == UNWIND_GOES_ON) {
		if (rule.kind == RULE_SIGNAL ||
		    (rule.kind == RULE_PROGRAM &&
		     walk->state.regs.r[ARCH_REG_SP] - walk->memory.start >=
			     STACK_BYTES_LIKELY_MAX))
			walk->has_left_stack =
				!stack_memory_spans(&walk->memory, walk->state.regs.r[ARCH_REG_SP]);
		return GOES_ON;
	}
	if (end == UNWIND_UNREADABLE)
		return why_unreadable(walk, &rule);
	if (rule.flags & RULE_GUESSED)
		return guess_failed(walk);
	return end == UNWIND_BAD_RULE ? CAUSE_BAD_UNWIND_INFO : CAUSE_BAD_STACK;
}

/* Moves from the last frame to its caller: by a runtime's step, or else by the rule. */
static enum cause step(struct unwinder *walk, const struct cached_rule *found)
{
	const struct code_claim *claim = walk->guide.claim_count ? last_claim(walk) : NULL;
	struct frame_note note = { 0 };
	enum unwind_end end = UNWIND_NO_RULE;

	if (claim)
		end = walk->guide.step(walk->guide.step_ctx, claim, &walk->state, &walk->memory,
				       &note);
	if (end == UNWIND_NO_RULE)
		return step_by_rule(walk, found);
	note_stepped(walk, claim, &note);
	if (end == UNWIND_GOES_ON || end == UNWIND_AT_TOP)
		return end == UNWIND_AT_TOP ? CAUSE_NONE : GOES_ON;
	if (end == UNWIND_UNREADABLE) {
		const struct unwind_rule vouched = rule_of_frame(ARCH_REG_SP, 0, 0);

		return why_unreadable(walk, &vouched);
	}
	return end == UNWIND_BAD_RULE ? CAUSE_RUNTIME_FRAME : CAUSE_BAD_STACK;
}

static void undo_return_probe(struct unwinder *walk, struct sample_part part)
{
	const struct return_probes *probes = part.data;
	const size_t count = (part.bytes - sizeof(*probes)) / sizeof(*probes->calls);

	for (size_t i = 0; i < count && return_probes_trap(probes->trampoline_addr, &walk->state);
	     i++)
		return_probe_undo(&probes->calls[i], &walk->state);
	return_probe_leave(probes->trampoline_addr, &walk->state, &walk->memory);
}

/*
 * After an epilogue has popped a register, compilers' tables still give its slot, which now lies
 * below the stack pointer. perf's copy lacks that, but the register has the value again. A leaf
 * could instead have stored it there and changed it, so the next step is checked as a guess is.
 */
static void keep_popped_registers(struct unwinder *walk)
{
	for (size_t i = 0; i < ARCH_SAVED_COUNT; i++) {
		if (walk->sample->stack_addr - walk->state.saved_at[i] - 1 < POPPED_BYTES_MAX) {
			walk->state.saved_at[i] = 0;
			walk->state.is_guessed = true;
		}
	}
}

static enum cause finish(struct unwinder *walk)
{
	const struct sample_part probes = sample_part(walk->sample, PART_RETURN_PROBES);
	struct cached_rule found = { 0 };
	enum cause cause;

	do {
		if (probes.bytes >= sizeof(struct return_probes))
			undo_return_probe(walk, probes);
		cause = add_frame(walk, &found);
		if (cause == GOES_ON)
			cause = step(walk, &found);
		if (walk->count == 1 && walk->sample->flags & SAMPLE_BY_PERF)
			keep_popped_registers(walk);
	} while (cause == GOES_ON);
	return cause;
}

/* Goes on from the last frame by what frame pointers led to, as long as each frame keeps one. */
static enum cause follow_records(struct unwinder *walk, struct cursor return_addrs)
{
	struct cached_rule found = { 0 };
	enum cause cause = GOES_ON;

	while (cause == GOES_ON && cursor_left(&return_addrs)) {
		const struct evidence evidence = evidence_of(walk);

		if (!walk->is_fp_only && !evidence_has_record(&evidence, walk->mapping))
			break;
		unwind_move(&walk->state, cursor_u64(&return_addrs), 0, RULE_GUESSED);
		cause = add_frame(walk, &found);
	}
	return cause;
}

/* The kernel gives the leaf's address, and then whatever the frame pointers led to. */
static enum cause check_kernel_frames(struct unwinder *walk)
{
	const struct sample_part part = sample_part(walk->sample, PART_WALKED_FRAMES);
	struct cached_rule found = { 0 };
	enum cause cause = add_frame(walk, &found);

	if (cause == GOES_ON)
		cause = follow_records(
			walk, cursor_at(cursor_over(part.data, part.bytes), sizeof(uint64_t)));
	walk->checked_count = walk->count;
	return cause == GOES_ON ? CAUSE_UNSAFE_KERNEL : cause;
}

/* For a walk that has left perf's copy. A runtime's frames would need their contents. */
static enum cause go_on_by_chain(struct unwinder *walk, enum cause cut)
{
	enum cause cause;

	if (walk->guide.claim_count ||
	    (cut != CAUSE_STACK_ELSEWHERE && cut != CAUSE_STACK_TOO_LARGE &&
	     cut != CAUSE_STACK_UNREADABLE))
		return cut;
	cause = follow_records(
		walk, frame_chain_from(walk->sample, &walk->memory,
				       unwind_reg(&walk->state, &walk->memory, ARCH_REG_FP)));
	return cause == CAUSE_NONE || cause == CAUSE_MAX_DEPTH ? cause : cut;
}

/* Whether BPF's table was right about the last frame's mapping, unless that has been asked. */
static bool bpf_knew_mapping(const struct unwinder *walk, const struct mapping *known)
{
	return walk->mapping == known || !walk->guide.bpf_knew ||
	       walk->guide.bpf_knew(walk->guide.bpf_ctx, walk->sample->walk_version,
				    &walk->frames[walk->count - 1]);
}

/* Takes the note that a runtime's step in BPF made of the last frame. False if no runtime has it.
 */
static bool read_note(struct unwinder *walk, struct cursor *words)
{
	const struct code_claim *claim = last_claim(walk);
	struct frame_note note;

	cursor_read(words, &note, sizeof(note));
	if (claim)
		note_stepped(walk, claim, &note);
	return claim;
}

/* Whether the rule by which BPF has left a frame in generated code still holds. It is `rule`. */
static bool bpf_knew_code(struct unwinder *walk, struct unwind_rule *rule)
{
	const uint32_t serial = walk->rules.code_serial;
	const struct code_site site = site_of(walk, walk->mapping);
	struct cached_rule *cached = rule_cache_at(&walk->rules, &site);

	if (!cached)
		return false;
	/* It is new, so the one that BPF was given has been forgotten or replaced. */
	cached->is_unsteady |= cached->code_serial > serial;
	*rule = cached->rule;
	return !cached->is_unsteady;
}

/* Adds the frames that BPF walked, and leaves `state` at the first that it did not. */
static enum cause check_bpf_frames(struct unwinder *walk)
{
	const struct sample_part part = sample_part(walk->sample, PART_WALKED_FRAMES);
	struct cursor words = cursor_over(part.data, part.bytes);
	struct unwind_state *state = &walk->state;
	const struct mapping *known = NULL;
	struct cached_rule found = { 0 };

	while (cursor_left(&words)) {
		const uint64_t word = cursor_u64(&words);
		const uint64_t distance = word >> WALKED_ADDRESS_BITS & WALKED_SP_FOLLOWS;
		const uint64_t sp =
			distance >= WALKED_STEPPED
				? cursor_u64(&words)
				: state->regs.r[ARCH_REG_SP] + distance * WALKED_DISTANCE_UNIT;
		enum cause cause;
		bool needs_rule;

		state->regs.r[ARCH_REG_SP] =
			distance == WALKED_STEPPED ? sp & ~STEPPED_CALLER_SP_LOOSE : sp;
		state->regs.r[ARCH_REG_IP] = (word & WALKED_ADDRESS_MASK) +
					     (!state->is_interrupted && !(word & WALKED_PLANTED));
		needs_rule = state->is_guessed || word & (WALKED_PLANTED | WALKED_CALLER_GUESSED);
		cause = add_frame(walk, needs_rule ? &found : NULL);
		walk->checked_count = walk->count;
		if (cause != GOES_ON)
			return cause;
		if (!bpf_knew_mapping(walk, known) ||
		    (distance == WALKED_STEPPED
			     ? !read_note(walk, &words)
			     : word & WALKED_CALLER_GUESSED && !walk->is_fp_only &&
				       mapping_is_jit(walk->mapping) &&
				       !bpf_knew_code(walk, &found.rule))) {
			walk->checked_count--;
			walk->uses[walk->checked_count] = (struct rule_use){
				mapping_file_off(walk->mapping, word & WALKED_ADDRESS_MASK),
				mapping_is_jit(walk->mapping) ? walk->rules.code_serial : 0
			};
			return CAUSE_MAPPING_CHANGED;
		}
		known = walk->mapping;
		state->is_guessed = word & WALKED_CALLER_GUESSED;
		state->is_sp_loose =
			distance == WALKED_STEPPED
				? sp & STEPPED_CALLER_SP_LOOSE
				: state->is_guessed && (walk->is_fp_only ||
							found.rule.kind == RULE_FRAME_POINTER);
		state->is_interrupted = word & WALKED_CALLER_INTERRUPTED;
	}
	state->regs = walk->sample->regs;
	return GOES_ON;
}

static struct unwind_hints hints_of(const struct unwinder *walk)
{
	return (struct unwind_hints){ .frames = walk->frames + walk->checked_count,
				      .uses = walk->uses + walk->checked_count,
				      .count = walk->count - walk->checked_count,
				      .read_addrs = walk->memory.asked,
				      .read_count = walk->memory.asked_count,
				      .used_outer_word = walk->memory.used_outer_word,
				      .used_far_memory = walk->memory.used_far_memory,
				      .failed_addr = walk->memory.failed_addr };
}

/* Leaves `state` at the caller, and adds the function that has returned if the sample has it. */
static enum cause add_returned_frame(struct unwinder *walk)
{
	const struct sample_part part = sample_part(walk->sample, PART_RETURNED_FROM);
	struct cursor address = cursor_over(part.data, part.bytes);
	struct unwind_state *state = &walk->state;
	enum cause cause;

	state->is_interrupted = part.bytes;
	if (!part.bytes)
		return GOES_ON;
	state->regs.r[ARCH_REG_IP] = cursor_u64(&address);
	state->regs.r[ARCH_REG_SP] -= ARCH_LINK_REG == RULE_NO_REG ? state->word_bytes : 0;
	cause = add_frame(walk, NULL);
	walk->checked_count = walk->count;
	state->regs = walk->sample->regs;
	state->is_interrupted = false;
	return cause;
}

static enum cause walk_stack(struct unwinder *walk)
{
	enum cause cause;

	stack_memory_start(&walk->memory, walk->process, walk->sample);
	unwind_start(&walk->state, &walk->sample->regs, walk->memory.word_bytes, walk->code_mask);
	cause = walk->sample->flags & SAMPLE_AT_RETURN ? add_returned_frame(walk) : GOES_ON;
	if (cause != GOES_ON)
		return cause;
	if (walk->sample->flags & SAMPLE_KERNEL_WALKED)
		return check_kernel_frames(walk);
	if (walk->sample->flags & SAMPLE_BY_PERF)
		return go_on_by_chain(walk, finish(walk));
	cause = check_bpf_frames(walk);
	return cause == GOES_ON ? finish(walk) : cause;
}

void unwinder_walk(struct unwinder *unwinder, const struct process *process,
		   const struct sample_record *sample, const struct unwind_guide *guide,
		   struct unwind_result *result)
{
	*result =
		(struct unwind_result){ .frames = unwinder->frames, .stepped = unwinder->stepped };
	unwinder->process = process;
	unwinder->sample = sample;
	unwinder->guide = guide ? *guide : (struct unwind_guide){ 0 };
	if (unwinder->is_fp_only)
		unwinder->guide.claim_count = 0;
	unwinder->mapping = unwinder->file_mapping = NULL;
	unwinder->count = unwinder->checked_count = unwinder->stepped_count = 0;
	unwinder->has_left_stack = unwinder->is_looking_beyond = false;
	if (sample->flags & SAMPLE_NO_USER_STACK)
		return;
	result->cause = walk_stack(unwinder);
	result->count = unwinder->count;
	result->stepped_count = unwinder->stepped_count;
	result->hints = hints_of(unwinder);
}

void unwinder_look_beyond(struct unwinder *unwinder, struct unwind_hints *hints)
{
	const size_t max_depth = unwinder->max_depth, count = unwinder->count;

	if (unwinder->process->ended_ns || count <= unwinder->checked_count)
		return;
	stack_memory_leave_copy(&unwinder->memory);
	unwinder->is_looking_beyond = true;
	unwinder->max_depth = MIN(max_depth, count + LOOK_BEYOND_FRAMES);
	unwinder->count--; /* `state` is still at the last frame */
	finish(unwinder);
	unwinder->count = MAX(unwinder->count, count);
	unwinder->max_depth = max_depth;
	*hints = hints_of(unwinder);
}
