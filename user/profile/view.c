#include "profile/view.h"

#include <regex.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"

enum match {
	MATCH_FOCUS,
	MATCH_IGNORE,
	MATCH_KINDS
};

/* The frames that a location or a set of labels stands for, root first. Worked out once. */
struct expansion {
	uint32_t start, len; /* in the builder's pool */
	uint8_t matches;     /* a bit for each enum match */
	bool done;
	bool is_hidden;	 /* by -U or -K */
	bool is_waiting; /* for labels */
};

struct frame_key {
	uint32_t name, kind;
};

struct builder {
	struct view *view;
	const struct profile *profile;
	const struct view_options *options;
	regex_t patterns[MATCH_KINDS];
	bool has_pattern[MATCH_KINDS];

	struct hashmap frame_index; /* frame_key to index */
	VEC(struct expansion) locations, label_sets;
	u32_vec pool, stack;
	struct buf raw, clean;
};

static void builder_free(struct builder *b)
{
	for (size_t i = 0; i < MATCH_KINDS; i++) {
		if (b->has_pattern[i])
			regfree(&b->patterns[i]);
	}
	hashmap_free(&b->frame_index);
	vec_free(&b->locations);
	vec_free(&b->label_sets);
	vec_free(&b->pool);
	vec_free(&b->stack);
	buf_free(&b->raw);
	buf_free(&b->clean);
}

static int compile(struct builder *b, enum match which, const char *text, struct error *err)
{
	char reason[128];
	int code = text ? regcomp(&b->patterns[which], text, REG_EXTENDED | REG_NOSUB) : 0;

	b->has_pattern[which] = text && !code;
	if (!code)
		return 0;
	regerror(code, &b->patterns[which], reason, sizeof(reason));
	return error_set(err, -EINVAL, "'%s' is not a regular expression: %s", text, reason);
}

static void note_matches(struct builder *b, struct expansion *to, const char *text)
{
	for (size_t i = 0; i < MATCH_KINDS; i++) {
		if (b->has_pattern[i] && !regexec(&b->patterns[i], text, 0, NULL, 0))
			to->matches |= 1U << i;
	}
}

static int intern_clean(struct builder *b, const char *text, uint32_t *id)
{
	buf_truncate(&b->clean, 0);
	text_add_clean(&b->clean, text, strlen(text));
	return buf_status(&b->clean) ?: strtab_intern_str(&b->view->names, buf_str(&b->clean), id);
}

static int find_frame(struct builder *b, const char *name, const char *module,
		      enum view_frame_kind kind, uint32_t *index)
{
	struct view *view = b->view;
	struct frame_key key = { .kind = kind };
	struct view_frame frame = { .kind = kind };
	uint32_t module_id, *slot;
	bool added;

	if (intern_clean(b, module, &module_id) || intern_clean(b, name, &key.name))
		return -ENOMEM;
	frame.name = strtab_str(&view->names, key.name);
	frame.module = strtab_str(&view->names, module_id);
	slot = hashmap_put(&b->frame_index, &key, &added);
	if (!slot || (added && vec_push(&view->frames, frame)))
		return -ENOMEM;
	if (added)
		*slot = (uint32_t)view->frames.len - 1;
	else if (view->frames.items[*slot].module != frame.module)
		view->frames.items[*slot].module = ""; /* several files have the name */
	*index = *slot;
	return 0;
}

/* Adds the frame whose name is in `raw`. Patterns may match it with or without its suffix. */
static int add_frame(struct builder *b, struct expansion *to, const char *module,
		     enum view_frame_kind kind)
{
	const struct view_frame *frame;
	uint32_t index;

	if (buf_status(&b->raw) ||
	    find_frame(b, b->raw.len ? b->raw.data : FRAME_NAME_UNKNOWN, module, kind, &index) ||
	    vec_push(&b->pool, index))
		return -ENOMEM;
	to->len++;
	buf_truncate(&b->raw, 0);
	if (!b->options->focus && !b->options->ignore)
		return 0;
	frame = &b->view->frames.items[index];
	note_matches(b, to, frame->name);
	buf_puts(&b->clean, view_suffix(b->view, frame));
	note_matches(b, to, buf_str(&b->clean));
	return buf_status(&b->clean);
}

static void name_line(struct builder *b, struct expansion *to, const struct profile_line *line)
{
	const struct profile *profile = b->profile;
	const struct profile_function *function = &profile->functions.items[line->function - 1];
	bool mangled = function->system_name && (b->options->no_demangle || !function->name);
	const char *name =
		profile_string(profile, mangled ? function->system_name : function->name);

	buf_puts(&b->raw, name);
	if (b->options->lines && function->file && line->line) {
		note_matches(b, to, name);
		buf_printf(&b->raw, " (%s:%u)", path_base(profile_string(profile, function->file)),
			   line->line);
	}
}

static bool is_hidden(const struct view_options *options, enum frame_kind kind,
		      const struct view_frame *first)
{
	if (kind == FRAME_MARK)
		return options->kernel_only && !strcmp(first->name, FRAME_NAME_TRUNCATED);
	return kind == FRAME_KERNEL ? options->user_only : options->kernel_only;
}

static int expand_location(struct builder *b, uint32_t id, struct expansion *to)
{
	static const enum view_frame_kind kinds[] = {
		[FRAME_USER] = VIEW_USER,     [FRAME_KERNEL] = VIEW_KERNEL, [FRAME_JIT] = VIEW_JIT,
		[FRAME_INTERP] = VIEW_INTERP, [FRAME_MARK] = VIEW_MARK,
	};
	const struct profile *profile = b->profile;
	const struct profile_location *location = &profile->locations.items[id - 1];
	uint32_t path = location->mapping ? profile->mappings.items[location->mapping - 1].path : 0;
	const char *module = path_base(profile_string(profile, path));
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	*to = (struct expansion){ .start = (uint32_t)b->pool.len, .done = true };
	if (count)
		name_line(b, to, &lines[--count]);
	if (add_frame(b, to, module, kinds[location->kind]))
		return -ENOMEM;
	to->is_hidden =
		is_hidden(b->options, location->kind, &b->view->frames.items[*vec_last(&b->pool)]);
	while (count && !b->options->no_inline) {
		name_line(b, to, &lines[--count]);
		if (add_frame(b, to, module, VIEW_INLINED))
			return -ENOMEM;
	}
	return 0;
}

static int add_task_frame(struct builder *b, struct expansion *to, const char *name,
			  const char *number, enum view_frame_kind kind)
{
	if (!name && !number)
		return 0;
	buf_puts(&b->raw, name && *name ? name : FRAME_NAME_UNKNOWN);
	if (number) {
		note_matches(b, to, buf_str(&b->raw));
		buf_printf(&b->raw, "/%s", number);
	}
	return add_frame(b, to, "", kind);
}

static int expand_labels(struct builder *b, uint32_t id, struct expansion *to)
{
	const struct view_options *options = b->options;
	const struct profile *profile = b->profile;
	const char *state = profile_label(profile, id, LABEL_STATE);
	uint8_t matches;

	*to = (struct expansion){ .start = (uint32_t)b->pool.len, .done = true };
	to->is_waiting = state && (!strcmp(state, "blocked") || !strcmp(state, "runnable"));
	for (size_t i = 0; i < options->group_by_count; i++) {
		const char *key = options->group_by[i];

		buf_printf(&b->raw, "%s=%s", key, profile_label(profile, id, key) ?: "");
		if (add_frame(b, to, "", VIEW_GROUP))
			return -ENOMEM;
	}
	if (add_task_frame(b, to, profile_label(profile, id, LABEL_PROCESS),
			   options->pids ? profile_label(profile, id, LABEL_PID) : NULL,
			   VIEW_PROCESS))
		return -ENOMEM;
	if (!options->threads)
		return 0;
	matches = to->matches;
	if (add_task_frame(b, to, profile_label(profile, id, LABEL_THREAD),
			   profile_label(profile, id, LABEL_TID), VIEW_THREAD))
		return -ENOMEM;
	if (options->threads_never_match)
		to->matches = matches;
	return 0;
}

static int push_frames(struct builder *b, const struct expansion *frames)
{
	if (vec_reserve(&b->stack, frames->len))
		return -ENOMEM;
	for (uint32_t i = 0; i < frames->len; i++)
		b->stack.items[b->stack.len++] = b->pool.items[frames->start + i];
	return 0;
}

/* Puts the sample's frames in `stack`, root first, and tells which patterns they match. */
static int gather(struct builder *b, const struct profile_sample *sample, unsigned int *matches)
{
	struct expansion *labels = &b->label_sets.items[sample->labels], unknown = { 0 };
	size_t depth;
	const uint32_t *stack = profile_stack(b->profile, sample->stack, &depth);

	b->stack.len = 0;
	if ((!labels->done && expand_labels(b, sample->labels, labels)) || push_frames(b, labels))
		return -ENOMEM;
	*matches = labels->matches;
	for (size_t i = depth; i--;) {
		struct expansion *location = &b->locations.items[stack[i]];
		/* In folded text the process is the first frame, which -K must not take away. */
		bool is_process = b->profile->meta.from_text && !sample->labels && i == depth - 1 &&
				  b->options->kernel_only;

		if (!location->done && expand_location(b, stack[i], location))
			return -ENOMEM;
		if ((!location->is_hidden || is_process) && push_frames(b, location))
			return -ENOMEM;
		*matches |= location->matches;
	}
	if (b->stack.len)
		return 0;
	unknown.start = (uint32_t)b->pool.len;
	return add_frame(b, &unknown, "", VIEW_USER) ?: push_frames(b, &unknown);
}

static void reverse(uint32_t *frames, size_t depth)
{
	for (size_t i = 0; i < depth / 2; i++) {
		uint32_t first = frames[i];

		frames[i] = frames[depth - 1 - i];
		frames[depth - 1 - i] = first;
	}
}

static int add_sample(struct builder *b, const struct profile_sample *sample)
{
	struct view *view = b->view;
	int64_t value = b->profile->meta.measure == MEASURE_COUNT ? sample->count : sample->weight;
	struct view_stack *stack;
	unsigned int matches;
	uint32_t id;

	if (gather(b, sample, &matches))
		return -ENOMEM;
	if (matches != (b->options->focus ? 1U << MATCH_FOCUS : 0))
		return 0;
	if (b->options->reverse)
		reverse(b->stack.items, b->stack.len);
	if (strtab_intern(&view->frame_lists, b->stack.items, b->stack.len * sizeof(uint32_t),
			  &id) ||
	    (id > view->stacks.len && vec_resize(&view->stacks, id)))
		return -ENOMEM;
	stack = &view->stacks.items[id - 1];
	stack->frames = (const void *)strtab_str(&view->frame_lists, id);
	stack->depth = (uint32_t)b->stack.len;
	stack->value += value;
	stack->count += sample->count;
	if (b->label_sets.items[sample->labels].is_waiting)
		stack->waiting += value;
	return 0;
}

/* Rounds each stack's sum once, and drops those that come to nothing. */
static void settle_values(struct view *view)
{
	size_t kept = 0;

	vec_for_each(stack, &view->stacks) {
		if (view->profile->meta.measure == MEASURE_WEIGHT_US) {
			stack->value = (stack->value + 500) / 1000;
			stack->waiting = (stack->waiting + 500) / 1000;
		}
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

static int build(struct view *view, struct error *err)
{
	const struct profile *profile = view->profile;
	struct builder b with_cleanup(builder_free) = {
		.view = view,
		.profile = profile,
		.options = &view->options,
		.frame_index = HASHMAP_INIT(struct frame_key, uint32_t),
	};
	uint32_t unit;

	if (compile(&b, MATCH_FOCUS, view->options.focus, err) ||
	    compile(&b, MATCH_IGNORE, view->options.ignore, err))
		return -EINVAL;
	if (intern_clean(&b, view_unit(profile), &unit) ||
	    vec_resize(&b.locations, profile->locations.len + 1) ||
	    vec_resize(&b.label_sets, strtab_count(&profile->label_sets)))
		return -ENOMEM;
	view->unit = strtab_str(&view->names, unit);
	vec_for_each(sample, &profile->samples) {
		if (add_sample(&b, sample))
			return -ENOMEM;
	}
	settle_values(view);
	return sort_view(view);
}

int view_new(const struct profile *profile, const struct view_options *options, struct view **view,
	     struct error *err)
{
	struct view *made with_cleanup(view_freep) = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->profile = profile;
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
	strtab_free(&view->names);
	strtab_free(&view->frame_lists);
	free(view);
}

const char *view_suffix(const struct view *view, const struct view_frame *frame)
{
	static const char *const suffixes[VIEW_THREAD + 1] = {
		[VIEW_INLINED] = "_[i]",
		[VIEW_KERNEL] = "_[k]",
		[VIEW_JIT] = "_[j]",
	};

	return view->options.plain ? "" : suffixes[frame->kind] ?: "";
}

const char *view_unit(const struct profile *profile)
{
	static const char *const counts[] = { "samples", "thousandths", "millionths",
					      "billionths" };
	const struct profile_meta *meta = &profile->meta;
	const char *unit = profile_string(profile, meta->unit);

	if (meta->measure == MEASURE_COUNT)
		return counts[meta->decimals / 3];
	if (meta->measure == MEASURE_WEIGHT_US)
		return "microseconds";
	/* "1,200 page_faults" says more than "1,200 count". */
	return *unit && strcmp(unit, "count") != 0 ? unit : profile_string(profile, meta->type);
}
