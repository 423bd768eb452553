#include "format/flame/html_lines.h"

#define CONTEXT_LINES 2
#define LINE_BYTES_MAX 240 /* a minified script is one line */

struct numbered_line {
	struct source_line place;
	uint32_t id;
};

void html_lines_add_paths(struct json_writer *json, const struct view *view,
			  const struct line_paths *paths)
{
	const uint32_t *previous = NULL;
	uint32_t previous_depth = 0, previous_stack = 0;

	if (!paths->list.len)
		return;
	json_open_array(json, "paths");
	vec_for_each(path, &paths->list) {
		const uint32_t depth = view->stacks.items[path->stack].depth;
		uint32_t level = 0;

		while (level < MIN(depth, previous_depth) && path->lines[level] == previous[level])
			level++;
		json_count(json, NULL, path->stack - previous_stack);
		json_count(json, NULL, (uint64_t)path->value);
		json_count(json, NULL, level);
		json_count(json, NULL, depth - level);
		for (; level < depth; level++)
			json_count(json, NULL, path->lines[level]);
		previous = path->lines;
		previous_depth = depth;
		previous_stack = path->stack;
	}
	json_close_array(json);
}

static int compare_lines(const void *left, const void *right)
{
	const struct source_line *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void add_text(struct json_writer *json, const struct numbered_line *first,
		     const struct numbered_line *end, const struct source_reader *reader)
{
	uint64_t next = 1;

	json_open_object(json, "text");
	for (const struct numbered_line *at = first; at < end; at++) {
		const uint64_t line = at->place.line;

		next = MAX(next, line - MIN(line, CONTEXT_LINES));
		for (; next <= MIN(line + CONTEXT_LINES, UINT32_MAX); next++) {
			char key[sizeof("4294967295")], text[LINE_BYTES_MAX + 1];

			snprintf(key, sizeof(key), "%u", (uint32_t)next);
			snprintf(text, sizeof(text), "%s",
				 reader->line(reader->ctx, (uint32_t)next));
			json_text(json, key, text);
		}
	}
	json_close_object(json);
}

static void add_file(struct json_writer *json, const struct profile *profile,
		     const struct numbered_line *first, const struct numbered_line *end,
		     const struct source_reader *reader)
{
	const struct profile_meta *meta = &profile->meta;
	const char *path = profile_string(profile, first->place.file);
	uint64_t modified_ns;

	json_open_object(json, NULL);
	json_text(json, "path", path);
	json_open_array(json, "lines");
	for (const struct numbered_line *at = first; at < end; at++) {
		json_count(json, NULL, at->id);
		json_count(json, NULL, at->place.line);
	}
	json_close_array(json);
	if (reader && reader->open(reader->ctx, path, &modified_ns)) {
		json_flag(json, "isNewer",
			  meta->start_ns && modified_ns > meta->start_ns + meta->duration_ns);
		add_text(json, first, end, reader);
	}
	json_close_object(json);
}

int html_lines_add_table(struct json_writer *json, const struct profile *profile,
			 const struct strtab *table, const struct source_reader *reader)
{
	VEC(struct numbered_line) lines auto_vec = { 0 };

	for (uint32_t id = 1; id < strtab_count(table); id++) {
		const struct source_line *place = (const void *)strtab_str(table, id);

		if (vec_push(&lines, (struct numbered_line){ *place, id }))
			return -ENOMEM;
	}
	vec_sort(&lines, compare_lines);
	json_open_object(json, "source");
	json_flag(json, "isEmbedded", reader != NULL);
	json_open_array(json, "files");
	for (size_t first = 0, end = 0; first < lines.len; first = end) {
		while (end < lines.len &&
		       lines.items[end].place.file == lines.items[first].place.file)
			end++;
		add_file(json, profile, lines.items + first, lines.items + end, reader);
	}
	json_close_array(json);
	json_close_object(json);
	return 0;
}
