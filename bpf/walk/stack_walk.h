/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Walks the current task's stack as far as the rules that userspace has sent reach, and leaves the
 * sample's registers at the first frame that it did not walk.
 */
#pragma once

#include "scratch.h"
#include "walk/unwind_step.h"
#include "walk/user_memory.h"
#include "wire/walk_tables.h"

/* How often each CPU wakes the reader for rules: at once for a burst, and then at this interval. */
#define ASK_BURST 64
#define ASK_INTERVAL_NS 10000000ULL

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, WALK_PROCESSES_MAX);
	__type(key, struct walk_process_key);
	__type(value, struct walk_process);
} walk_processes SEC(".maps");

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

/* A read costs much the same for a word as for this, which often holds the next words needed. */
#define WINDOW_WORDS 16
#define WINDOW_BYTES (WINDOW_WORDS * sizeof(__u64))
#define NO_WINDOW 1

struct unwind_memory {
	struct user_mapping mapping; /* of the last read */
	__u64 window[WINDOW_WORDS];
	__u64 window_addr; /* aligned, so that it lies within one page */
	__u32 high_bytes;  /* of a word, beyond its first four */
};

struct walker {
	struct unwind_state state;
	struct unwind_memory memory;
	struct walk_process_key key;
	__u32 version, frame_pointer_flags;
	struct walk_range range; /* of the last frame */
	__u64 rule_addr;	 /* the address that `rule` is for */
	struct unwind_rule rule;
	__u64 last_sp;
	__u64 asked_until_ns; /* its requests for rules, each counted as ASK_INTERVAL_NS */
};

/* One for each slot of scratch space. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walker);
} walkers SEC(".maps");

static __always_inline struct walker *walker_at(__u32 slot)
{
	return bpf_map_lookup_elem(&walkers, &slot);
}

/* The step reads in many places. Verifying a copy of this in each would slow every start. */
__noinline int walker_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	const __u64 window_addr = addr & ~(WINDOW_BYTES - 1);

	if (!memory || !word)
		return false;
	if (addr % sizeof(*word) || !memory->high_bytes) {
		*word = 0;
		return user_read(&memory->mapping, word, (memory->high_bytes & 4) + 4, addr);
	}
	if (window_addr != memory->window_addr) {
		memory->window_addr = NO_WINDOW;
		if (!user_read(&memory->mapping, memory->window, WINDOW_BYTES, window_addr))
			return false;
		memory->window_addr = window_addr;
	}
	*word = memory->window[addr / sizeof(*word) % WINDOW_WORDS];
	return true;
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 addr, __u64 *word)
{
	return walker_read_word(memory, addr, word);
}

UNWIND_INLINE bool unwind_read_regs(struct unwind_memory *memory, __u64 addr,
				    struct user_regs *regs)
{
	return user_read(&memory->mapping, regs, sizeof(*regs), addr);
}

/* The CPU was running the code at `addr`, so its page needs no check. The next page does. */
UNWIND_INLINE bool unwind_read_code(struct unwind_memory *memory, __u64 addr, __u64 *code)
{
	if (addr % STACK_PIECE_BYTES <= STACK_PIECE_BYTES - sizeof(*code))
		return user_read_unchecked(code, sizeof(*code), addr);
	return user_read(&memory->mapping, code, sizeof(*code), addr);
}

__noinline int walker_find_range(__u32 slot, __u64 addr)
{
	struct walker *walker = walker_at(slot);
	const struct walk_process *table;
	__u64 at = 0;

	table = walker ? bpf_map_lookup_elem(&walk_processes, &walker->key) : NULL;
	if (!table)
		return false;
#pragma unroll
	for (__u64 step = WALK_RANGES_MAX / 2; step; step /= 2) {
		at |= step & mask_if_at_most(table->ranges[at | step].start >> 1, addr >> 1);
		barrier_var(at);
		at &= WALK_RANGES_MAX - 1;
	}
	walker->range = table->ranges[at];
	/* The kernel reuses a table's memory as soon as userspace has replaced it. */
	barrier();
	return *(const volatile __u32 *)&table->version == walker->version &&
	       addr >= walker->range.start && addr < walker->range.end;
}

/* 0 if BPF has not been given it. */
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
	/* As above: by now this may be another block. */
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
	if ((addr < range->start || addr >= range->end) && !walker_find_range(slot, addr))
		return false;
	walker->rule_addr = addr;
	if (!range->object_id) {
		walker->rule.kind = RULE_FRAME_POINTER;
		walker->rule.flags = walker->frame_pointer_flags;
		return true;
	}
	number = walk_rule_number(range->object_id, addr - range->start + range->file_off);
	rule = bpf_map_lookup_elem(&walk_rules, &number);
	if (rule)
		walker->rule = *rule;
	return rule;
}

__noinline int walker_step(__u32 slot)
{
	struct walker *walker = walker_at(slot);

	if (!walker)
		return UNWIND_NO_RULE;
	/* Userspace has a better way through these, which are mostly the last before the root. */
	if (walker->rule.flags & RULE_NO_RETURN && !walker->state.is_interrupted)
		return UNWIND_NO_RULE;
	return unwind_step(&walker->state, &walker->rule, &walker->memory);
}

/* Returns how many words it took. */
static __always_inline __u32 walker_note_frame(struct walker *walker, __u64 *words, __u64 ip,
					       __u64 sp)
{
	__u64 distance = (sp - walker->last_sp) / WALKED_DISTANCE_UNIT;

	if (distance > WALKED_SP_FOLLOWS || (sp - walker->last_sp) % WALKED_DISTANCE_UNIT)
		distance = WALKED_SP_FOLLOWS;
	walker->last_sp = sp;
	words[0] = walker->rule.flags & RULE_PLANTED ? ip | WALKED_PLANTED : walker->rule_addr;
	words[0] |= distance << WALKED_ADDRESS_BITS |
		    (walker->state.is_guessed ? WALKED_CALLER_GUESSED : 0) |
		    (walker->state.is_interrupted ? WALKED_CALLER_INTERRUPTED : 0);
	words[1] = sp;
	return distance == WALKED_SP_FOLLOWS ? 2 : 1;
}

/* Appends one frame, and moves to its caller. Returns an enum unwind_end. */
__noinline int stack_walk_frame(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	__u64 ip, sp, *words;
	__u32 count;
	int end;

	if (!walker || !scratch)
		return UNWIND_NO_RULE;
	ip = walker->state.regs.r[ARCH_REG_IP];
	sp = walker->state.regs.r[ARCH_REG_SP];
	words = scratch_room(scratch, 2 * sizeof(*words));
	if (!words || !walker_find_rule(walker, slot, unwind_address(&walker->state)))
		return UNWIND_NO_RULE;
	end = walker_step(slot);
	if (end != UNWIND_GOES_ON)
		return end;
	count = walker_note_frame(walker, words, ip, sp);
	scratch_commit(scratch, count * sizeof(*words));
	return UNWIND_GOES_ON;
}

struct walk_loop {
	__u32 slot, end;
};

static long stack_walk_next(__u32 index, struct walk_loop *loop)
{
	/* A walk that runs out of time leaves the rest of the stack to the copy. */
	const int end =
		scratch_is_late(loop->slot, index) ? UNWIND_NO_RULE : stack_walk_frame(loop->slot);

	if (end == UNWIND_GOES_ON)
		return 0;
	loop->end = end;
	return 1;
}

__noinline int walker_hand_over(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);

	if (walker && scratch) {
		unwind_settle(&walker->state, &walker->memory);
		scratch->sample.regs = walker->state.regs;
	}
	return 0;
}

/* Returns whether the stack needs no copy. */
__noinline int stack_walk(__u32 slot)
{
	struct walk_loop loop = { slot, UNWIND_AT_MAX_DEPTH };
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	const struct walk_process *table;
	struct sample_record *sample;

	if (!settings.walk || !settings.has_loop || !walker || !scratch)
		return false;
	sample = &scratch->sample;
	walker->key =
		(struct walk_process_key){ sample->start_time_ns, sample->pid, sample->exec_count };
	table = bpf_map_lookup_elem(&walk_processes, &walker->key);
	if (!table)
		return false;
	walker->version = sample->walk_version = table->version;
	walker->frame_pointer_flags = table->frame_pointer_flags;
	walker->memory.high_bytes = sample->flags & SAMPLE_32_BIT ? 0 : 4;
	walker->memory.window_addr = NO_WINDOW;
	user_mapping_of_stack(&walker->memory.mapping, sample->regs.r[ARCH_REG_SP]);
	walker->range.end = walker->last_sp = 0;
	walker->rule_addr = WALKED_ADDRESS_MASK;
	unwind_start(&walker->state, &sample->regs, sample->flags & SAMPLE_32_BIT ? 4 : 8,
		     table->code_mask);
	scratch_begin_part(scratch);
	bpf_loop(settings.max_depth, stack_walk_next, &loop, 0);
	sample->walk_end = loop.end;
	if (scratch_end_part(scratch, PART_WALKED_FRAMES))
		walker_hand_over(slot);
	return loop.end == UNWIND_AT_TOP || loop.end == UNWIND_AT_MAX_DEPTH;
}

/* After a copy that was cut, userspace must send rules before the next stack can be whole. */
__noinline int stack_walk_ask_for_rules(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	struct scratch *scratch = scratch_at(slot);
	__u64 now_ns;

	if (!walker || !scratch || !(scratch->sample.flags & SAMPLE_COPY_CUT))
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
