/* The rules that the walk in BPF has been given, in blocks of each file's code. */
#pragma once

#include "unwind/walk.h"
#include "wire/walk_tables.h"

struct bpf_blocks {
	int blocks_fd, rules_fd;
	struct rule_cache *cache;
	size_t blocks_max, rules_max;

	struct hashmap blocks;	     /* those that are in the map */
	struct hashmap rule_numbers; /* by rule: its index in the map of rules */
	struct hashmap reaches;	     /* by object: how far around a costly miss to go next */
	uint64_t clock;		     /* counts the blocks that were added */
};

/* The descriptors stay the caller's. */
void bpf_blocks_init(struct bpf_blocks *blocks, int blocks_fd, int rules_fd,
		     struct rule_cache *cache);
void bpf_blocks_free(struct bpf_blocks *blocks);

/* Makes sure that BPF has this rule. Returns whether it had not. A failure only costs a miss. */
bool bpf_blocks_add(struct bpf_blocks *blocks, struct object *object, struct rule_use use);

/*
 * Adds the code around an address whose miss cost a stack: twice as much each time, to a limit.
 * Code that `switches_stacks`, as Go's runtime does, lies close together even in a huge program.
 */
void bpf_blocks_add_around(struct bpf_blocks *blocks, const struct mapping *mapping,
			   uint64_t file_off, bool switches_stacks);
