#include <ctype.h>
#include <math.h>

#include "base/container/buf.h"
#include "base/text/parse.h"
#include "format/folded/folded.h"
#include "format/quantity.h"

/* The first and last frames of a line may be spelled otherwise. */
enum place {
	AT_START = 1,
	AT_END = 2,
	PLACES = 4
};

struct text_line {
	const uint32_t *names;
	uint32_t depth;
	int64_t before, value;
};

/* Stacks that differ in the view can be the same as text, so lines are gathered and then sorted. */
struct writer {
	const struct view *view;
	struct strtab names; /* as they are written */
	u32_vec spellings;   /* for each frame and place, its name, or 0 until that is needed */
	struct arena lists;
	VEC(struct text_line) lines;
	struct buf text;
};

static void writer_free(struct writer *w)
{
	strtab_free(&w->names);
	vec_free(&w->spellings);
	arena_free(&w->lists);
	vec_free(&w->lines);
	buf_free(&w->text);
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

static int spell(struct writer *w, const struct view_frame *frame, unsigned int place, uint32_t *id)
{
	char first = frame->name[strspn(frame->name, " ")];

	buf_truncate(&w->text, 0);
	if ((place & AT_START) && (first == '#' || !first))
		buf_putc(&w->text, '_'); /* else the line reads as a comment, or as only a count */
	buf_puts(&w->text, frame->name);
	buf_puts(&w->text, view_suffix(w->view, frame));
	if (buf_status(&w->text))
		return -ENOMEM;
	for (char *c = w->text.data; (c = strchr(c, ';'));)
		*c = ':';
	if (place & AT_END)
		hide_last_number(w->text.data, w->text.len);
	return strtab_intern(&w->names, w->text.data, w->text.len, id);
}

static int add_line(struct writer *w, const struct view_stack *stack, int64_t before)
{
	uint32_t *names = arena_alloc(&w->lists, stack->depth * sizeof(*names));

	if (!names)
		return -ENOMEM;
	for (uint32_t i = 0; i < stack->depth; i++) {
		unsigned int place = (i ? 0 : AT_START) | (i + 1 < stack->depth ? 0 : AT_END);
		uint32_t *id = &w->spellings.items[(size_t)stack->frames[i] * PLACES + place];

		if (!*id && spell(w, &w->view->frames.items[stack->frames[i]], place, id))
			return -ENOMEM;
		names[i] = *id;
	}
	return vec_push(&w->lines, (struct text_line){ names, stack->depth, before, stack->value });
}

/* The byte that a line has at `text`, within or right after its frame number `index`. */
static int byte_at(const struct text_line *line, uint32_t index, const char *text)
{
	return *text ? (unsigned char)*text : index + 1 < line->depth ? ';' : 0;
}

/* The order of the lines' bytes, as `LC_ALL=C sort` has it. */
static int compare_lines(const void *left, const void *right, void *names)
{
	const struct text_line *a = left, *b = right;

	for (uint32_t i = 0; i < a->depth && i < b->depth; i++) {
		const char *x, *y;

		if (a->names[i] == b->names[i])
			continue;
		x = strtab_str(names, a->names[i]);
		for (y = strtab_str(names, b->names[i]); *x == *y; y++)
			x++;
		return byte_at(a, i, x) - byte_at(b, i, y);
	}
	return COMPARE(a->depth, b->depth);
}

static int gather_lines(struct writer *w, const struct stack_sum *before)
{
	size_t kept = 0;

	if (vec_resize(&w->spellings, w->view->frames.len * PLACES) ||
	    vec_reserve(&w->lines, w->view->stacks.len))
		return -ENOMEM;
	for (size_t i = 0; i < w->view->stacks.len; i++) {
		if (add_line(w, &w->view->stacks.items[i], before ? before[i].value : 0))
			return -ENOMEM;
	}
	qsort_r(w->lines.items, w->lines.len, sizeof(struct text_line), compare_lines, &w->names);
	vec_for_each(line, &w->lines) {
		if (kept && !compare_lines(&w->lines.items[kept - 1], line, &w->names)) {
			w->lines.items[kept - 1].before += line->before;
			w->lines.items[kept - 1].value += line->value;
		} else {
			w->lines.items[kept++] = *line;
		}
	}
	w->lines.len = kept;
	return 0;
}

static void put_stack(const struct writer *w, const struct text_line *line, FILE *out)
{
	for (uint32_t i = 0; i < line->depth; i++) {
		if (i)
			putc_unlocked(';', out);
		fwrite_unlocked(strtab_str(&w->names, line->names[i]), 1,
				strtab_size(&w->names, line->names[i]), out);
	}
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
		put_stack(&w, line, out);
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

	if (diff->basis != DIFF_BY_SHARE)
		to = (int64_t)fmin(round((double)to / diff->scale), (double)PROFILE_MAX_TOTAL);
	if (gather_lines(&w, diff->before_sums.items))
		return -ENOMEM;
	vec_for_each(line, &w.lines) {
		int64_t due;

		/* Rounding the running sum keeps the total, where rounding each line would not. */
		sum += line->before;
		due = from ? (int64_t)(((__int128)sum * to + from / 2) / from) : 0;
		put_stack(&w, line, out);
		put_count(due - written, &diff->both, out);
		put_count(line->value, &diff->both, out);
		fputc('\n', out);
		written = due;
	}
	return 0;
}
