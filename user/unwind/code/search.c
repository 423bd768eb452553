#include "unwind/code/search.h"

#include "unwind/machine.h"

/* The unrolled kernels of BLAS and video codecs run for tens of kilobytes before they return. */
#define FILE_INSTRUCTIONS_MAX 32768
#define GENERATED_INSTRUCTIONS_MAX 4096
#define WAITING_MAX 32
#define VISITED_BITS 12
#define SHORT_LOOP_BYTES 64
#define INSTRUCTION_BYTES_MAX 16

enum aim {
	AIM_EXIT,
	AIM_EXIT_PAST_JUMPS, /* it also goes on behind computed jumps */
	AIM_GOAL,	     /* so does this, to reach `goal` */
	AIM_GOAL_WITH_FP,    /* the same, with the frame pointer unchanged */
};

struct search {
	const struct code_source *source;
	struct code_reading *reading;
	enum aim aim;
	uint64_t goal;
	unsigned int instructions_left;
	bool may_return; /* some path was not followed to its end */
	bool has_frame;	 /* some path has come to a call or to a way out */
	/* By a computed jump that no epilogue precedes. It is the least likely candidate. */
	struct code_rule bare_tail_call;
	struct path path; /* the one that is being followed */

	/* A ring of branches not yet taken. The newest is next, and the oldest makes room. */
	size_t waiting_end, waiting_count;
	struct path waiting[WAITING_MAX];
	/* The low halves of the addresses behind the jumps and calls that have been passed. */
	size_t visited_count;
	uint32_t visited[1 << VISITED_BITS];
};

static bool visit(struct search *search, uint64_t addr)
{
	const uint32_t key = (uint32_t)addr ?: 1;
	uint32_t at = key * 0x9e3779b1U >> (32 - VISITED_BITS);

	for (; search->visited[at]; at = (at + 1) % ARRAY_SIZE(search->visited))
		if (search->visited[at] == key)
			return false;
	if (++search->visited_count > ARRAY_SIZE(search->visited) * 3 / 4)
		search->instructions_left = 0;
	search->visited[at] = key;
	return true;
}

static void copy_path(struct path *to, const struct path *from)
{
	memcpy(to, from, offsetof(struct path, stores) + from->store_count * sizeof(*from->stores));
}

static void put_off(struct search *search, const struct path *path, uint64_t addr)
{
	struct path *waiting = &search->waiting[search->waiting_end++ % WAITING_MAX];

	search->may_return |= search->waiting_count == WAITING_MAX;
	search->waiting_count = MIN(search->waiting_count + 1, (size_t)WAITING_MAX);
	copy_path(waiting, path);
	waiting->addr = addr;
}

/* Runs one instruction. `code` is where the last left off, or else empty. */
static void run(struct search *search, struct cursor *code, struct path *path, struct flow *flow)
{
	if (cursor_left(code) < INSTRUCTION_BYTES_MAX)
		*code = code_source_at(search->source, path->addr);
	flow->kind = FLOW_STOP;
	if (!search->instructions_left || !cursor_left(code)) {
		search->may_return = true;
		return;
	}
	search->instructions_left--;
	path->sp_copy_life -= path->sp_copy_life > 0;
	machine_run(search->source, code, path, flow);
}

/* After a loop that pushes or probes, nobody knows how far the stack pointer has moved. */
static void allow_for_loop(struct search *search, struct path *path, uint64_t start)
{
	struct flow flow = { .kind = FLOW_NEXT };
	struct cursor code = { 0 };
	struct path turn;

	if (path->addr - start > SHORT_LOOP_BYTES)
		return;
	copy_path(&turn, path);
	for (turn.addr = start;
	     turn.addr < path->addr && (flow.kind == FLOW_NEXT || flow.kind == FLOW_BRANCH);)
		run(search, &code, &turn, &flow);
	if (turn.addr == path->addr &&
	    !value_equals(turn.regs[ARCH_REG_SP], path->regs[ARCH_REG_SP]))
		path_forget(path, ARCH_REG_SP);
}

static void add_candidate(struct code_reading *reading, const struct code_rule *found)
{
	for (size_t i = 0; i < reading->count; i++)
		if (!memcmp(&reading->rules[i].rule, &found->rule, sizeof(found->rule)))
			return;
	if (reading->count < CODE_CANDIDATES_MAX)
		reading->rules[reading->count++] = *found;
}

static bool is_by_frame_record(const struct unwind_rule *rule)
{
	return rule->kind == RULE_FRAME_POINTER ||
	       (rule->cfa_reg == ARCH_REG_FP && !(rule->flags & RULE_CFA_IS_STORED));
}

/*
 * Whether the return address lies where the stack pointer was at a call. Seldom that is a function
 * with no frame at all. Mostly the call never returned, and the path has run into the next one.
 */
static bool is_in_doubt(const struct path *path, struct path_exit exit)
{
	const struct path_value slot = value_slot(exit.ip);

	return ARCH_LINK_REG == RULE_NO_REG && slot.base == ARCH_REG_SP && !slot.loads &&
	       slot.offsets[0] <= path->highest_call;
}

/* Whether a rule needs no trial. One by the frame pointer has seen the code take its frame down. */
static bool is_certain(const struct search *search, const struct path *path, enum flow_kind kind,
		       const struct unwind_rule *rule)
{
	const bool is_in_link = rule->return_reg == ARCH_LINK_REG;

	if (path->is_past_jump || path->has_switched)
		return false;
	if (kind == FLOW_RETURN || (kind == FLOW_TAIL_CALL && search->source->file))
		return rule->return_reg == RULE_NO_REG || is_in_link;
	if (ARCH_LINK_REG != RULE_NO_REG)
		return rule->return_reg == RULE_NO_REG;
	return is_by_frame_record(rule) && rule->return_reg == RULE_NO_REG &&
	       !value_equals(path->regs[ARCH_REG_FP], value_of(ARCH_REG_FP, 0));
}

/* Code that returns without restoring the frame pointer never set it. */
static void note_opaque_return(struct code_reading *reading, const struct path *path)
{
	reading->returns_opaquely = true;
	reading->is_before_prologue |= !path->has_called && value_equals(path->regs[ARCH_REG_FP],
									 value_of(ARCH_REG_FP, 0));
}

/* Takes one way out. Returns whether the search is over. */
static bool conclude(struct search *search, const struct path *path, enum flow_kind kind,
		     struct path_exit exit)
{
	struct code_reading *reading = search->reading;
	struct code_rule found = { 0 };

	if (search->aim >= AIM_GOAL)
		return false;
	search->has_frame = true;
	if (!path_rule(path, exit, &found.rule, &found.is_sp_loose)) {
		search->may_return |= !path->has_called;
		if (kind == FLOW_RETURN && search->aim == AIM_EXIT)
			note_opaque_return(reading, path);
		return false;
	}
	if (is_in_doubt(path, exit)) {
		if (kind == FLOW_RETURN && !path->has_grown && search->aim == AIM_EXIT)
			add_candidate(reading, &found);
		found.needs_alignment = true;
		if (kind == FLOW_COMPUTED && !path->has_grown && search->aim == AIM_EXIT &&
		    search->source->file && search->bare_tail_call.rule.kind == RULE_UNKNOWN)
			search->bare_tail_call = found;
		return false;
	}
	if (is_certain(search, path, kind, &found.rule)) {
		*reading = (struct code_reading){ { found }, 1, .is_certain = true };
		return true;
	}
	search->may_return = true;
	/* A link register holds some return address in any case, so no trial can tell. */
	if (ARCH_LINK_REG != RULE_NO_REG && found.rule.return_reg == ARCH_LINK_REG &&
	    !path->has_switched && (kind == FLOW_COMPUTED || path->is_past_jump))
		return false;
	/* Nor can it tell a frame pointer from the caller's. */
	if (is_by_frame_record(&found.rule) && (path->is_past_jump || kind != FLOW_RETURN))
		return false;
	if (search->aim != AIM_EXIT) {
		if (!path->is_past_jump || kind != FLOW_RETURN)
			return false;
		add_candidate(reading, &found);
		return true;
	}
	if (kind == FLOW_COMPUTED && !path->has_released && !path->has_switched)
		search->bare_tail_call = found;
	else
		add_candidate(reading, &found);
	return false;
}

/* Fibers and interpreters take the return address off the stack, and then jump to it. */
static bool may_jump_to_caller(const struct path *path, struct path_value destination)
{
	const struct path_value slot = value_slot(destination);

	if (ARCH_LINK_REG != RULE_NO_REG || !path->has_released)
		return false;
	return !destination.loads || value_equals(slot, value_plus(path->regs[ARCH_REG_SP], -8)) ||
	       (slot.base == ARCH_REG_SP && path->regs[ARCH_REG_SP].base != ARCH_REG_SP) ||
	       value_equals(slot, value_of(ARCH_REG_FP, 8));
}

static bool conclude_at_jump(struct search *search, const struct path *path,
			     const struct flow *flow)
{
	const struct path_exit returned = { flow->destination, path->regs[ARCH_REG_SP] };

	search->may_return = true;
	return (may_jump_to_caller(path, flow->destination) &&
		conclude(search, path, FLOW_COMPUTED, returned)) ||
	       conclude(search, path, FLOW_COMPUTED, flow->exit);
}

/* Until here the frame pointer was the caller's. This serves if the function shows no way out. */
static void note_prologue(struct search *search, const struct path *path, const struct flow *flow)
{
	struct code_rule found = { 0 };
	struct path before;

	if (search->aim != AIM_EXIT || path->has_called)
		return;
	search->reading->is_before_prologue = true;
	copy_path(&before, path);
	before.regs[ARCH_REG_FP] = flow->destination;
	found.is_by_prologue = value_equals(flow->destination, value_of(ARCH_REG_FP, 0));
	if (path_rule(&before, flow->exit, &found.rule, &found.is_sp_loose) &&
	    !is_by_frame_record(&found.rule))
		add_candidate(search->reading, &found);
}

static void note_call(struct path *path)
{
	const struct path_value sp = path->regs[ARCH_REG_SP];

	if (sp.base == ARCH_REG_SP && !sp.loads)
		path->highest_call = MAX(path->highest_call, sp.offsets[0]);
	path->has_released = path->has_grown = false;
	path->has_called = true;
}

static bool has_sp_from_under_fp(const struct path *path)
{
	const struct path_value sp = path->regs[ARCH_REG_SP];

	return sp.base == ARCH_REG_FP && sp.loads == 1 && sp.offsets[0] < 0 &&
	       value_equals(path->regs[ARCH_REG_FP], value_of(ARCH_REG_FP, 0));
}

/* Follows a path to its end. Returns whether the search is over. */
static bool follow(struct search *search, struct path *path)
{
	struct cursor code = { 0 };
	struct flow flow;

	for (;;) {
		if (search->aim == AIM_GOAL_WITH_FP &&
		    !value_equals(path->regs[ARCH_REG_FP], value_of(ARCH_REG_FP, 0)))
			return false;
		if (search->aim >= AIM_GOAL && path->addr == search->goal)
			return true;
		run(search, &code, path, &flow);
		if (search->aim == AIM_EXIT && has_sp_from_under_fp(path))
			search->reading->keeps_sp_under_fp = true;
		if (flow.kind == FLOW_PROLOGUE && search->aim == AIM_GOAL_WITH_FP)
			return false;
		if (flow.kind == FLOW_PROLOGUE)
			note_prologue(search, path, &flow);
		if (flow.kind == FLOW_NEXT || flow.kind == FLOW_PROLOGUE)
			continue;
		if (flow.kind == FLOW_RETURN || flow.kind == FLOW_TAIL_CALL)
			return conclude(search, path, flow.kind, flow.exit);
		if (flow.kind == FLOW_STOP || !visit(search, path->addr))
			return false;
		if (flow.kind == FLOW_CALL) {
			note_call(path);
			search->has_frame = true;
		} else if (flow.kind == FLOW_BRANCH) {
			allow_for_loop(search, path, flow.target);
			put_off(search, path, flow.target);
			path->has_released = false;
		} else if (flow.kind == FLOW_JUMP) {
			path->addr = flow.target;
		} else if (conclude_at_jump(search, path, &flow)) {
			return true;
		} else if (search->aim == AIM_EXIT) {
			return false;
		} else {
			path->is_past_jump = true;
		}
		code = (struct cursor){ 0 };
	}
}

/* On success, `search->path` is the one that ended the search. */
static bool search_from(struct search *search, enum aim aim, uint64_t addr, bool is_return)
{
	struct path *path = &search->path;

	search->aim = aim;
	search->instructions_left =
		search->source->file ? FILE_INSTRUCTIONS_MAX : GENERATED_INSTRUCTIONS_MAX;
	search->may_return = search->has_frame = false;
	search->waiting_end = search->waiting_count = search->visited_count = 0;
	memset(search->visited, 0, sizeof(search->visited));
	path_start(path, addr);
	if (is_return) {
		note_call(path);
		path_forget(path, ARCH_LINK_REG);
	} else if (aim < AIM_GOAL) {
		machine_look_behind(search->source, path);
	}
	while (!follow(search, path)) {
		if (!search->waiting_count || !search->instructions_left)
			return false;
		search->waiting_count--;
		copy_path(path, &search->waiting[--search->waiting_end % WAITING_MAX]);
	}
	return true;
}

void code_read(const struct code_source *source, uint64_t addr, bool is_return,
	       struct code_reading *reading)
{
	struct search search;

	search.source = source;
	search.reading = reading;
	search.bare_tail_call.rule.kind = RULE_UNKNOWN;
	*reading = (struct code_reading){ 0 };
	if (!search_from(&search, AIM_EXIT, addr, is_return)) {
		reading->never_returns = !search.may_return && search.instructions_left;
		/* What follows a jump in generated code is as often data as a case of a switch. */
		if (source->file && !reading->never_returns)
			search_from(&search, AIM_EXIT_PAST_JUMPS, addr, is_return);
	}
	if (!reading->is_certain && search.bare_tail_call.rule.kind != RULE_UNKNOWN)
		add_candidate(reading, &search.bare_tail_call);
	/* An endless loop may have no frame. */
	if (ARCH_LINK_REG == RULE_NO_REG && reading->never_returns && !is_return &&
	    !search.has_frame)
		add_candidate(reading, &(struct code_rule){ .rule = rule_of_frame(ARCH_REG_SP, 8,
										  RULE_GUESSED) });
	reading->follows_clone = !is_return && source->file && machine_follows_clone(source, addr);
}

struct unwind_rule code_reading_rule(const struct code_reading *reading)
{
	const struct code_rule *first = &reading->rules[0];

	if (reading->is_certain && !reading->follows_clone &&
	    (!first->is_sp_loose || first->rule.kind == RULE_FRAME_POINTER))
		return first->rule;
	return rule_of_kind(RULE_UNKNOWN, RULE_GUESSED);
}

static bool has_tables(const struct code_source *source, uint64_t addr)
{
	struct fde fde;

	return source->fdes && !fde_table_find(source->fdes, addr, &fde);
}

bool code_follows_prologue(const struct code_source *source, uint64_t addr)
{
	const uint64_t body = machine_find_prologue(source, addr);
	struct search search;

	search.source = source;
	search.goal = addr;
	return body && has_tables(source, body - 1) == has_tables(source, addr - 1) &&
	       search_from(&search, AIM_GOAL_WITH_FP, body, false);
}

/* Whether the search has ended in the first turn of a loop that moves the stack pointer. */
static bool is_in_growing_loop(struct search *search)
{
	struct flow flow = { .kind = FLOW_NEXT };
	struct cursor code = { 0 };
	struct path path;

	copy_path(&path, &search->path);
	while (flow.kind == FLOW_NEXT && path.addr - search->goal < SHORT_LOOP_BYTES)
		run(search, &code, &path, &flow);
	if (flow.kind != FLOW_BRANCH || flow.target > search->goal)
		return false;
	allow_for_loop(search, &path, flow.target);
	return path.regs[ARCH_REG_SP].base != ARCH_REG_SP;
}

bool code_read_from_entry(const struct code_source *source, uint64_t entry, uint64_t addr,
			  struct unwind_rule *rule)
{
	struct search search;

	search.source = source;
	search.goal = addr;
	return search_from(&search, AIM_GOAL, entry, false) && !is_in_growing_loop(&search) &&
	       path_rule_back(&search.path, rule);
}
