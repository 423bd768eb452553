/*
 * Turns the items of a walk (wire/ruby_tables.h) into calls with the names that Ruby 3.4 gives in
 * its backtraces: `Cart#total`, `Cart.open`, `block in Cart#total`.
 */
#pragma once

#include "runtime/runtime.h"
#include "wire/ruby_tables.h"

struct ruby_call {
	struct runtime_frame frame;
	uint64_t function_addr; /* of a C method; else 0 */
	bool ends_run;		/* vm_exec() was called for it */
};

struct ruby_stack {
	struct ruby_context context; /* zeroed if the items have none */
	VEC(struct ruby_call) calls; /* leaf first */
};

/* Replaces what `stack` held, and appends its strings to `text`. 0, -EINVAL or -ENOMEM. */
int ruby_decode(const struct runtime_sample *sample, struct cursor items, struct buf *text,
		struct ruby_stack *stack);
