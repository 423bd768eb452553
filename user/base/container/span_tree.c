/*
 * Above the leaves, a span's value is a child, and its end is that of the child's last span. A node
 * is freed once it is empty, and never merged with another.
 */
#include "base/container/span_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NODE_SPANS 32

struct span_node {
	size_t len; /* never 0 between calls */
	struct tree_span items[NODE_SPANS];
};

/* The first span that ends after `addr`, or else the last. It has no branch to mispredict. */
static const struct tree_span *search(const struct span_node *node, uint64_t addr)
{
	const struct tree_span *span = node->items;

	for (size_t left = node->len; left > 1; left -= left / 2)
		span += left / 2 & -(size_t)(span[left / 2 - 1].end <= addr);
	return span;
}

struct tree_span *span_tree_seek(const struct span_tree *tree, uint64_t addr,
				 struct span_place *place)
{
	struct span_node *node = tree->root;
	struct tree_span *span = NULL;

	for (size_t level = tree->height; level--; node = span->value) {
		place->steps[level] = (struct span_step){ node, search(node, addr) - node->items };
		span = &node->items[place->steps[level].index];
	}
	if (!span || span->end > addr)
		return span;
	place->steps[0].index++;
	return NULL;
}

static struct tree_span *span_at(struct span_step step)
{
	return &step.node->items[step.index];
}

struct tree_span *span_tree_next(const struct span_tree *tree, struct span_place *place)
{
	struct span_step *steps = place->steps;
	size_t level = 0;

	while (level < tree->height && steps[level].index + 1 == steps[level].node->len)
		level++;
	if (level == tree->height)
		return NULL;
	for (steps[level].index++; level; level--)
		steps[level - 1] = (struct span_step){ span_at(steps[level])->value, 0 };
	return span_at(steps[0]);
}

static struct tree_span span_over(struct span_node *node)
{
	return (struct tree_span){ .end = node->items[node->len - 1].end, .value = node };
}

/* Tells the levels above that the node at `level` has changed. */
static void update_ends(const struct span_tree *tree, const struct span_place *place, size_t level)
{
	for (; level + 1 < tree->height; level++)
		*span_at(place->steps[level + 1]) = span_over(place->steps[level].node);
}

void span_tree_set_end(struct span_tree *tree, const struct span_place *place, uint64_t end)
{
	span_at(place->steps[0])->end = end;
	update_ends(tree, place, 0);
}

static void put(struct span_node *node, size_t index, struct tree_span span)
{
	memmove(node->items + index + 1, node->items + index, (node->len++ - index) * sizeof(span));
	node->items[index] = span;
}

/* Adds a span to a full node, which keeps its first `kept` and gives the rest to `next`. */
static void split(struct span_step at, size_t kept, struct span_node *next, struct tree_span span)
{
	next->len = NODE_SPANS - kept;
	memcpy(next->items, at.node->items + kept, next->len * sizeof(span));
	at.node->len = kept;
	if (at.index < kept)
		put(at.node, at.index, span);
	else
		put(next, at.index - kept, span);
}

static int new_nodes(struct span_tree *tree, struct span_node **nodes, size_t count)
{
	for (size_t made = 0; made < count; made++) {
		nodes[made] = malloc(sizeof(**nodes));
		if (!nodes[made]) {
			while (made--)
				free(nodes[made]);
			return -ENOMEM;
		}
		nodes[made]->len = 0;
	}
	tree->bytes += count * sizeof(**nodes);
	return 0;
}

int span_tree_insert(struct span_tree *tree, const struct span_place *place, struct tree_span span)
{
	struct span_node *added[SPAN_TREE_HEIGHT_MAX];
	const size_t height = tree->height;
	size_t full = 0;

	while (full < height && place->steps[full].node->len == NODE_SPANS)
		full++;
	if (new_nodes(tree, added, full + (full == height)))
		return -ENOMEM;
	for (size_t level = 0; level < full; level++) {
		struct span_step at = place->steps[level];

		/* Spans mostly come in rising order, and then the leaves stay full. */
		split((struct span_step){ at.node, at.index + (level > 0) },
		      at.index == NODE_SPANS ? NODE_SPANS : NODE_SPANS / 2, added[level], span);
		if (level + 1 < height)
			*span_at(place->steps[level + 1]) = span_over(at.node);
		span = span_over(added[level]);
	}
	if (full < height) {
		put(place->steps[full].node, place->steps[full].index + (full > 0), span);
		update_ends(tree, place, full);
		return 0;
	}
	put(added[full], 0, span);
	if (height)
		put(added[full], 0, span_over(tree->root));
	tree->root = added[full];
	tree->height++;
	return 0;
}

void span_tree_remove(struct span_tree *tree, const struct span_place *place)
{
	for (size_t level = 0; level < tree->height; level++) {
		const struct span_step at = place->steps[level];

		if (--at.node->len) {
			memmove(span_at(at), span_at(at) + 1,
				(at.node->len - at.index) * sizeof(struct tree_span));
			update_ends(tree, place, level);
			return;
		}
		tree->bytes -= sizeof(*at.node);
		free(at.node);
	}
	*tree = (struct span_tree){ 0 };
}

static void free_node(struct span_node *node, size_t height)
{
	for (size_t i = 0; height > 1 && i < node->len; i++)
		free_node(node->items[i].value, height - 1);
	free(node);
}

void span_tree_free(struct span_tree *tree)
{
	free_node(tree->root, tree->height);
	*tree = (struct span_tree){ 0 };
}
