#include "format/flame/flame.h"

struct layout {
	struct flame *flame;
	const struct view *view;
	const struct diff *diff;
	double min_width;
	double width_per_value, width_per_before;
};

static void add_stack(const struct layout *layout, struct flame_box *box)
{
	const struct view_stack *stack = &layout->view->stacks.items[box->end];

	stack_sum_add(&box->sum, (struct stack_sum){ stack->value, stack->squares });
	box->waiting += stack->waiting;
	if (layout->diff)
		stack_sum_add(&box->before, layout->diff->before_sums.items[box->end]);
	box->end++;
}

/* Stacks are sorted, so those of one child lie together, after the one that ends in the parent. */
static int add_children(const struct layout *layout, struct flame_box parent)
{
	const struct view_stack *stacks = layout->view->stacks.items;
	double start = parent.start;
	size_t next = parent.first;

	if (next < parent.end && stacks[next].depth == parent.depth)
		next++;
	while (next < parent.end) {
		uint32_t frame = stacks[next].frames[parent.depth];
		struct flame_box box = {
			.frame = &layout->view->frames.items[frame],
			.depth = parent.depth + 1,
			.first = next,
			.end = next,
			.start = start,
		};

		while (box.end < parent.end && stacks[box.end].frames[parent.depth] == frame)
			add_stack(layout, &box);
		box.width = (double)box.sum.value * layout->width_per_value +
			    (double)box.before.value * layout->width_per_before;
		if (box.width < layout->min_width)
			layout->flame->is_pruned = true;
		else if (vec_push(&layout->flame->boxes, box))
			return -ENOMEM;
		start += box.width;
		next = box.end;
	}
	return 0;
}

int flame_init(struct flame *flame, const struct view *view, const struct diff *diff,
	       double min_width)
{
	struct layout layout = { flame, view, diff, min_width, 0, 0 };
	struct flame_box root = { .width = 1 };
	double after, before;

	*flame = (struct flame){ 0 };
	while (root.end < view->stacks.len)
		add_stack(&layout, &root);
	after = diff ? diff->scale : 1;
	before = root.before.value ? 1 : 0;
	if (root.sum.value)
		layout.width_per_value = after / (before + after) / (double)root.sum.value;
	else
		after = 0;
	if (root.before.value)
		layout.width_per_before = 1 / (1 + after) / (double)root.before.value;
	if (vec_push(&flame->boxes, root))
		return -ENOMEM;
	for (size_t i = 0; i < flame->boxes.len; i++) {
		if (add_children(&layout, flame->boxes.items[i]))
			return -ENOMEM;
	}
	return 0;
}

void flame_free(struct flame *flame)
{
	vec_free(&flame->boxes);
}

const char *flame_kind_name(enum view_frame_kind kind)
{
	static const char *const names[] = {
		[VIEW_USER] = "user",	[VIEW_INLINED] = "inlined", [VIEW_KERNEL] = "kernel",
		[VIEW_JIT] = "jit",	[VIEW_INTERP] = "interp",   [VIEW_MARK] = "mark",
		[VIEW_GROUP] = "group", [VIEW_PROCESS] = "process", [VIEW_THREAD] = "thread",
	};

	return names[kind];
}

const char *flame_title(const struct profile *profile)
{
	uint32_t title = profile->meta.target ?: profile->meta.command;

	return title ? profile_string(profile, title) : "Profile";
}
