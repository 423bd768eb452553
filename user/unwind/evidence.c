#include "unwind/evidence.h"

#include "unwind/machine.h"
#include "unwind/rules/symbols.h"
#include "walk/unwind_step.h"

#define FRAME_BYTES_MAX 16384 /* that are searched for return addresses */
#define FUNCTION_BYTES_MAX 65536
#define ENTRY_SEARCHES_MAX 8 /* for one address, in all samples together */
#define ROOT_SEARCH_WORDS 16
#define TRAMPOLINE_SEARCH_WORDS 32
#define CALL_ALIGNMENT 16

/* What a word is, if taken for a return address. */
enum return_kind {
	RETURN_NONE,	  /* no address of code */
	RETURN_INTO_FILE, /* code in a file, which no call precedes */
	RETURN_INTO_JIT,  /* generated code, likewise; an interpreter may return to such */
	RETURN_FROM_CALL, /* or to a place that is known to be planted, as a signal trampoline is */
};

/* The frame that is being left. */
struct trial {
	const struct evidence *evidence;
	const struct mapping *mapping;
	struct code_notes notes; /* a copy, since looking at its callers can evict the original */
	struct unwind_rule *rule;
	enum unwind_end failure;
};

static const struct mapping *mapping_at(const struct evidence *evidence, uint64_t runtime_addr)
{
	return address_space_find(&evidence->process->mappings, runtime_addr);
}

static struct code_site site_at(const struct evidence *evidence, const struct mapping *mapping,
				uint64_t runtime_addr, bool is_return)
{
	return (struct code_site){ evidence->process, mapping,	 runtime_addr,
				   evidence->time_ns, is_return, evidence->state->word_bytes != 8 };
}

static struct code_site site_of(const struct trial *trial)
{
	const struct unwind_state *state = trial->evidence->state;

	return site_at(trial->evidence, trial->mapping, unwind_address(state),
		       !state->is_interrupted);
}

/* The rule at a return address in a file, or NULL. */
static struct cached_rule *file_rule_at(const struct evidence *evidence, uint64_t word)
{
	const uint64_t runtime_addr = (word & evidence->state->code_mask) - 1;
	const struct mapping *mapping = mapping_at(evidence, runtime_addr);

	if (!mapping || mapping_is_jit(mapping))
		return NULL;
	return rule_cache_get(evidence->rules, mapping->object,
			      mapping_file_off(mapping, runtime_addr), true);
}

static enum return_kind return_kind_of(const struct evidence *evidence, uint64_t word)
{
	const uint64_t runtime_addr = (word & evidence->state->code_mask) - 1;
	const struct mapping *mapping = mapping_at(evidence, runtime_addr);
	const struct code_site site = site_at(evidence, mapping, runtime_addr, true);
	struct code_source source;
	struct cached_rule *cached;
	uint64_t addr;

	if (!mapping)
		return RETURN_NONE;
	if (mapping_is_jit(mapping))
		return rule_cache_source(evidence->rules, &site, &source, &addr) &&
				       machine_follows_call(&source, addr)
			       ? RETURN_FROM_CALL
			       : RETURN_INTO_JIT;
	cached = file_rule_at(evidence, word);
	if (cached && (cached->rule.flags & RULE_PLANTED || cached->rule.kind == RULE_TOP ||
		       rule_cache_ends_call(evidence->rules, mapping->object,
					    mapping_file_off(mapping, runtime_addr), cached)))
		return RETURN_FROM_CALL;
	return RETURN_INTO_FILE;
}

bool evidence_is_planted(const struct evidence *evidence, const struct mapping *mapping)
{
	const struct code_site site =
		site_at(evidence, mapping, unwind_address(evidence->state), true);
	const struct code_notes *notes;
	struct code_source source;
	struct cursor code;
	uint64_t addr;

	if (!rule_cache_source(evidence->rules, &site, &source, &addr) ||
	    machine_follows_call(&source, addr))
		return false;
	/* The call may be newer than the page that was fetched. */
	source.max_age_ns = 0;
	code = code_source_at(&source, addr);
	if (!cursor_u16(&code) || machine_follows_call(&source, addr))
		return false;
	/*
	 * Code that goes on to return has a caller, and has only made its call by a jump. Erlang's
	 * generated code instead goes on to its scheduler, whose return is opaque.
	 */
	notes = rule_cache_notes(evidence->rules, &site);
	return notes && !notes->reading.is_certain &&
	       (mapping_is_jit(mapping) || !notes->reading.returns_opaquely);
}

/* The target of the direct call that a return address follows, or 0. */
static uint64_t call_target(const struct evidence *evidence, uint64_t word)
{
	const uint64_t runtime_addr = word & evidence->state->code_mask;
	const struct code_site site =
		site_at(evidence, mapping_at(evidence, runtime_addr - 1), runtime_addr - 1, true);
	struct code_source source;
	uint64_t addr, target;

	if (!site.mapping || !rule_cache_source(evidence->rules, &site, &source, &addr))
		return 0;
	target = machine_call_target(&source, addr);
	return target ? target - addr + runtime_addr : 0;
}

/* The search of a frame reads many words that no walk needs, so they are not noted. */
static bool peek(const struct evidence *evidence, uint64_t addr, __u64 *word)
{
	const size_t asked_count = evidence->memory->asked_count;
	const bool is_read = unwind_read_word(evidence->memory, addr, word);

	evidence->memory->asked_count = asked_count;
	return is_read;
}

/* A caller with tables keeps to the ABI, which aligns the stack at each call. */
static bool is_misaligned(const struct evidence *evidence, const struct code_rule *tried,
			  const struct unwind_state *caller)
{
	const struct cached_rule *cached = file_rule_at(evidence, caller->regs.r[ARCH_REG_IP]);

	return !tried->is_sp_loose && caller->regs.r[ARCH_REG_SP] % CALL_ALIGNMENT &&
	       (tried->needs_alignment || (cached && !cached->code_serial));
}

/* Follows a rule if it leads to a return address. Only a proven one may lead to a doubtful one. */
static bool try_rule(struct trial *trial, const struct code_rule *tried, bool is_proven)
{
	const struct evidence *evidence = trial->evidence;
	struct unwind_state caller = *evidence->state;
	const enum unwind_end end = unwind_step(&caller, &tried->rule, evidence->memory);
	enum return_kind kind;

	/* Only a proven rule can tell that the stack goes on elsewhere. */
	if (end == UNWIND_UNREADABLE && trial->failure != end &&
	    (is_proven ||
	     (tried->rule.cfa_reg == ARCH_REG_SP && !(tried->rule.flags & RULE_CFA_IS_STORED)))) {
		trial->failure = end;
		*trial->rule = tried->rule;
	}
	if (end != UNWIND_GOES_ON)
		return false;
	kind = return_kind_of(evidence, caller.regs.r[ARCH_REG_IP]);
	if (is_proven ? kind < RETURN_INTO_JIT && !evidence->is_on_fiber
		      : kind != RETURN_FROM_CALL || is_misaligned(evidence, tried, &caller))
		return false;
	caller.is_sp_loose |= tried->is_sp_loose;
	*evidence->state = caller;
	*trial->rule = tried->rule;
	return true;
}

/* An interpreter that generated code has called may have moved the stack pointer further down. */
static bool is_sp_in_doubt(const struct trial *trial)
{
	return trial->evidence->state->is_sp_loose && mapping_is_jit(trial->mapping);
}

static bool try_reading(struct trial *trial)
{
	const struct code_reading *reading = &trial->notes.reading;

	for (size_t i = 0; i < reading->count; i++) {
		if (!(reading->rules[i].rule.cfa_reg == ARCH_REG_SP && is_sp_in_doubt(trial)) &&
		    try_rule(trial, &reading->rules[i],
			     reading->is_certain || reading->rules[i].is_by_prologue))
			return true;
	}
	return false;
}

static bool try_and_keep(struct trial *trial, struct unwind_rule rule)
{
	const struct code_site site = site_of(trial);

	if (!try_rule(trial, &(struct code_rule){ .rule = rule }, true))
		return false;
	if (!trial->notes.reading.follows_clone)
		rule_cache_prove(trial->evidence->rules, &site, &rule);
	return true;
}

/* `slot` is where `word` lies, or 0 for the link register. */
static bool try_entry(struct trial *trial, uint64_t word, uint64_t slot)
{
	const struct evidence *evidence = trial->evidence;
	const __u64 *regs = evidence->state->regs.r;
	const uint64_t distance = regs[ARCH_REG_IP] - call_target(evidence, word);
	const struct code_site site = site_of(trial);
	struct code_source source;
	struct unwind_rule rule;
	uint64_t addr;

	if (distance > FUNCTION_BYTES_MAX ||
	    !rule_cache_source(evidence->rules, &site, &source, &addr))
		return false;
	trial->notes.entry_searches++;
	if (!code_read_from_entry(&source, addr - distance, addr, &rule))
		return false;
	if (rule.return_reg == RULE_NO_REG ? slot != regs[ARCH_REG_SP] + (uint64_t)rule.cfa_offset +
							     (uint64_t)rule.return_offset
					   : slot)
		return false;
	return try_and_keep(trial, rule);
}

/* A symbol can also name a part of a function, so its rule is not taken for proven. */
static bool try_symbol(struct trial *trial)
{
	const struct code_site site = site_of(trial);
	struct code_notes *notes = &trial->notes;
	struct code_source source;
	uint64_t addr, entry;

	if (!notes->has_sought_symbol && !site.is_narrow &&
	    rule_cache_source(trial->evidence->rules, &site, &source, &addr) && source.file) {
		entry = function_symbol_start(source.file, addr - site.is_return);
		if (entry)
			code_read_from_entry(&source, entry, addr, &notes->by_symbol.rule);
	}
	notes->has_sought_symbol = true;
	return notes->by_symbol.rule.kind != RULE_UNKNOWN &&
	       try_rule(trial, &notes->by_symbol, false);
}

static bool try_entries(struct trial *trial)
{
	const struct evidence *evidence = trial->evidence;
	const uint64_t sp = evidence->state->regs.r[ARCH_REG_SP];
	const uint8_t searches = trial->notes.entry_searches;
	__u64 word = unwind_reg(evidence->state, evidence->memory, ARCH_LINK_REG);

	if (searches >= ENTRY_SEARCHES_MAX || evidence->is_stack_stale || is_sp_in_doubt(trial) ||
	    evidence->state->word_bytes != 8)
		return false;
	if (word && try_entry(trial, word, 0))
		return true;
	for (uint64_t slot = ALIGN_UP(sp, 8);
	     slot - sp < FRAME_BYTES_MAX && trial->notes.entry_searches < ENTRY_SEARCHES_MAX &&
	     peek(evidence, slot, &word);
	     slot += 8) {
		if (try_entry(trial, word, slot))
			return true;
	}
	trial->notes.entry_searches = MAX(trial->notes.entry_searches, searches + 1);
	return false;
}

/* Whether a register holds a return address other than `recorded`. */
static bool has_return_in_register(const struct evidence *evidence, uint64_t recorded)
{
	const struct unwind_state *state = evidence->state;

	for (uint32_t reg = 0; state->is_interrupted && reg < ARCH_REG_IP; reg++) {
		const uint64_t word = state->regs.r[reg];

		if ((word ^ recorded) & state->code_mask &&
		    return_kind_of(evidence, word) >=
			    (reg == ARCH_LINK_REG ? RETURN_INTO_JIT : RETURN_FROM_CALL))
			return true;
	}
	return false;
}

static bool is_record_nearest(struct trial *trial)
{
	const struct evidence *evidence = trial->evidence;
	const struct unwind_state *state = evidence->state;
	const uint64_t sp = state->regs.r[ARCH_REG_SP];
	const uint64_t fp = unwind_reg(state, evidence->memory, ARCH_REG_FP);
	__u64 word, recorded;

	if (evidence->is_stack_stale || trial->notes.reading.is_before_prologue ||
	    fp - sp > FRAME_BYTES_MAX)
		return false;
	if (!peek(evidence, fp + state->word_bytes, &recorded)) {
		trial->failure = UNWIND_UNREADABLE;
		return false;
	}
	for (uint64_t slot = ALIGN_UP(sp, state->word_bytes); slot < fp;
	     slot += state->word_bytes) {
		if (!peek(evidence, slot, &word))
			return false;
		/*
		 * A callee that has moved its return address may have left the first copy. If it is
		 * one of a recursion instead, the outermost call has left another.
		 */
		if ((word & state->code_mask) != state->regs.r[ARCH_REG_IP] &&
		    return_kind_of(evidence, word) >= RETURN_INTO_JIT)
			return false;
	}
	return !has_return_in_register(evidence, recorded);
}

static bool follows_prologue(const struct evidence *evidence, const struct code_site *site,
			     struct code_notes *notes)
{
	struct code_source source;
	uint64_t addr;

	if (!notes->has_sought_prologue && !notes->reading.is_before_prologue && !site->is_narrow)
		notes->follows_prologue =
			rule_cache_source(evidence->rules, site, &source, &addr) &&
			code_follows_prologue(&source, addr);
	notes->has_sought_prologue = true;
	return notes->follows_prologue;
}

/* The nearest word above the stack pointer that is a return address, and its place; else 0. */
static uint64_t find_nearest_return(const struct evidence *evidence, size_t words, __u64 *word)
{
	uint64_t slot = evidence->state->regs.r[ARCH_REG_SP];

	for (; words-- && unwind_read_word(evidence->memory, slot, word);
	     slot += evidence->state->word_bytes) {
		if (return_kind_of(evidence, *word) == RETURN_FROM_CALL)
			return slot;
	}
	return 0;
}

/*
 * A function that never returns does not tell its frame, and musl starts programs and threads in
 * such. So where the nearest return address on the stack is a thread's first frame, move to that.
 */
static bool move_to_root(const struct evidence *evidence)
{
	__u64 word;
	const uint64_t slot = find_nearest_return(evidence, ROOT_SEARCH_WORDS, &word);
	const struct cached_rule *cached = slot ? file_rule_at(evidence, word) : NULL;

	if (!cached || cached->rule.kind != RULE_TOP)
		return false;
	unwind_move(evidence->state, word, slot + evidence->state->word_bytes, RULE_GUESSED);
	return true;
}

/* A fiber may start in code that calls its function by a pointer, and has nothing to return to. */
static bool is_fiber_trampoline(const struct evidence *evidence)
{
	const struct unwind_state *state = evidence->state;
	__u64 word;

	return evidence->is_on_fiber && !state->is_interrupted &&
	       !call_target(evidence, state->regs.r[ARCH_REG_IP]) &&
	       !find_nearest_return(evidence, TRAMPOLINE_SEARCH_WORDS, &word);
}

static enum unwind_end try_all(struct trial *trial)
{
	const struct evidence *evidence = trial->evidence;
	const struct code_reading *reading = &trial->notes.reading;
	const struct code_site site = site_of(trial);

	if (reading->follows_clone && machine_is_new_thread(&evidence->state->regs))
		return UNWIND_AT_TOP;
	if (reading->never_returns && unwind_has_first_record(evidence->state, evidence->memory))
		return UNWIND_AT_TOP;
	if ((!reading->is_certain && (try_entries(trial) || try_symbol(trial))) ||
	    try_reading(trial))
		return UNWIND_GOES_ON;
	if ((reading->never_returns || !evidence->state->is_interrupted) && move_to_root(evidence))
		return UNWIND_GOES_ON;
	/* A sure rule that only lacked memory needs no rival. */
	if (reading->is_certain && trial->failure == UNWIND_UNREADABLE)
		return trial->failure;
	if ((reading->keeps_sp_under_fp || is_record_nearest(trial) ||
	     follows_prologue(evidence, &site, &trial->notes)) &&
	    try_and_keep(trial, rule_of_kind(RULE_FRAME_POINTER, RULE_GUESSED)))
		return UNWIND_GOES_ON;
	return reading->never_returns && !reading->returns_opaquely && is_fiber_trampoline(evidence)
		       ? UNWIND_AT_TOP
		       : trial->failure;
}

enum unwind_end evidence_step(const struct evidence *evidence, const struct mapping *mapping,
			      struct unwind_rule *rule)
{
	struct trial trial = { evidence, mapping, .rule = rule, .failure = UNWIND_NO_RULE };
	const struct code_site site = site_of(&trial);
	struct code_notes *notes;
	enum unwind_end end;

	/* Most frames in generated code end here, with no notes. */
	if (rule->kind != RULE_UNKNOWN &&
	    !(rule->cfa_reg == ARCH_REG_SP && is_sp_in_doubt(&trial)) &&
	    try_rule(&trial, &(struct code_rule){ .rule = *rule }, true))
		return UNWIND_GOES_ON;
	if (trial.failure == UNWIND_UNREADABLE)
		return trial.failure;
	notes = rule_cache_notes(evidence->rules, &site);
	if (!notes)
		return UNWIND_NO_RULE;
	trial.notes = *notes;
	end = try_all(&trial);
	notes = rule_cache_notes(evidence->rules, &site);
	if (notes)
		*notes = trial.notes;
	return end;
}

/* Whether a rule has the caller's frame pointer just under the return address. */
static bool saves_record(const struct unwind_state *state, const struct unwind_rule *rule)
{
	const uint8_t slot = rule->saved[ARCH_SAVED_FP];

	return slot != RULE_SAVED_SAME && slot != RULE_SAVED_LOST &&
	       unwind_saved_distance(state, rule, ARCH_SAVED_FP) + state->word_bytes ==
		       (uint64_t)rule->return_offset;
}

bool evidence_has_record(const struct evidence *evidence, const struct mapping *mapping)
{
	const struct unwind_state *state = evidence->state;
	const struct code_site site =
		site_at(evidence, mapping, unwind_address(state), !state->is_interrupted);
	const struct cached_rule *cached = rule_cache_at(evidence->rules, &site);
	const struct file_rules *rules = NULL;
	struct code_notes *notes;
	enum cause cause;

	if (!cached || cached->rule.kind == RULE_FRAME_POINTER)
		return cached;
	if (cached->rule.kind != RULE_UNKNOWN) {
		if (!saves_record(state, &cached->rule))
			return cached->rule.flags & RULE_SAVED_FROM_FP;
		if (cached->rule.cfa_reg == ARCH_REG_FP)
			return true;
		if (!mapping_is_jit(mapping))
			rules = rule_cache_file(evidence->rules, mapping->object, &cause);
		/* Go sets the frame pointer wherever it saves it; C may save it as any register. */
		if (rules && file_rules_has_go(rules))
			return true;
	}
	notes = rule_cache_notes(evidence->rules, &site);
	return notes &&
	       (notes->reading.keeps_sp_under_fp || follows_prologue(evidence, &site, notes));
}
