/* A tree of calls as indented rows. */
#include "format/text/lists.h"

#define LEVEL "| "
#define LEVEL_COLUMNS 2
/* Deeper rows start again at the left, after the count of levels that were left out: "+24 ". */
#define LEVELS_MAX 32
#define COLUMNS_FOR_A_LEVEL 7 /* of the terminal's, so that names keep most of theirs */
#define INDENT_BYTES (16 + LEVELS_MAX * LEVEL_COLUMNS)

static int compare_sizes(const void *left, const void *right, void *nodes)
{
	const struct tree_node *a = (struct tree_node *)nodes + *(const uint32_t *)left;
	const struct tree_node *b = (struct tree_node *)nodes + *(const uint32_t *)right;

	return COMPARE(b->size, a->size) ?: COMPARE(a->depth, b->depth)
					 ?: COMPARE(b->total.now.value, a->total.now.value)
					 ?: COMPARE(a, b);
}

/* Leaves the largest nodes in the tree's order. No child is larger than its parent. */
static int prune(struct call_tree *tree, size_t rows, double least_share)
{
	u32_vec largest auto_vec = { 0 };
	size_t kept = 0;

	if (vec_append(&largest, tree->order.items, tree->order.len))
		return -ENOMEM;
	qsort_r(largest.items, largest.len, sizeof(uint32_t), compare_sizes, tree->nodes.items);
	vec_for_each(node, &tree->order) {
		if (tree->nodes.items[*node].size >= least_share &&
		    (rows >= largest.len ||
		     compare_sizes(node, &largest.items[rows], tree->nodes.items) < 0))
			tree->order.items[kept++] = *node;
	}
	tree->order.len = kept;
	return 0;
}

static const char *indent_of(const struct sheet *sheet, uint32_t depth, char text[INDENT_BYTES])
{
	const unsigned int columns = sheet->options->columns;
	const uint32_t period =
		columns ? MIN(columns / COLUMNS_FOR_A_LEVEL + 1, LEVELS_MAX) : LEVELS_MAX;
	const uint32_t levels = (depth - 1) % period, skipped = depth - 1 - levels;
	char *end = text + (skipped ? sprintf(text, "+%u ", skipped) : 0);

	*end = '\0';
	for (uint32_t i = 0; i < levels; i++)
		end = stpcpy(end, LEVEL);
	return text;
}

/* What a row has after its total. */
static const char *second_cell(const struct sheet *sheet, const struct call_tree *tree,
			       enum tree_shape shape)
{
	const struct tree_node *top = tree->nodes.items;

	if (sheet->diff || shape == TREE_CALLERS)
		return NULL;
	if (shape == TREE_CONTEXT)
		return top->waiting && top->waiting < top->total.now.value ? "CPU" : NULL;
	return shape == TREE_WHOLE && sheet->view->options.reverse ? NULL : "SELF";
}

int list_tree(struct sheet *sheet, enum tree_shape shape, uint32_t function, size_t rows,
	      double least_share)
{
	static const char *const subjects[] = { [TREE_WHOLE] = "FUNCTION",
						[TREE_CONTEXT] = "WHO",
						[TREE_CALLERS] = "CALLERS",
						[TREE_CALLEES] = "CALLEES" };
	const struct function_stats *list = sheet->functions.list.items;
	struct call_tree tree with_cleanup(call_tree_free) = { 0 };
	const char *cells[] = { "TOTAL", NULL, NULL };
	char indent[INDENT_BYTES];

	if (call_tree_init(&tree, &sheet->functions, shape, function) ||
	    prune(&tree, rows, least_share))
		return -ENOMEM;
	if (!tree.order.len)
		return 0;
	cells[1] = second_cell(sheet, &tree, shape);
	sheet_start(sheet);
	vec_for_each(index, &tree.order) {
		const struct tree_node *node = &tree.nodes.items[*index];

		sheet_make_room(sheet, strlen(indent_of(sheet, node->depth, indent)),
				list[node->function].frame, node->total.now.value);
	}
	if (shape >= TREE_CALLERS)
		fputc('\n', sheet->out);
	sheet_put_heading(sheet, cells, subjects[shape]);
	vec_for_each(index, &tree.order) {
		const struct tree_node *node = &tree.nodes.items[*index];

		sheet_put_sums(sheet, node->total);
		if (cells[1])
			sheet_put_value(sheet, shape == TREE_CONTEXT
						       ? node->total.now.value - node->waiting
						       : node->self.now.value);
		sheet_end_row(sheet, indent_of(sheet, node->depth, indent),
			      list[node->function].frame);
	}
	sheet_put_more(sheet, tree.order.len, tree.nodes.len - 1);
	if (shape == TREE_CONTEXT)
		fputc('\n', sheet->out);
	return 0;
}
