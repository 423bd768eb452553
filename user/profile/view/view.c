#include "profile/view/view.h"

#include "profile/frames/frames.h"

static void reverse(uint32_t *frames, size_t depth)
{
	for (size_t i = 0; i < depth / 2; i++) {
		uint32_t first = frames[i];

		frames[i] = frames[depth - 1 - i];
		frames[depth - 1 - i] = first;
	}
}

static int add_sample(struct view *view, struct frame_namer *namer,
		      const struct profile_sample *sample)
{
	int64_t value = profile_sample_value(namer->profile, sample);
	struct view_stack *stack;
	bool is_dropped;
	uint32_t id;

	if (frame_namer_gather(namer, sample, &is_dropped))
		return -ENOMEM;
	if (is_dropped)
		return 0;
	if (namer->options->reverse)
		reverse(namer->stack.items, namer->stack.len);
	if (strtab_intern(&view->frame_lists, namer->stack.items,
			  namer->stack.len * sizeof(uint32_t), &id) ||
	    (id > view->stacks.len && vec_resize(&view->stacks, id)))
		return -ENOMEM;
	stack = &view->stacks.items[id - 1];
	stack->frames = (const void *)strtab_str(&view->frame_lists, id);
	stack->depth = (uint32_t)namer->stack.len;
	stack->id = id;
	view->of_sample.items[sample - view->profile->samples.items] = id;
	stack->value += value;
	stack->count += sample->count;
	stack->repeats += (double)sample->count *
			  (double)(namer->label_sets.items[sample->labels].one_in - 1);
	view->total_weight += sample->weight;
	if (namer->label_sets.items[sample->labels].is_waiting)
		stack->waiting += value;
	return 0;
}

/* Rounds each stack's sum once, and drops those that come to nothing. */
static void settle_values(struct view *view)
{
	size_t kept = 0;

	vec_for_each(stack, &view->stacks) {
		stack->value = view_round(view->source, stack->value);
		stack->waiting = view_round(view->source, stack->waiting);
		view->total += stack->value;
		if (stack->value)
			view->stacks.items[kept++] = *stack;
	}
	view->stacks.len = kept;
}

int view_frame_compare(const struct view_frame *a, const struct view_frame *b)
{
	return strcmp(a->name, b->name) ?: COMPARE(a->kind, b->kind);
}

int view_stack_compare(const struct view_stack *a, const struct view_stack *b)
{
	for (uint32_t i = 0; i < a->depth && i < b->depth; i++) {
		if (a->frames[i] != b->frames[i])
			return COMPARE(a->frames[i], b->frames[i]);
	}
	return COMPARE(a->depth, b->depth);
}

struct used_frame {
	struct view_frame frame;
	uint32_t old_index;
};

static int compare_used(const void *a, const void *b)
{
	return view_frame_compare(a, b);
}

static int compare_stacks(const void *a, const void *b)
{
	return view_stack_compare(a, b);
}

/* Keeps the frames that stacks use, and numbers them by name, so stacks can be sorted by number. */
static int sort_view(struct view *view)
{
	VEC(struct used_frame) used auto_vec = { 0 };
	u32_vec numbers auto_vec = { 0 };

	if (vec_resize(&numbers, view->frames.len) || vec_reserve(&used, view->frames.len))
		return -ENOMEM;
	vec_for_each(stack, &view->stacks) {
		for (uint32_t i = 0; i < stack->depth; i++)
			numbers.items[stack->frames[i]] = 1;
	}
	for (uint32_t i = 0; i < view->frames.len; i++) {
		if (numbers.items[i])
			used.items[used.len++] = (struct used_frame){ view->frames.items[i], i };
	}
	vec_sort(&used, compare_used);
	for (uint32_t i = 0; i < used.len; i++) {
		view->frames.items[i] = used.items[i].frame;
		numbers.items[used.items[i].old_index] = i;
	}
	view->frames.len = used.len;
	vec_for_each(stack, &view->stacks) {
		uint32_t *frames = (uint32_t *)stack->frames; /* nothing is looked up any more */

		for (uint32_t i = 0; i < stack->depth; i++)
			frames[i] = numbers.items[frames[i]];
	}
	vec_sort(&view->stacks, compare_stacks);
	return 0;
}

/* Samples know their stacks by the numbers from before the sorting. */
static int renumber_samples(struct view *view)
{
	u32_vec numbers auto_vec = { 0 };

	if (view->of_sample.len && vec_resize(&numbers, strtab_count(&view->frame_lists)))
		return -ENOMEM;
	for (uint32_t i = 0; numbers.len && i < view->stacks.len; i++)
		numbers.items[view->stacks.items[i].id] = i + 1;
	vec_for_each(number, &view->of_sample)
		*number = numbers.items[*number];
	return 0;
}

static int build(struct view *view, struct error *err)
{
	struct frame_namer namer with_cleanup(frame_namer_free) = { 0 };
	int ret = frame_namer_init(&namer, view->profile, &view->options, err);

	ret = ret ?: vec_resize(&view->of_sample, view->profile->samples.len);
	if (ret)
		return ret;
	vec_for_each(sample, &view->profile->samples) {
		if (sample->source == view->options.source && add_sample(view, &namer, sample))
			return -ENOMEM;
	}
	view->unit = frame_namer_clean(&namer, profile_shown_unit(view->profile, view->source));
	if (!view->unit || vec_append(&view->frames, namer.frames.items, namer.frames.len))
		return -ENOMEM;
	view->names = namer.names;
	namer.names = (struct strtab){ 0 };
	settle_values(view);
	return sort_view(view) ?: renumber_samples(view);
}

int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
	     struct error *err)
{
	struct view *made with_cleanup(view_freep) = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->profile = profile;
	made->source = &profile->meta.sources[options->source];
	made->options = *options;
	ret = build(made, err);
	if (!ret)
		*view = take_ptr(made);
	return ret;
}

void view_free(struct view *view)
{
	if (!view)
		return;
	vec_free(&view->frames);
	vec_free(&view->stacks);
	vec_free(&view->of_sample);
	strtab_free(&view->names);
	strtab_free(&view->frame_lists);
	free(view);
}

const char *view_suffix(const struct view *view, const struct view_frame *frame)
{
	return view_frame_suffix(frame, &view->options);
}
