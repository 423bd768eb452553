#include "profile/view/call_tree.h"

struct edge {
	uint32_t parent, function;
};

/* The levels of a stack that make its path in the tree. */
struct span {
	int64_t first, count, step;
};

static struct span span_of(const struct functions *functions, const struct view_stack *stack,
			   enum tree_shape shape, uint32_t function)
{
	const int64_t depth = stack->depth;
	struct span span = { .first = 0, .count = -1, .step = 1 };

	if (shape == TREE_WHOLE)
		return functions->view->options.reverse ? (struct span){ depth - 1, depth, -1 }
							: (struct span){ 0, depth, 1 };
	for (int64_t level = 0; level < depth; level++) {
		const uint32_t at = functions_at(functions, stack, (uint32_t)level);

		if (shape == TREE_CONTEXT && functions->list.items[at].frame->kind >= VIEW_GROUP)
			span.count = level + 1;
		else if (shape == TREE_CALLERS && at == function)
			span = (struct span){ level - 1, level, -1 };
		else if (shape == TREE_CALLEES && at == function)
			return (struct span){ level + 1, depth - level - 1, 1 };
	}
	return span;
}

static int add_stack(struct call_tree *tree, struct hashmap *edges,
		     const struct functions *functions, const struct view_stack *stack,
		     struct span span)
{
	const struct stack_pair sums = functions_sums(functions, stack);
	uint32_t node = 0;

	for (int64_t i = 0;; i++) {
		struct edge edge = { .parent = node };
		uint32_t *child;

		stack_pair_add(&tree->nodes.items[node].total, sums);
		tree->nodes.items[node].waiting += stack->waiting;
		if (i == span.count)
			break;
		edge.function =
			functions_at(functions, stack, (uint32_t)(span.first + i * span.step));
		child = hashmap_put(edges, &edge, NULL);
		if (!child || (!*child && vec_push(&tree->nodes,
						   (struct tree_node){ .function = edge.function,
								       .parent = node,
								       .depth = (uint32_t)i + 1 })))
			return -ENOMEM;
		node = *child = *child ?: (uint32_t)tree->nodes.len - 1;
	}
	stack_pair_add(&tree->nodes.items[node].self, sums);
	return 0;
}

static void weigh(struct call_tree *tree, enum tree_shape shape)
{
	const struct stack_pair all = tree->nodes.items->total;
	const bool by_running = shape == TREE_CONTEXT && !all.before.value &&
				tree->nodes.items->waiting < all.now.value;

	vec_for_each(node, &tree->nodes)
		node->size =
			MAX((double)(node->total.now.value - (by_running ? node->waiting : 0)) /
				    (double)MAX(all.now.value, 1),
			    (double)node->total.before.value / (double)MAX(all.before.value, 1));
}

/* By parent, and the smallest first. */
static int compare_nodes(const void *left, const void *right, void *nodes)
{
	const struct tree_node *a = (struct tree_node *)nodes + *(const uint32_t *)left;
	const struct tree_node *b = (struct tree_node *)nodes + *(const uint32_t *)right;

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	return COMPARE(a->size, b->size) ?: COMPARE(a->total.now.value, b->total.now.value)
					 ?: COMPARE(b->function, a->function);
}

/* Without recursion, since a stack may be 65,536 frames deep. */
static int put_in_order(struct call_tree *tree)
{
	const struct tree_node *nodes = tree->nodes.items;
	const uint32_t count = (uint32_t)tree->nodes.len - 1;
	u32_vec sorted auto_vec = { 0 }, first_child auto_vec = { 0 }, pending auto_vec = { 0 };

	if (vec_resize(&sorted, count) || vec_resize(&first_child, count + 1) ||
	    vec_reserve(&pending, count) || vec_reserve(&tree->order, count))
		return -ENOMEM;
	for (uint32_t i = 0; i < count; i++)
		sorted.items[i] = i + 1;
	qsort_r(sorted.items, count, sizeof(uint32_t), compare_nodes, tree->nodes.items);
	for (uint32_t i = count; i--;)
		first_child.items[nodes[sorted.items[i]].parent] = i;
	for (uint32_t node = 0;;) {
		for (uint32_t i = first_child.items[node];
		     i < count && nodes[sorted.items[i]].parent == node; i++)
			pending.items[pending.len++] = sorted.items[i];
		if (!pending.len)
			return 0;
		node = tree->order.items[tree->order.len++] = pending.items[--pending.len];
	}
}

int call_tree_init(struct call_tree *tree, const struct functions *functions, enum tree_shape shape,
		   uint32_t function)
{
	struct hashmap edges with_cleanup(hashmap_free) = HASHMAP_INIT(struct edge, uint32_t);

	*tree = (struct call_tree){ 0 };
	if (vec_resize(&tree->nodes, 1))
		return -ENOMEM;
	vec_for_each(stack, &functions->view->stacks) {
		const struct span span = span_of(functions, stack, shape, function);

		if (span.count >= 0 && add_stack(tree, &edges, functions, stack, span))
			return -ENOMEM;
	}
	weigh(tree, shape);
	return put_in_order(tree);
}

void call_tree_free(struct call_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->order);
}
