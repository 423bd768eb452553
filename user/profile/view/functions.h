/*
 * A view summed by function, for the table, `top` and comparisons. A function's self is the stacks
 * that end in it, and its total the stacks that hold it. functions_init() sums them all; callers
 * and callees are worked out on request, for one function at a time.
 *
 * A waker's frames (wakers.h) count towards totals, but a wait's self stays with its own leaf.
 */
#pragma once

#include "profile/view/view.h"

/*
 * A function's inlined copies count with it. Marks, groups, processes and threads are listed too,
 * so self values add up to the view's total.
 */
struct function_stats {
	const struct view_frame *frame; /* of kind VIEW_INLINED only if it was always inlined */
	struct stack_sum self;		/* stacks that end in it */
	struct stack_sum total;		/* stacks that hold it, once each however often it recurs */
};

struct functions {
	const struct view *view;	 /* borrowed */
	VEC(struct function_stats) list; /* in the order of the view's frames */
	VEC(uint32_t) of_frame;		 /* for each of those frames, its index in the list */
	/* Indexes in the list, by self and then total. A process or thread needs self to be here.
	 */
	VEC(uint32_t) hottest;
	struct stack_sum all;
	bool has_wakers;
	/* A caller may set this to a comparison's `before_sums`, which calls and trees then sum. */
	const struct stack_sum *before;
};

/* 0 or -ENOMEM. Call functions_free() either way. */
int functions_init(struct functions *functions, const struct view *view);
void functions_free(struct functions *functions);

/* Orders `hottest` anew: by total and then self, or the other way round. */
void functions_sort(struct functions *functions, bool by_total);

/* The function at `level` of one of the view's stacks, from the root whichever way the view runs.
 */
static inline uint32_t functions_at(const struct functions *functions,
				    const struct view_stack *stack, uint32_t level)
{
	uint32_t index = functions->view->options.reverse ? stack->depth - 1 - level : level;

	return functions->of_frame.items[stack->frames[index]];
}

/* How many levels of the stack come before its waker's mark, if it has one. At least 1. */
uint32_t functions_own_depth(const struct functions *functions, const struct view_stack *stack);

struct stack_pair functions_sums(const struct functions *functions, const struct view_stack *stack);

struct call {
	uint32_t function;	/* index in the list */
	struct stack_pair sums; /* of the stacks that hold the call, once each */
};

typedef VEC(struct call) call_vec;

/* These replace the contents of `calls`, largest first. 0 or -ENOMEM. */
int functions_callers(const struct functions *functions, uint32_t function, call_vec *calls);
int functions_callees(const struct functions *functions, uint32_t function, call_vec *calls);
