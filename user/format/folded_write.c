#include <ctype.h>

#include "base/buf.h"
#include "base/parse.h"
#include "format/folded.h"
#include "format/quantity.h"

struct text_line {
	const char *text;
	int64_t before, value;
};

/* Stacks that differ in the view can be the same as text, so lines are gathered and then sorted. */
struct writer {
	const struct view *view;
	struct strtab names; /* as they are written */
	u32_vec name_of_frame;
	struct arena texts;
	VEC(struct text_line) lines;
	struct buf text;
};

static void writer_free(struct writer *w)
{
	strtab_free(&w->names);
	vec_free(&w->name_of_frame);
	arena_free(&w->texts);
	vec_free(&w->lines);
	buf_free(&w->text);
}

static int spell_frames(struct writer *w)
{
	vec_for_each(frame, &w->view->frames) {
		uint32_t id;

		buf_truncate(&w->text, 0);
		buf_puts(&w->text, frame->name);
		buf_puts(&w->text, view_suffix(w->view, frame));
		if (buf_status(&w->text))
			return -ENOMEM;
		for (char *c = w->text.data; (c = strchr(c, ';'));)
			*c = ':';
		if (strtab_intern(&w->names, w->text.data, w->text.len, &id) ||
		    vec_push(&w->name_of_frame, id))
			return -ENOMEM;
	}
	return 0;
}

/* flamegraph.pl would take the 3 of "worker 3" for the first count of a differential line. */
static void hide_last_number(char *text, size_t len)
{
	size_t end;

	while (len && text[len - 1] == ' ')
		len--;
	for (end = len; len && (isdigit((unsigned char)text[len - 1]) || text[len - 1] == '.');)
		len--;
	if (len && len < end && text[len - 1] == ' ' && text[len] != '.')
		text[len - 1] = '_';
}

static int add_line(struct writer *w, const struct view_stack *stack, int64_t before)
{
	struct text_line line = { .before = before, .value = stack->value };

	buf_truncate(&w->text, 0);
	for (uint32_t i = 0; i < stack->depth; i++) {
		uint32_t id = w->name_of_frame.items[stack->frames[i]];
		const char *name = strtab_str(&w->names, id);

		if (i)
			buf_putc(&w->text, ';');
		else if (name[strspn(name, " ")] == '#' || !name[strspn(name, " ")])
			buf_putc(&w->text, '_'); /* else the line is a comment, or only a count */
		buf_add(&w->text, name, strtab_size(&w->names, id));
	}
	if (buf_status(&w->text))
		return -ENOMEM;
	hide_last_number(w->text.data, w->text.len);
	line.text = arena_copy(&w->texts, w->text.data, w->text.len);
	return line.text ? vec_push(&w->lines, line) : -ENOMEM;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct text_line *)a)->text, ((const struct text_line *)b)->text);
}

static int gather_lines(struct writer *w, const int64_t *before_values)
{
	size_t kept = 0;

	if (spell_frames(w))
		return -ENOMEM;
	for (size_t i = 0; i < w->view->stacks.len; i++) {
		if (add_line(w, &w->view->stacks.items[i], before_values ? before_values[i] : 0))
			return -ENOMEM;
	}
	vec_sort(&w->lines, compare_lines);
	vec_for_each(line, &w->lines) {
		if (kept && !compare_lines(&w->lines.items[kept - 1], line)) {
			w->lines.items[kept - 1].before += line->before;
			w->lines.items[kept - 1].value += line->value;
		} else {
			w->lines.items[kept++] = *line;
		}
	}
	w->lines.len = kept;
	return 0;
}

static void put_count(int64_t value, const struct view *view, FILE *out)
{
	char text[QUANTITY_BYTES];

	fputc(' ', out);
	fputs(quantity_exact(text, value, view->profile->meta.decimals), out);
}

int folded_write(const struct profile *profile, const struct write_options *options, FILE *out,
		 struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;
	struct writer w with_cleanup(writer_free) = { 0 };
	int ret = view_new(profile, &options->view, &view, err);

	if (ret)
		return ret;
	w.view = view;
	if (gather_lines(&w, NULL))
		return -ENOMEM;
	vec_for_each(line, &w.lines) {
		fputs(line->text, out);
		put_count(line->value, view, out);
		fputc('\n', out);
	}
	return 0;
}

int folded_write_diff(const struct diff *diff, const struct write_options *options UNUSED,
		      FILE *out, struct error *err UNUSED)
{
	struct writer w with_cleanup(writer_free) = { .view = &diff->both };
	int64_t from = diff->before->total, to = diff->after->total ?: from, sum = 0, written = 0;

	if (gather_lines(&w, diff->before_values.items))
		return -ENOMEM;
	vec_for_each(line, &w.lines) {
		int64_t due;

		/* Rounding the running sum keeps the total, where rounding each line would not. */
		sum += line->before;
		due = from ? (int64_t)(((__int128)sum * to + from / 2) / from) : 0;
		fputs(line->text, out);
		put_count(due - written, &diff->both, out);
		put_count(line->value, &diff->both, out);
		fputc('\n', out);
		written = due;
	}
	return 0;
}
