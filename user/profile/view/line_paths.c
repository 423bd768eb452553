#include "profile/view/line_paths.h"

/* A path's key is its stack's index, and then its lines. */
static int make_key(const struct frame_namer *namer, uint32_t stack, struct strtab *table,
		    u32_vec *key, bool *has_lines)
{
	if (vec_resize(key, namer->lines.len + 1))
		return -ENOMEM;
	key->items[0] = stack;
	for (size_t i = 0; i < namer->lines.len; i++) {
		const struct source_line *line = &namer->lines.items[i];

		key->items[i + 1] = 0;
		if (line->line && strtab_intern(table, line, sizeof(*line), &key->items[i + 1]))
			return -ENOMEM;
		*has_lines |= line->line != 0;
	}
	return 0;
}

static int add_to_path(struct line_paths *paths, const u32_vec *key, int64_t value, uint32_t *id)
{
	struct line_path *path;

	if (strtab_intern(&paths->keys, key->items, key->len * sizeof(uint32_t), id) ||
	    (*id > paths->list.len && vec_resize(&paths->list, *id)))
		return -ENOMEM;
	path = &paths->list.items[*id - 1];
	path->stack = key->items[0];
	path->id = *id;
	path->lines = (const uint32_t *)strtab_str(&paths->keys, *id) + 1;
	path->value += value;
	return 0;
}

static int compare_paths(const void *left, const void *right)
{
	const struct line_path *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?: COMPARE(a->id, b->id);
}

static int sort_paths(struct line_paths *paths, const struct view *view)
{
	u32_vec indexes auto_vec = { 0 };

	if (vec_resize(&indexes, paths->list.len + 1))
		return -ENOMEM;
	vec_sort(&paths->list, compare_paths);
	vec_for_each(path, &paths->list) {
		path->value = view_round(view->source, path->value);
		indexes.items[path->id] = (uint32_t)(path - paths->list.items);
	}
	vec_for_each(id, &paths->of_sample)
		*id = indexes.items[*id];
	return 0;
}

int line_paths_init(struct line_paths *paths, const struct view *view, struct strtab *table)
{
	const struct profile *profile = view->profile;
	struct frame_namer namer with_cleanup(frame_namer_free) = { 0 };
	u32_vec key auto_vec = { 0 };
	bool has_files = false, has_lines = false, is_dropped;

	*paths = (struct line_paths){ 0 };
	vec_for_each(function, &profile->functions)
		has_files |= function->file != 0;
	if (!has_files)
		return 0;
	if (frame_namer_init(&namer, profile, &view->options, NULL) ||
	    vec_resize(&paths->of_sample, profile->samples.len))
		return -ENOMEM;
	namer.keeps_lines = true;
	for (size_t i = 0; i < profile->samples.len; i++) {
		const struct profile_sample *sample = &profile->samples.items[i];
		const uint32_t stack = view->of_sample.items[i];

		if (stack && (frame_namer_gather(&namer, sample, &is_dropped) ||
			      make_key(&namer, stack - 1, table, &key, &has_lines) ||
			      add_to_path(paths, &key, profile_sample_value(profile, sample),
					  &paths->of_sample.items[i])))
			return -ENOMEM;
	}
	if (!has_lines)
		paths->list.len = 0;
	return has_lines ? sort_paths(paths, view) : 0;
}

void line_paths_free(struct line_paths *paths)
{
	vec_free(&paths->list);
	vec_free(&paths->of_sample);
	strtab_free(&paths->keys);
}
