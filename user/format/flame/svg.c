#include "format/flame/svg.h"

#include <math.h>

#include "base/embed.h"
#include "base/text/text.h"
#include "format/flame/flame.h"
#include "format/flame/script.h"
#include "format/quantity.h"

EMBED_FILE(svg_style, "user/page/svg/svg.css");
EMBED_FILE(svg_pattern, "user/page/pattern.js");
EMBED_FILE(svg_script, "user/page/svg/svg.js");

/* In pixels. page/svg/svg.js has the same, and lays the graph out anew for the window's width. */
#define PAGE_WIDTH 1200
#define MARGIN 10
#define GRAPH_WIDTH (PAGE_WIDTH - 2 * MARGIN)
#define CHAR_WIDTH 6.7
#define LABEL_PADDING 3

#define HEADER_HEIGHT 82
#define FOOTER_HEIGHT 30
#define ROW_HEIGHT 18
#define MIN_BOX_WIDTH 0.1
#define TITLE_CHARS 90
#define SHADES 4

struct picture {
	const struct view *view;
	const struct diff *diff; /* or NULL */
	struct flame flame;
	uint32_t rows;
	struct buf text;
};

static void picture_free(struct picture *p)
{
	flame_free(&p->flame);
	buf_free(&p->text);
}

/* At most `room` characters, of which the last two are dots if it is cut. */
static void add_cut(struct buf *text, const char *name, size_t room)
{
	size_t len = 0, kept = 0, chars = 0;
	auto_free char *part = NULL;

	for (; name[len] && chars <= room; len++) {
		if ((name[len] & 0xc0) != 0x80 && chars++ + 2 == room)
			kept = len;
	}
	if (chars <= room) {
		text_add_xml(text, name);
	} else if (kept) {
		part = strndup(name, kept);
		text->failed |= !part;
		text_add_xml(text, part ?: "");
		buf_puts(text, "..");
	}
}

static void add_amount(struct buf *text, const struct view *view, int64_t value)
{
	char number[QUANTITY_BYTES];

	buf_puts(text, quantity_short(number, view, value));
	if (quantity_has_unit(view))
		return;
	buf_putc(text, ' ');
	text_add_xml(text, view->unit);
}

static double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* Deepest once a share has doubled or halved. */
static void add_change_class(struct buf *text, const struct share_change *change)
{
	double size = fabs(change->after - change->before) / fmax(change->after, change->before);

	if (change->is_noise)
		buf_puts(text, "same");
	else
		buf_printf(text, "%s depth%d", change->after > change->before ? "hotter" : "colder",
			   (int)fmin(SHADES - 1, 2 * (SHADES - 1) * size));
}

static void open_change(struct picture *p, const struct flame_box *box, const char *name)
{
	struct share_change change = diff_change(p->diff, box->before, box->sum);

	add_change_class(&p->text, &change);
	buf_printf(&p->text, "\" data-shares=\"%.6g %.6g\"><title>", change.before, change.after);
	text_add_xml(&p->text, name);
	buf_printf(&p->text, " (%.2f%% before, %.2f%% after, %+.2f%%%s)</title>",
		   100 * change.before, 100 * change.after, 100 * (change.after - change.before),
		   change.is_noise ? ", within noise" : "");
}

static void open_frame(struct picture *p, const struct flame_box *box, const char *name)
{
	buf_printf(&p->text, "%s shade%d\"><title>",
		   flame_kind_name(box->frame ? box->frame->kind : VIEW_GROUP),
		   (int)(hash_bytes(name, strlen(name)) % SHADES));
	text_add_xml(&p->text, name);
	buf_puts(&p->text, " (");
	add_amount(&p->text, p->view, box->sum.value);
	buf_printf(&p->text, ", %.2f%%", percent((double)box->sum.value, (double)p->view->total));
	if (box->waiting) {
		buf_puts(&p->text, ", waiting ");
		add_amount(&p->text, p->view, box->waiting);
	}
	buf_puts(&p->text, ")</title>");
}

static void add_box(struct picture *p, const struct flame_box *box)
{
	const char *name = box->frame ? box->frame->name : "all";
	double x = MARGIN + box->start * GRAPH_WIDTH, width = box->width * GRAPH_WIDTH;
	double room = (width - 2 * LABEL_PADDING) / CHAR_WIDTH;
	double waiting =
		box->waiting && !p->diff ? (double)box->waiting / (double)box->sum.value : 0;
	unsigned int y = HEADER_HEIGHT + (p->rows - 1 - box->depth) * ROW_HEIGHT;

	buf_printf(&p->text, "<g data-box=\"%u %.9f %.9f %.3g\" class=\"", box->depth, box->start,
		   box->width, waiting);
	(p->diff ? open_change : open_frame)(p, box, name);
	buf_printf(&p->text, "<rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\"/>", x, y,
		   width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
	if (waiting > 0)
		buf_printf(&p->text,
			   "<rect class=\"waiting\" x=\"%.1f\" y=\"%u\" width=\"%.1f\" "
			   "height=\"%d\"/>",
			   x, y, (width > 3 ? width - 1 : width) * waiting, ROW_HEIGHT - 4);
	if (room >= 3) {
		buf_printf(&p->text, "<text x=\"%.1f\" y=\"%u\">", x + LABEL_PADDING, y + 12);
		add_cut(&p->text, name, (size_t)room);
		buf_puts(&p->text, "</text>");
	}
	buf_puts(&p->text, "</g>\n");
}

static void add_summary(struct picture *p)
{
	const struct profile *profile = p->view->profile;
	const struct health *health = &profile->health;

	buf_printf(&p->text, "<text class=\"faint\" x=\"%d\" y=\"44\">", MARGIN);
	if (p->diff) {
		add_amount(&p->text, p->diff->before, p->diff->before->total);
		buf_puts(&p->text, " before, ");
	}
	add_amount(&p->text, p->view, p->view->total);
	if (p->diff) {
		buf_puts(&p->text,
			 p->diff->basis == DIFF_BY_SHARE
				 ? " after; a frame is as wide as the mean of its two shares"
				 : " after; by time, so all shares are of the first total");
	} else if (profile->meta.has_health && health->samples) {
		buf_printf(&p->text, "; %.1f%% whole stacks, %.1f%% of frames named, %llu lost",
			   floor(10 * percent(health->complete_stacks, health->samples)) / 10,
			   floor(10 * percent(health->named_frames, health->frames)) / 10,
			   (unsigned long long)health->lost);
	}
	buf_puts(&p->text, "</text>\n");
}

static void add_legend_entry(struct buf *text, double *x, const char *class, const char *label)
{
	buf_printf(text,
		   "<g class=\"%s\"><rect x=\"%.0f\" y=\"56\" width=\"10\" height=\"10\"/></g>"
		   "<text class=\"faint\" x=\"%.0f\" y=\"65\">%s</text>\n",
		   class, *x, *x + 15, label);
	*x += 30 + CHAR_WIDTH * (double)strlen(label);
}

static void add_legend(struct picture *p)
{
	static const char *const labels[] = {
		[VIEW_USER] = "User", [VIEW_INLINED] = "Inlined",    [VIEW_KERNEL] = "Kernel",
		[VIEW_JIT] = "JIT",   [VIEW_INTERP] = "Interpreted", [VIEW_MARK] = "Marker",
	};
	unsigned int kinds = 0;
	double x = MARGIN;

	if (p->diff) {
		bool by_share = p->diff->basis == DIFF_BY_SHARE;

		add_legend_entry(&p->text, &x, "hotter", by_share ? "Larger share" : "More time");
		add_legend_entry(&p->text, &x, "colder", by_share ? "Smaller share" : "Less time");
		add_legend_entry(&p->text, &x, "same", "Within noise");
		return;
	}
	vec_for_each(frame, &p->view->frames)
		kinds |= 1U << frame->kind;
	for (unsigned int kind = 0; kind < ARRAY_SIZE(labels); kind++) {
		if (kinds & 1U << kind)
			add_legend_entry(&p->text, &x, flame_kind_name(kind), labels[kind]);
	}
	if (p->flame.boxes.items[0].waiting)
		add_legend_entry(&p->text, &x, "waiting", "Waiting");
}

static void add_title(struct picture *p)
{
	const char *title = flame_title(p->view->profile);
	const char *before = p->diff ? flame_title(p->diff->before->profile) : title;
	bool differs = strcmp(before, title) != 0;

	if (differs) {
		add_cut(&p->text, before, TITLE_CHARS / 2);
		buf_puts(&p->text, " &#x2192; ");
	}
	add_cut(&p->text, title, differs ? TITLE_CHARS / 2 : TITLE_CHARS);
}

static void add_header(struct picture *p)
{
	unsigned int height = HEADER_HEIGHT + p->rows * ROW_HEIGHT + FOOTER_HEIGHT;

	buf_printf(&p->text,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
		   "viewBox=\"0 0 %d %u\"%s>\n<style>\n%s</style>\n"
		   "<rect id=\"page\" width=\"100%%\" height=\"100%%\"/>\n"
		   "<text id=\"title\" x=\"%d\" y=\"26\">",
		   PAGE_WIDTH, height, PAGE_WIDTH, height,
		   p->flame.is_pruned ? " data-pruned=\"\"" : "", svg_style, MARGIN);
	add_title(p);
	buf_puts(&p->text, "</text>\n");
	add_summary(p);
	add_legend(p);
	buf_printf(&p->text, "<text id=\"details\" x=\"%d\" y=\"%u\"></text>\n<g id=\"frames\">\n",
		   MARGIN, height - 11);
}

static void flush(struct buf *text, FILE *out)
{
	fwrite(buf_str(text), 1, text->len, out);
	buf_truncate(text, 0);
}

static int draw(const struct view *view, const struct diff *diff, FILE *out)
{
	static const char *const modules[] = { svg_pattern, svg_script };
	struct picture p with_cleanup(picture_free) = { .view = view, .diff = diff };

	if (flame_init(&p.flame, view, diff, MIN_BOX_WIDTH / GRAPH_WIDTH))
		return -ENOMEM;
	p.rows = vec_last(&p.flame.boxes)->depth + 1;
	add_header(&p);
	vec_for_each(box, &p.flame.boxes) {
		add_box(&p, box);
		if (buf_status(&p.text))
			return -ENOMEM;
		flush(&p.text, out);
	}
	fputs("</g>\n<script><![CDATA[\n", out);
	script_write(modules, ARRAY_SIZE(modules), out);
	fputs("]]></script>\n</svg>\n", out);
	return 0;
}

int svg_write(const struct profile *profile, const struct write_options *options, FILE *out,
	      struct error *err)
{
	struct view *view with_cleanup(view_freep) = NULL;

	return view_new(profile, &options->view, &view, err) ?: draw(view, NULL, out);
}

int svg_write_diff(const struct diff *diff, const struct write_options *options UNUSED, FILE *out,
		   struct error *err UNUSED)
{
	return draw(&diff->both, diff, out);
}
