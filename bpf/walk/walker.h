/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A walk of the current task's native stack in BPF: its state, its reads of memory, and where it
 * stands among the process's code.
 *
 * Two kinds of step move one walker in turn: by unwind rules in the main object (stack_walk.h), and
 * by a runtime's own knowledge in its BPF part (runtime/step.h). They share this header and its
 * maps.
 */
#pragma once

#include "scratch.h"
#include "walk/unwind_program.h"
#include "walk/user_memory.h"
#include "wire/walk_tables.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, WALK_PROCESSES_MAX);
	__type(key, struct walk_process_key);
	__type(value, struct walk_process);
} walk_processes SEC(".maps");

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
	__u64 generated_id; /* these two as in the process's table when the walk began */
	__u32 version;
	__u32 frames_left;
	__u8 end;	  /* enum unwind_end; UNWIND_GOES_ON while the next step is for the rules */
	bool has_claims;  /* the process has */
	bool is_at_claim; /* the rules have stopped at a frame that is for `claim`'s runtime */
	bool skips_claim; /* that runtime has left the frame to the rules */
	struct code_claim claim;
	struct walk_range range; /* of the last frame */
	__u64 rule_addr;	 /* the address that `rule` is for */
	struct unwind_rule rule;
	__u32 rule_number;     /* in the table of rules */
	__u32 ops_left;	       /* that the programs of this walk may still run */
	__u64 trampoline_addr; /* that uretprobes return to; 0 if the thread is in none */
	struct unwind_machine machine;
	__u64 last_sp;	      /* of the last frame that was appended */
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

/* Call it after a read: the kernel reuses a table's memory as soon as userspace has replaced it. */
static __always_inline bool walker_table_holds(const struct walker *walker,
					       const struct walk_process *table)
{
	barrier();
	return *(const volatile __u32 *)&table->version == walker->version;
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
	return walker_table_holds(walker, table) && addr >= walker->range.start &&
	       addr < walker->range.end;
}

/* Makes `range` the one that holds the address, if BPF has been told of one. */
static __always_inline bool walker_has_range(const struct walker *walker, __u32 slot, __u64 addr)
{
	return (addr >= walker->range.start && addr < walker->range.end) ||
	       walker_find_range(slot, addr);
}

/* Whether a runtime has claimed the code that the walker stands in. If so, it sets `claim`. */
__noinline int walker_find_claim(__u32 slot)
{
	struct walker *walker = walker_at(slot);
	const struct walk_process *table;
	__u64 addr;

	if (!walker)
		return false;
	addr = unwind_address(&walker->state);
	if (addr >= WALKED_ADDRESS_MASK || !walker_has_range(walker, slot, addr))
		return false;
	table = bpf_map_lookup_elem(&walk_processes, &walker->key);
	if (!table)
		return false;
	for (__u32 i = 0; i < CODE_CLAIMS_MAX && i < table->claim_count; i++) {
		if (code_claim_covers(&table->claims[i], addr, walker->range.object_id,
				      addr - walker->range.start + walker->range.file_off)) {
			walker->claim = table->claims[i];
			return walker_table_holds(walker, table);
		}
	}
	return false;
}

/* The bits of a walked frame that describe its caller, at which the walker now stands. */
static __always_inline __u64 walker_caller_flags(const struct walker *walker)
{
	return (walker->state.is_guessed ? WALKED_CALLER_GUESSED : 0) |
	       (walker->state.is_interrupted ? WALKED_CALLER_INTERRUPTED : 0);
}
