/*
 * Ranges that do not overlap, in order, each with a pointer: a B+ tree. A change costs the same
 * wherever it falls. Zeroed is empty.
 *
 * span_tree_seek() finds a place, and the other calls work at that place. An insertion or a removal
 * ends all places, its own too. A span may be shortened where it is: its start directly, and its
 * end by span_tree_set_end().
 */
#pragma once

#include "base/macros.h"

#define SPAN_TREE_HEIGHT_MAX 17 /* each level takes 16 times the insertions of the one below */

struct tree_span {
	uint64_t start, end;
	void *value;
};

struct span_tree {
	struct span_node *root;
	size_t height, bytes;
};

/* A path to a span, or to the end of the last leaf. The leaf comes first. */
struct span_place {
	struct span_step {
		struct span_node *node;
		size_t index;
	} steps[SPAN_TREE_HEIGHT_MAX];
};

/* The first span that ends after `addr`, or NULL. One that starts at `addr` would go at `place`. */
struct tree_span *span_tree_seek(const struct span_tree *tree, uint64_t addr,
				 struct span_place *place);

/* Moves from a span to the next one. NULL after the last. */
struct tree_span *span_tree_next(const struct span_tree *tree, struct span_place *place);

/* 0, or -ENOMEM with nothing changed. */
int span_tree_insert(struct span_tree *tree, const struct span_place *place, struct tree_span span);

void span_tree_set_end(struct span_tree *tree, const struct span_place *place, uint64_t end);
void span_tree_remove(struct span_tree *tree, const struct span_place *place);

/* Leaves it empty and usable. The values are the caller's. */
void span_tree_free(struct span_tree *tree);

/* Declares `item`, each span in turn that ends after `addr`. */
#define span_tree_for_each(item, tree, addr, place)                                                \
	for (struct tree_span *item = span_tree_seek(tree, addr, place); item;                     \
	     item = span_tree_next(tree, place))
