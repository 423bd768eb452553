/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The walk in BPF, for stacks that are too large to copy or that go on in other memory.
 *
 * It follows the unwind rules that userspace has sent (wire/walk_tables.h), and calls a runtime's
 * BPF part for the frames in that runtime's code. Where either lacks what it needs, the walk stops,
 * and leaves the sample's registers at that frame, so that a copy of the stack can go on from
 * there.
 */
#pragma once

#include "loop.h"
#include "runtime/dispatch.h"
#include "walk/uprobes.h"
#include "walk/walker.h"

/* How often each CPU wakes the reader for rules: at once for a burst, and then at this interval. */
#define ASK_BURST 64
#define ASK_INTERVAL_NS 10000000ULL

/* How often a walk can enter runtimes' code. The side stacks need tail calls too, of 33 in all. */
#define RUNTIME_VISITS_MAX 28

/* How many operations of RULE_PROGRAMs one walk runs: about a millisecond's worth. */
#define WALK_OPS_MAX 65536

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, WALK_BLOCKS_MAX);
	__type(key, struct walk_block_key);
	__type(value, struct walk_block);
} walk_blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, WALK_RULES_MAX);
	__type(key, __u32);
	__type(value, struct unwind_rule);
} walk_rules SEC(".maps");

/* The number of the rule for an offset in a file; 0 if BPF has not been given it. */
__noinline __u32 walk_rule_number(__u64 object_id, __u64 file_off)
{
	const struct walk_block_key key = { object_id, file_off / WALK_BLOCK_CODE_BYTES };
	const struct walk_block *block = bpf_map_lookup_elem(&walk_blocks, &key);
	__u64 at = 0;
	__u32 number;

	if (!block)
		return 0;
#pragma unroll
	for (__u64 step = WALK_BLOCK_ROWS / 2; step; step /= 2) {
		at |= step & mask_if_at_most(block->rows[at | step].start,
					     file_off % WALK_BLOCK_CODE_BYTES);
		barrier_var(at);
		at &= WALK_BLOCK_ROWS - 1;
	}
	number = block->rows[at].rule;
	/* The kernel reuses the memory of a block that was replaced, so this may be another. */
	barrier();
	return block->key.object_id == key.object_id && block->key.number == key.number ? number
											: 0;
}

static __always_inline bool walker_find_rule(struct walker *walker, __u32 slot, __u64 addr)
{
	const struct walk_range *range = &walker->range;
	const struct unwind_rule *rule;
	__u32 number;

	if (addr > WALKED_ADDRESS_MASK - 1)
		return false;
	if (addr == walker->rule_addr)
		return true;
	if (!walker_has_range(walker, slot, addr))
		return false;
	walker->rule_addr = addr;
	if (range->object_id) {
		number = walk_rule_number(range->object_id, addr - range->start + range->file_off);
	} else if (walker->generated_id) {
		number = walk_rule_number(walker->generated_id, addr);
	} else {
		walker->rule.kind = RULE_FRAME_POINTER;
		walker->rule.flags = RULE_GUESSED;
		return true;
	}
	walker->rule_number = number;
	rule = bpf_map_lookup_elem(&walk_rules, &number);
	if (rule)
		walker->rule = *rule;
	return rule;
}

__noinline int walker_settle(__u32 slot)
{
	struct walker *walker = walker_at(slot);

	if (walker)
		unwind_settle(&walker->state, &walker->memory);
	return 0;
}

/* Runs the next operation of the walker's RULE_PROGRAM. Returns whether there was one. */
__noinline int walker_run_op(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	const struct unwind_op *ops;
	__u32 index, entry;

	if (!walker || !walker->ops_left || walker->machine.next_op >= (__u32)walker->rule.op_count)
		return false;
	index = walker->machine.next_op;
	entry = walker->rule_number + 1 + index / WALK_OPS_PER_ENTRY;
	ops = bpf_map_lookup_elem(&walk_rules, &entry);
	if (!ops)
		return false;
	walker->ops_left--;
	unwind_program_run(&walker->machine, &walker->state, &walker->memory,
			   ops[index % WALK_OPS_PER_ENTRY]);
	return true;
}

static long walker_next_op(__u32 index, const __u32 *slot)
{
	return walker_run_op(*slot) ? 0 : 1;
}
DEFINE_LOOP(walker_next_op, __u32, UNWIND_PROGRAM_STEPS_MAX, LOOP_BATCH_LARGE);

__noinline int walker_end_program(__u32 slot)
{
	struct walker *walker = walker_at(slot);

	return walker ? unwind_program_end(&walker->machine, &walker->state, &walker->rule)
		      : UNWIND_NO_RULE;
}

/* Inlined, since its reads are already as deep in calls as BPF allows. */
static __always_inline int walker_step_by_program(struct walker *walker, __u32 slot)
{
	walker_settle(slot);
	unwind_program_start(&walker->machine, &walker->state);
	LOOP(walker_next_op, slot, UNWIND_PROGRAM_STEPS_MAX, &slot);
	return walker_end_program(slot);
}

__noinline int walker_step(__u32 slot)
{
	struct walker *walker = walker_at(slot);

	if (!walker)
		return UNWIND_NO_RULE;
	/* An interpreter that generated code has called may have moved the stack pointer. */
	if (walker->state.is_sp_loose && !walker->range.object_id && walker->generated_id &&
	    walker->rule.cfa_reg == ARCH_REG_SP)
		return UNWIND_NO_RULE;
	return unwind_step(&walker->state, &walker->rule, &walker->memory);
}

static long walker_try_return_probe(__u32 index, const __u32 *slot)
{
	struct scratch *scratch = scratch_at(*slot);
	struct walker *walker = walker_at(*slot);
	const struct return_probe *call = scratch ? sample_return_probe(scratch, index) : NULL;

	return !call || !walker || return_probe_undo(call, &walker->state) ? 1 : 0;
}
DEFINE_LOOP(walker_try_return_probe, __u32, RETURN_PROBES_MAX, LOOP_BATCH_SMALL);

/* Returns whether the walker has left the trampoline. */
__noinline int walker_undo_return_probe(__u32 slot)
{
	struct walker *walker = walker_at(slot);

	if (!walker)
		return false;
	LOOP(walker_try_return_probe, slot, RETURN_PROBES_MAX, &slot);
	return !return_probes_trap(walker->trampoline_addr, &walker->state);
}

/*
 * Writes the frame that a step has just left, over its instruction and stack pointers in `words`.
 * Returns how many words that took.
 */
static __always_inline __u32 walker_note_frame(struct walker *walker, __u64 *words)
{
	const __u64 ip = words[0], sp = words[1];
	__u64 distance = (sp - walker->last_sp) / WALKED_DISTANCE_UNIT;

	if (distance >= WALKED_STEPPED || (sp - walker->last_sp) % WALKED_DISTANCE_UNIT)
		distance = WALKED_SP_FOLLOWS;
	walker->last_sp = sp;
	words[0] = walker->rule.flags & RULE_PLANTED ? ip | WALKED_PLANTED : walker->rule_addr;
	words[0] |= distance << WALKED_ADDRESS_BITS | walker_caller_flags(walker);
	return distance == WALKED_SP_FOLLOWS ? 2 : 1;
}

/* Appends one frame, and moves to its caller. Returns an enum unwind_end. */
__noinline int stack_walk_frame(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	__u64 *words;
	__u32 count;
	int end;

	if (!walker || !scratch)
		return UNWIND_NO_RULE;
	if (walker->trampoline_addr &&
	    return_probes_trap(walker->trampoline_addr, &walker->state) &&
	    !walker_undo_return_probe(slot))
		return UNWIND_NO_RULE;
	if (walker->has_claims && !walker->skips_claim && walker_find_claim(slot)) {
		walker->is_at_claim = true;
		return UNWIND_NO_RULE;
	}
	walker->skips_claim = false;
	words = scratch_room(scratch, 2 * sizeof(*words));
	if (!words || !walker_find_rule(walker, slot, unwind_address(&walker->state)))
		return UNWIND_NO_RULE;
	/* Not in variables: the step's calls need nearly all of BPF's 512 bytes of stack. */
	words[0] = walker->state.regs.r[ARCH_REG_IP];
	words[1] = walker->state.regs.r[ARCH_REG_SP];
	end = walker->rule.kind == RULE_PROGRAM ? walker_step_by_program(walker, slot)
						: walker_step(slot);
	if (end != UNWIND_GOES_ON)
		return end;
	count = walker_note_frame(walker, words);
	scratch_commit(scratch, count * sizeof(*words));
	walker->frames_left--;
	return UNWIND_GOES_ON;
}

struct walk_loop {
	__u32 slot, end;
	__u32 walked; /* frames, before this loop */
};

static long stack_walk_next(__u32 index, struct walk_loop *loop)
{
	/* A walk that runs out of time leaves the rest of the stack to the copy. */
	const int end = scratch_is_late(loop->slot, loop->walked + index)
				? UNWIND_NO_RULE
				: stack_walk_frame(loop->slot);

	if (end == UNWIND_GOES_ON)
		return 0;
	loop->end = end;
	return 1;
}
DEFINE_LOOP(stack_walk_next, struct walk_loop, settings.max_depth, LOOP_BATCH_LARGE);

/* Returns whether BPF walks this process. */
__noinline int stack_walk_begin(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	const struct return_probes *probes;
	const struct walk_process *table;
	struct sample_record *sample;

	if (!settings.walk || !walker || !scratch)
		return false;
	sample = &scratch->sample;
	walker->key =
		(struct walk_process_key){ sample->start_time_ns, sample->pid, sample->exec_count };
	table = bpf_map_lookup_elem(&walk_processes, &walker->key);
	if (!table)
		return false;
	walker->version = sample->walk_version = table->version;
	walker->generated_id = table->generated_id;
	walker->frames_left = settings.max_depth;
	walker->ops_left = WALK_OPS_MAX;
	probes = sample_return_probes(scratch);
	walker->trampoline_addr = probes ? probes->trampoline_addr : 0;
	walker->end = UNWIND_GOES_ON;
	walker->has_claims = table->claim_count;
	walker->skips_claim = false;
	walker->memory.high_bytes = sample->flags & SAMPLE_32_BIT ? 0 : 4;
	walker->memory.window_addr = NO_WINDOW;
	user_mapping_of_stack(&walker->memory.mapping, sample->regs.r[ARCH_REG_SP]);
	walker->range.end = walker->last_sp = 0;
	walker->rule_addr = WALKED_ADDRESS_MASK;
	unwind_start(&walker->state, &sample->regs, sample->flags & SAMPLE_32_BIT ? 4 : 8,
		     table->code_mask);
	walker->state.is_interrupted = !(sample->flags & SAMPLE_AT_RETURN);
	scratch_begin_part(scratch);
	return true;
}

/* Follows rules as far as they go. Returns the runtime whose code it has reached, or -1. */
__noinline int stack_walk_by_rules(__u32 slot)
{
	struct walk_loop loop = { slot, UNWIND_AT_MAX_DEPTH, 0 };
	struct walker *walker = walker_at(slot);

	if (!settings.walk || !walker || walker->end != UNWIND_GOES_ON)
		return -1;
	walker->is_at_claim = false;
	loop.walked = settings.max_depth - walker->frames_left;
	LOOP(stack_walk_next, slot, walker->frames_left, &loop);
	walker->end = loop.end;
	return walker->is_at_claim ? (int)walker->claim.runtime : -1;
}

/* Returns whether the stack needs no copy. */
__noinline int stack_walk_end(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);

	if (!settings.walk || !walker || !scratch)
		return false;
	scratch->sample.walk_end = walker->end;
	/* The registers do not tell where Go's system stack goes on, so userspace starts anew. */
	if (walker->state.go_system_sp && walker->end != UNWIND_AT_TOP &&
	    walker->end != UNWIND_AT_MAX_DEPTH)
		scratch->state.used_bytes = scratch->state.part_offset + sizeof(struct part_header);
	if (scratch_end_part(scratch, PART_WALKED_FRAMES)) {
		walker_settle(slot);
		scratch->sample.regs = walker->state.regs;
	}
	return walker->end == UNWIND_AT_TOP || walker->end == UNWIND_AT_MAX_DEPTH;
}

/* Adds the frames that BPF can walk to the sample. Returns whether the stack needs no copy. */
static __always_inline bool stack_walk(void *ctx, struct part_array *parts, __u32 slot)
{
	if (!stack_walk_begin(slot))
		return false;
#pragma nounroll
	for (int visits = 0;; visits++) {
		const int runtime = stack_walk_by_rules(slot);

		if (runtime < 0 || !settings.read_interpreters || visits == RUNTIME_VISITS_MAX)
			break;
		runtime_call(ctx, parts, RUNTIME_PROGRAM_INDEX(runtime, RUNTIME_JOB_STEP));
	}
	return stack_walk_end(slot);
}

/* After a copy that may not hold the whole stack, the sooner userspace sends rules the better. */
__noinline int stack_walk_ask_for_rules(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	__u64 now_ns;

	if (!walker || !scratch ||
	    (!(scratch->sample.flags & SAMPLE_COPY_CUT) && !scratch->state.far_count))
		return 0;
	now_ns = scratch->sample.header.time_ns;
	if (walker->asked_until_ns < now_ns)
		walker->asked_until_ns = now_ns;
	if (walker->asked_until_ns - now_ns < ASK_BURST * ASK_INTERVAL_NS) {
		walker->asked_until_ns += ASK_INTERVAL_NS;
		scratch->state.is_urgent = true;
	}
	return 0;
}
