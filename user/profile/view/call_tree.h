/*
 * A view's stacks merged into a tree of calls, for text. Nodes are functions (functions.h), so
 * inlined copies count with theirs. The same builder gives the whole tree, the tree of groups,
 * processes and threads alone, and the trees of one function's callers and callees.
 */
#pragma once

#include "base/text/parse.h"
#include "profile/view/functions.h"

enum tree_shape {
	TREE_WHOLE,   /* from the root; in a reversed view, from the leaves */
	TREE_CONTEXT, /* only groups, processes and threads; the busiest on a CPU come first */
	TREE_CALLERS, /* upwards from a function's innermost call */
	TREE_CALLEES, /* downwards from its outermost */
};

struct tree_node {
	uint32_t function;
	uint32_t parent; /* an index of `nodes` */
	uint32_t depth;	 /* 1 for a child of the top */
	struct stack_pair total, self;
	int64_t waiting; /* of the total */
	double size;	 /* orders siblings: the total's share, in a comparison of both sides */
};

struct call_tree {
	VEC(struct tree_node) nodes; /* the first is the top, which stands for no function */
	u32_vec order; /* all the others: each, and then its children, largest first */
};

/* `function` is for the last two shapes. 0 or -ENOMEM. Call call_tree_free() either way. */
int call_tree_init(struct call_tree *tree, const struct functions *functions, enum tree_shape shape,
		   uint32_t function);
void call_tree_free(struct call_tree *tree);
