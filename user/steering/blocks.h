/*
 * The unwind rules that the walk in BPF has been given.
 *
 * They are sent in blocks, each of which covers 1 KB of a file's code, and only where a sample has
 * needed one. A block holds the numbers of its rules; each distinct rule is sent once. This keeps
 * the books on both tables, and evicts from them when they are full.
 */
#pragma once

#include "base/container/hashmap.h"
#include "capture/bpf/tables.h"
#include "unwind/rules/rule_cache.h"
#include "unwind/unwinder.h"

struct bpf_blocks {
	const struct bpf_tables *tables;
	struct rule_cache *cache;
	size_t blocks_max, rules_max; /* what the tables hold */

	struct hashmap blocks;	     /* those that are in the table */
	struct hashmap rule_numbers; /* by rule: its index in the table of rules */
	uint32_t last_number;	     /* the last entry of that table that is in use */
	struct cache reaches;	     /* by object: how many blocks to add around its next miss */
	uint64_t clock;		     /* counts the blocks that were added */
};

/* The pointers are borrowed. */
void bpf_blocks_init(struct bpf_blocks *blocks, const struct bpf_tables *tables,
		     struct rule_cache *cache);
void bpf_blocks_free(struct bpf_blocks *blocks);

/* Makes sure that BPF has this rule. Returns whether it had not. A failure only costs a miss. */
bool bpf_blocks_add(struct bpf_blocks *blocks, struct object *object, struct rule_use use);

/* The same for generated code. `code_serial` is that of the frame's rule, or 0 if it has none. */
void bpf_blocks_add_generated(struct bpf_blocks *blocks, const struct process *process,
			      uint64_t runtime_addr, uint32_t code_serial);

/*
 * Adds the code around an address whose miss cost a stack: twice as much each time, to a limit.
 * Code that `switches_stacks`, as Go's runtime does, lies close together even in a huge program.
 */
void bpf_blocks_add_around(struct bpf_blocks *blocks, const struct mapping *mapping,
			   uint64_t file_off, bool switches_stacks);
