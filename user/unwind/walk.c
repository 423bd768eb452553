#include "unwind/walk.h"

#include "walk/unwind_step.h"
#include "wire/walk_tables.h"

/* A frame pointer that is further above the copy than this is taken for garbage. */
#define STACK_BYTES_LIKELY_MAX (64 * MIB)
#define ROOT_SEARCH_WORDS 16
#define LOOK_BEYOND_FRAMES 128
#define JVM_SEARCHED_MAPPINGS_MAX 512

/* What a part of the walk returns when the next may go on. */
#define GOES_ON CAUSE_COUNT

static const struct mapping *find_mapping(struct walk *walk, uint64_t runtime_addr)
{
	const struct mapping *last = walk->mapping;

	if (!last || runtime_addr < last->start || runtime_addr >= last->end)
		walk->mapping = address_space_find(&walk->process->mappings, runtime_addr);
	return walk->mapping;
}

/* This is asked for each cut stack, and only picks the advice, so the search is kept short. */
static bool runs_jvm(const struct process *process)
{
	size_t searched = 0;

	address_space_for_each(mapping, &process->mappings, 0) {
		if (mapping->object && strstr(mapping->object->path, "/libjvm.so"))
			return true;
		if (++searched == JVM_SEARCHED_MAPPINGS_MAX)
			break;
	}
	return false;
}

/* Why the last frame, which no table covers, led to no caller. */
static enum cause guess_failed(const struct walk *walk)
{
	const struct mapping *last = walk->count ? walk->frames[walk->count - 1].mapping : NULL;

	if (walk->sample->flags & SAMPLE_KERNEL_WALKED)
		return CAUSE_UNSAFE_KERNEL;
	if (last && mapping_is_jit(last))
		return runs_jvm(walk->process) ? CAUSE_JVM_NO_FRAME_POINTER
					       : CAUSE_NO_FRAME_POINTER;
	return walk->is_fp_only ? CAUSE_NO_FRAME_POINTER : CAUSE_NO_UNWIND_INFO;
}

/* The rule for the frame that `state` is at, or why that is no frame. */
static enum cause find_rule(struct walk *walk, const struct mapping *mapping, uint64_t runtime_addr,
			    struct cached_rule *found)
{
	bool is_return = !walk->state.is_interrupted;
	uint64_t file_off = mapping_file_off(mapping, runtime_addr);
	struct cached_rule *cached;

	if (!mapping->object) {
		*found = (struct cached_rule){ .rule = RULE_OF_GENERATED_CODE };
		return GOES_ON;
	}
	cached = rule_cache_get(walk->rules, mapping->object, file_off, is_return);
	if (!cached)
		return CAUSE_UNWIND_OUT_OF_MEMORY;
	/* A process can map a file of the other word size, or switch to it. */
	if (cached->word_bytes && cached->word_bytes != walk->state.word_bytes) {
		*found = (struct cached_rule){ .rule = rule_of_kind(RULE_FRAME_POINTER,
								    RULE_GUESSED) };
		return GOES_ON;
	}
	if (walk->state.is_guessed && is_return && !(cached->rule.flags & RULE_PLANTED) &&
	    cached->rule.kind != RULE_TOP &&
	    !rule_cache_ends_call(walk->rules, mapping->object, file_off, cached))
		return guess_failed(walk);
	*found = *cached;
	return GOES_ON;
}

/* Adds the frame that `state` is at. `found` is NULL where its rule is not needed. */
static enum cause add_frame(struct walk *walk, struct cached_rule *found)
{
	const struct unwind_state *state = &walk->state;
	uint64_t runtime_addr = unwind_address(state);
	const struct mapping *mapping = find_mapping(walk, runtime_addr);
	enum cause cause = GOES_ON;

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

/*
 * A function that never returns does not tell its frame, and musl starts programs and threads in
 * such. So where the nearest address of code on the stack is a thread's first frame, move to that.
 */
static bool move_to_root(struct walk *walk)
{
	struct unwind_state *state = &walk->state;
	__u64 slot = state->regs.r[ARCH_REG_SP], word;

	for (int i = 0; i < ROOT_SEARCH_WORDS && unwind_read_word(&walk->memory, slot, &word);
	     i++) {
		const uint64_t runtime_addr = (word & state->code_mask) - 1;
		const struct mapping *mapping = find_mapping(walk, runtime_addr);
		uint64_t file_off = mapping ? mapping_file_off(mapping, runtime_addr) : 0;
		struct cached_rule *cached;

		slot += state->word_bytes;
		if (!mapping || !mapping->object)
			continue;
		cached = rule_cache_get(walk->rules, mapping->object, file_off, true);
		if (!cached ||
		    !rule_cache_ends_call(walk->rules, mapping->object, file_off, cached))
			continue;
		if (cached->rule.kind != RULE_TOP)
			return false;
		unwind_move(state, word, slot, RULE_GUESSED);
		return true;
	}
	return false;
}

static enum cause why_unreadable(const struct walk *walk, const struct unwind_rule *rule)
{
	const struct unwind_memory *memory = &walk->memory;

	if (!memory->is_in_place && rule->flags & RULE_SWITCHES_STACK)
		return CAUSE_STACK_ELSEWHERE;
	if (!memory->is_in_place && stack_memory_spans(memory, memory->failed_addr))
		return CAUSE_STACK_UNREADABLE;
	if (walk->sample->flags & SAMPLE_COPY_CUT && !walk->has_left_stack &&
	    memory->failed_addr - memory->start < STACK_BYTES_LIKELY_MAX)
		return CAUSE_STACK_TOO_LARGE;
	if (rule->flags & RULE_GUESSED && !walk->has_left_stack)
		return guess_failed(walk);
	if (memory->is_in_place)
		return CAUSE_STACK_UNREADABLE;
	return walk->has_left_stack || rule->cfa_reg != ARCH_REG_SP ? CAUSE_STACK_ELSEWHERE
								    : CAUSE_BAD_STACK;
}

static enum cause step(struct walk *walk, const struct cached_rule *found)
{
	struct unwind_rule rule = found->rule;
	enum unwind_end end;

	if (walk->is_fp_only)
		rule = rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED);
	else if (found->cause)
		return found->cause;
	if (rule.flags & RULE_NO_RETURN && unwind_has_first_record(&walk->state, &walk->memory))
		return CAUSE_NONE;
	if (rule.flags & RULE_NO_RETURN && move_to_root(walk))
		return GOES_ON;
	end = unwind_step(&walk->state, &rule, &walk->memory);
	if (end == UNWIND_GOES_ON) {
		if (rule.kind == RULE_SIGNAL)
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

static enum cause finish(struct walk *walk)
{
	struct cached_rule found;
	enum cause cause;

	do {
		cause = add_frame(walk, &found);
		if (cause == GOES_ON)
			cause = step(walk, &found);
	} while (cause == GOES_ON);
	return cause;
}

/* The kernel gives the leaf's address, and then whatever the frame pointers led to. */
static enum cause check_kernel_frames(struct walk *walk)
{
	const struct sample_part part = sample_part(walk->sample, PART_WALKED_FRAMES);
	const __u64 *addresses = part.data;
	struct cached_rule found;
	enum cause cause = add_frame(walk, &found);

	for (size_t i = 1; cause == GOES_ON && i < part.bytes / sizeof(*addresses); i++) {
		unwind_move(&walk->state, addresses[i], 0, RULE_GUESSED);
		cause = add_frame(walk, &found);
	}
	walk->checked_count = walk->count;
	return cause == GOES_ON ? CAUSE_UNSAFE_KERNEL : cause;
}

/* Leaves `state` at the first frame that BPF did not walk. */
static enum cause check_bpf_frames(struct walk *walk, walk_was_known_fn *was_known, void *ctx)
{
	const struct sample_part part = sample_part(walk->sample, PART_WALKED_FRAMES);
	struct cursor words = cursor_over(part.data, part.bytes);
	struct unwind_state *state = &walk->state;
	const struct mapping *known = NULL;
	struct cached_rule found;

	while (cursor_left(&words)) {
		uint64_t word = cursor_u64(&words);
		uint64_t distance = word >> WALKED_ADDRESS_BITS & WALKED_SP_FOLLOWS;
		enum cause cause;
		bool needs_rule;

		state->regs.r[ARCH_REG_SP] += distance * WALKED_DISTANCE_UNIT;
		if (distance == WALKED_SP_FOLLOWS)
			state->regs.r[ARCH_REG_SP] = cursor_u64(&words);
		state->regs.r[ARCH_REG_IP] = (word & WALKED_ADDRESS_MASK) +
					     (!state->is_interrupted && !(word & WALKED_PLANTED));
		needs_rule = state->is_guessed || word & (WALKED_PLANTED | WALKED_CALLER_GUESSED);
		cause = add_frame(walk, needs_rule ? &found : NULL);
		walk->checked_count = walk->count;
		if (cause != GOES_ON)
			return cause;
		if (walk->mapping != known &&
		    !was_known(ctx, walk->sample, &walk->frames[walk->count - 1])) {
			walk->checked_count--;
			walk->uses[walk->checked_count] = (struct rule_use){
				mapping_file_off(walk->mapping, word & WALKED_ADDRESS_MASK), 0
			};
			return CAUSE_MAPPING_CHANGED;
		}
		known = walk->mapping;
		state->is_guessed = word & WALKED_CALLER_GUESSED;
		state->is_sp_loose = state->is_guessed && found.rule.kind == RULE_FRAME_POINTER;
		state->is_interrupted = word & WALKED_CALLER_INTERRUPTED;
	}
	state->regs = walk->sample->regs;
	return GOES_ON;
}

enum cause walk_run(struct walk *walk, const struct process *process,
		    const struct sample_record *sample, walk_was_known_fn *was_known, void *ctx)
{
	enum cause cause;

	walk->process = process;
	walk->sample = sample;
	walk->mapping = NULL;
	walk->count = walk->checked_count = 0;
	walk->has_left_stack = false;
	if (sample->flags & SAMPLE_NO_USER_STACK)
		return CAUSE_NONE;
	stack_memory_start(&walk->memory, process, sample);
	unwind_start(&walk->state, &sample->regs, walk->memory.word_bytes, walk->code_mask);
	if (sample->flags & SAMPLE_KERNEL_WALKED)
		return check_kernel_frames(walk);
	cause = check_bpf_frames(walk, was_known, ctx);
	return cause == GOES_ON ? finish(walk) : cause;
}

void walk_look_beyond(struct walk *walk)
{
	const size_t max_depth = walk->max_depth, count = walk->count;

	if (walk->process->ended_ns || count <= walk->checked_count)
		return;
	stack_memory_leave_copy(&walk->memory);
	walk->max_depth = MIN(max_depth, count + LOOK_BEYOND_FRAMES);
	walk->count--; /* `state` is still at the last frame */
	finish(walk);
	walk->count = MAX(walk->count, count);
	walk->max_depth = max_depth;
}
