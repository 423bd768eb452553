/*
 * Turns ClickHouse's stack IDs back into a profile's stacks, with one request for all the stacks
 * and one for all their frames. Call stack_set_want() for each ID, then stack_set_fetch() once, and
 * then stack_set_get() for each.
 */
#pragma once

#include "base/text/parse.h"
#include "store/clickhouse/sql.h"

struct stack_set {
	struct hashmap numbers; /* by ID: its index in `ids` */
	id_vec ids;		/* in the order in which they were wanted */
	u32_vec stacks;		/* by that index: the profile's number for it */
};

#define STACK_SET_INIT ((struct stack_set){ .numbers = HASHMAP_INIT(uint64_t, uint32_t) })

/*
 * Stacks that share frames should be wanted one after another. The profile then holds their frames
 * close together, which makes all later work on a large one faster.
 */
int stack_set_want(struct stack_set *set, uint64_t id);

/* Adds all that were wanted to `profile`. What the server lacks is "[unknown]", with a warning. */
int stack_set_fetch(struct stack_set *set, const struct sql_server *server, struct profile *profile,
		    struct error *err);

/* For an ID that was wanted. */
uint32_t stack_set_get(const struct stack_set *set, uint64_t id);

void stack_set_free(struct stack_set *set);
