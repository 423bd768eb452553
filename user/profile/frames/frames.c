#include "profile/frames/frames.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "profile/frames/names.h"

void frame_namer_free(struct frame_namer *namer)
{
	for (size_t i = 0; i < MATCH_KINDS; i++) {
		if (namer->has_pattern[i])
			regfree(&namer->patterns[i]);
	}
	plumbing_free(&namer->plumbing);
	vec_free(&namer->frames);
	strtab_free(&namer->names);
	vec_free(&namer->first_by_name);
	vec_free(&namer->next_of_name);
	vec_free(&namer->locations);
	vec_free(&namer->label_sets);
	vec_free(&namer->pool);
	vec_free(&namer->stack);
	vec_free(&namer->lines);
	vec_free(&namer->pool_lines);
	buf_free(&namer->raw);
	buf_free(&namer->clean);
}

static int compile(struct frame_namer *namer, enum match which, const char *text, struct error *err)
{
	char reason[128];
	int code = text ? regcomp(&namer->patterns[which], text, REG_EXTENDED | REG_NOSUB) : 0;

	namer->has_pattern[which] = text && !code;
	if (!code)
		return 0;
	regerror(code, &namer->patterns[which], reason, sizeof(reason));
	return error_set(err, -EINVAL, "'%s' is not a regular expression: %s", text, reason);
}

static void note_matches(struct frame_namer *namer, struct expansion *to, const char *text)
{
	for (size_t i = 0; i < MATCH_KINDS; i++) {
		if (namer->has_pattern[i] && !regexec(&namer->patterns[i], text, 0, NULL, 0))
			to->matches |= 1U << i;
	}
}

static int intern_clean(struct frame_namer *namer, const char *text, uint32_t *id)
{
	buf_truncate(&namer->clean, 0);
	text_add_clean(&namer->clean, text, strlen(text));
	return buf_status(&namer->clean)
		       ?: strtab_intern_str(&namer->names, buf_str(&namer->clean), id);
}

static int find_frame(struct frame_namer *namer, const char *name, const char *module,
		      enum view_frame_kind kind, uint32_t *index)
{
	struct view_frame frame = { .kind = kind };
	uint32_t module_id, name_id, *link;

	if (intern_clean(namer, module, &module_id) || intern_clean(namer, name, &name_id) ||
	    vec_resize(&namer->first_by_name, strtab_count(&namer->names)) ||
	    vec_resize(&namer->next_of_name, namer->frames.len + 1))
		return -ENOMEM;
	frame.name = strtab_str(&namer->names, name_id);
	frame.module = strtab_str(&namer->names, module_id);
	link = &namer->first_by_name.items[name_id];
	while (*link && namer->frames.items[*link - 1].kind != kind)
		link = &namer->next_of_name.items[*link - 1];
	if (!*link && vec_push(&namer->frames, frame))
		return -ENOMEM;
	*link = *link ?: (uint32_t)namer->frames.len;
	*index = *link - 1;
	if (namer->frames.items[*index].module != frame.module)
		namer->frames.items[*index].module = ""; /* several files have the name */
	return 0;
}

/* Adds the frame whose name is in `raw`. Patterns may match it with or without its suffix. */
static int add_frame(struct frame_namer *namer, struct expansion *to, const char *module,
		     enum view_frame_kind kind)
{
	const bool is_matched = namer->options->focus || namer->options->ignore;
	const struct view_frame *frame;
	uint32_t index;

	/* Telling names apart is most of the work, and lines need only those of marks. */
	if (namer->keeps_lines && !is_matched && kind != VIEW_MARK)
		buf_truncate(&namer->raw, 0);
	if (buf_status(&namer->raw) ||
	    find_frame(namer, namer->raw.len ? namer->raw.data : FRAME_NAME_UNKNOWN, module, kind,
		       &index) ||
	    vec_push(&namer->pool, index) ||
	    (namer->keeps_lines && vec_push(&namer->pool_lines, namer->raw_line)))
		return -ENOMEM;
	to->len++;
	namer->raw_line = (struct source_line){ 0 };
	buf_truncate(&namer->raw, 0);
	if (!is_matched)
		return 0;
	frame = &namer->frames.items[index];
	note_matches(namer, to, frame->name);
	buf_puts(&namer->clean, view_frame_suffix(frame, namer->options));
	note_matches(namer, to, buf_str(&namer->clean));
	return buf_status(&namer->clean);
}

static void name_line(struct frame_namer *namer, struct expansion *to,
		      const struct profile_line *line, enum frame_kind kind)
{
	const struct profile *profile = namer->profile;
	const struct profile_function *function = &profile->functions.items[line->function - 1];
	const bool shows_line = namer->options->lines && line->line;
	bool mangled = function->system_name && (namer->options->no_demangle || !function->name);
	const char *name =
		profile_string(profile, mangled ? function->system_name : function->name);

	buf_puts(&namer->raw, name);
	if (function->file && line->line)
		namer->raw_line = (struct source_line){ function->file, line->line };
	/* Scripts use the same few names in many files. */
	if (!function->file || (!shows_line && kind != FRAME_INTERP))
		return;
	note_matches(namer, to, name);
	buf_puts(&namer->raw, " (");
	name_add_file(&namer->raw, profile_string(profile, function->file));
	if (shows_line)
		buf_printf(&namer->raw, ":%u", line->line);
	buf_putc(&namer->raw, ')');
}

static bool is_hidden(const struct view_options *options, enum frame_kind kind,
		      const struct view_frame *first)
{
	if (kind == FRAME_MARK)
		return options->kernel_only && !strcmp(first->name, FRAME_NAME_TRUNCATED);
	return kind == FRAME_KERNEL ? options->user_only : options->kernel_only;
}

static int expand_location(struct frame_namer *namer, uint32_t id, struct expansion *to)
{
	static const enum view_frame_kind kinds[] = {
		[FRAME_USER] = VIEW_USER,     [FRAME_KERNEL] = VIEW_KERNEL, [FRAME_JIT] = VIEW_JIT,
		[FRAME_INTERP] = VIEW_INTERP, [FRAME_MARK] = VIEW_MARK,
	};
	const struct profile *profile = namer->profile;
	const struct profile_location *location = &profile->locations.items[id - 1];
	uint32_t path = location->mapping ? profile->mappings.items[location->mapping - 1].path : 0;
	const char *module = path_base(profile_string(profile, path));
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	*to = (struct expansion){ .start = (uint32_t)namer->pool.len, .done = true };
	if (count)
		name_line(namer, to, &lines[--count], location->kind);
	if (add_frame(namer, to, module, kinds[location->kind]))
		return -ENOMEM;
	to->is_hidden = is_hidden(namer->options, location->kind,
				  &namer->frames.items[*vec_last(&namer->pool)]);
	while (count && !namer->options->no_inline) {
		name_line(namer, to, &lines[--count], location->kind);
		if (add_frame(namer, to, module, VIEW_INLINED))
			return -ENOMEM;
	}
	return 0;
}

static int add_task_frame(struct frame_namer *namer, struct expansion *to, const char *name,
			  const char *number, enum view_frame_kind kind)
{
	if (!name && !number)
		return 0;
	buf_puts(&namer->raw, name && *name ? name : FRAME_NAME_UNKNOWN);
	if (number) {
		note_matches(namer, to, buf_str(&namer->raw));
		buf_printf(&namer->raw, "/%s", number);
	}
	return add_frame(namer, to, "", kind);
}

static int expand_labels(struct frame_namer *namer, uint32_t id, struct expansion *to)
{
	const struct view_options *options = namer->options;
	const struct profile *profile = namer->profile;
	const char *state = profile_label(profile, id, LABEL_STATE);
	uint8_t matches;

	*to = (struct expansion){ .start = (uint32_t)namer->pool.len, .done = true };
	if (!parse_dec(profile_label(profile, id, LABEL_ONE_IN) ?: "", &to->one_in) || !to->one_in)
		to->one_in = 1;
	to->is_waiting = state && (!strcmp(state, "blocked") || !strcmp(state, "runnable"));
	for (size_t i = 0; i < options->group_by_count; i++) {
		const char *key = options->group_by[i];
		const char *value =
			profile_label(profile, id, key) ?: profile_run_label(profile, key);

		buf_printf(&namer->raw, "%s=%s", key, value ?: "");
		if (add_frame(namer, to, "", VIEW_GROUP))
			return -ENOMEM;
	}
	if (add_task_frame(namer, to, profile_label(profile, id, LABEL_PROCESS),
			   options->pids ? profile_label(profile, id, LABEL_PID) : NULL,
			   VIEW_PROCESS))
		return -ENOMEM;
	if (!options->threads)
		return 0;
	matches = to->matches;
	if (add_task_frame(namer, to, profile_label(profile, id, LABEL_THREAD),
			   profile_label(profile, id, LABEL_TID), VIEW_THREAD))
		return -ENOMEM;
	if (options->threads_never_match)
		to->matches = matches;
	return 0;
}

static int push_frames(struct frame_namer *namer, const struct expansion *frames)
{
	if (vec_reserve(&namer->stack, frames->len))
		return -ENOMEM;
	for (uint32_t i = 0; i < frames->len; i++)
		namer->stack.items[namer->stack.len++] = namer->pool.items[frames->start + i];
	if (!namer->keeps_lines || !frames->len)
		return 0;
	return vec_append(&namer->lines, namer->pool_lines.items + frames->start, frames->len);
}

static int push_mark(struct frame_namer *namer, enum plumbing_mark mark, unsigned int *matches)
{
	struct expansion *frames = &namer->marks[mark];

	if (!frames->done) {
		*frames = (struct expansion){ .start = (uint32_t)namer->pool.len, .done = true };
		buf_puts(&namer->raw, plumbing_mark_name(mark));
		if (add_frame(namer, frames, "", VIEW_MARK))
			return -ENOMEM;
	}
	*matches |= frames->matches;
	return namer->options->kernel_only ? 0 : push_frames(namer, frames);
}

int frame_namer_gather(struct frame_namer *namer, const struct profile_sample *sample,
		       bool *is_dropped)
{
	struct expansion *labels = &namer->label_sets.items[sample->labels], unknown = { 0 };
	struct plumbing_pass pass = plumbing_begin(&namer->plumbing, sample);
	unsigned int matches;
	size_t depth;
	const uint32_t *stack = profile_stack(namer->profile, sample->stack, &depth);

	namer->stack.len = namer->lines.len = 0;
	if ((!labels->done && expand_labels(namer, sample->labels, labels)) ||
	    push_frames(namer, labels))
		return -ENOMEM;
	matches = labels->matches;
	for (size_t i = depth; i--;) {
		struct expansion *location = &namer->locations.items[stack[i]];
		bool is_process = namer->keeps_roots && i == depth - 1;
		enum plumbing_mark mark;
		bool is_shown = plumbing_next(&pass, stack[i], &mark);

		if (!location->done && expand_location(namer, stack[i], location))
			return -ENOMEM;
		if (is_shown && (!location->is_hidden || is_process) &&
		    push_frames(namer, location))
			return -ENOMEM;
		if (mark && push_mark(namer, mark, &matches))
			return -ENOMEM;
		matches |= location->matches;
	}
	*is_dropped = matches != (namer->options->focus ? 1U << MATCH_FOCUS : 0) ||
		      (namer->options->running_only && labels->is_waiting);
	if (namer->stack.len)
		return 0;
	unknown.start = (uint32_t)namer->pool.len;
	return add_frame(namer, &unknown, "", VIEW_USER) ?: push_frames(namer, &unknown);
}

const char *frame_namer_clean(struct frame_namer *namer, const char *text)
{
	uint32_t id;

	return intern_clean(namer, text, &id) ? NULL : strtab_str(&namer->names, id);
}

int frame_namer_init(struct frame_namer *namer, const struct profile *profile,
		     const struct view_options *options, struct error *err)
{
	*namer = (struct frame_namer){
		.profile = profile,
		.options = options,
		.keeps_roots = options->kernel_only && profile_is_bare(profile),
	};
	if (compile(namer, MATCH_FOCUS, options->focus, err) ||
	    compile(namer, MATCH_IGNORE, options->ignore, err))
		return -EINVAL;
	if (vec_resize(&namer->locations, profile->locations.len + 1) ||
	    (options->no_runtime && plumbing_init(&namer->plumbing, profile)))
		return -ENOMEM;
	return vec_resize(&namer->label_sets, strtab_count(&profile->label_sets));
}
