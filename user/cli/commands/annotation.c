#include "cli/commands/annotation.h"

#include <inttypes.h>

#include "base/io/file.h"
#include "base/io/sudo.h"
#include "base/text/text.h"
#include "cli/terminal/figure.h"

#define STYLE_FAINT "\033[2m"

/* What is shown around a sample. A function with few instructions is shown whole. */
#define CONTEXT_LINES 3
#define CONTEXT_INSTRUCTIONS 6
#define FEW_INSTRUCTIONS 60

#define HEAT_COLUMNS "%6s %9s %9s  "

static struct figure amount(const struct annotation *a, int64_t value)
{
	const struct profile *profile = a->profile;

	if (profile->meta.sources[0].measure != MEASURE_COUNT &&
	    !strcmp(profile_string(profile, profile->meta.sources[0].unit), "nanoseconds"))
		return figure_time((uint64_t)value);
	return figure_count((uint64_t)value);
}

/* Names, paths and operands all come from outside, so the whole row is cleaned. */
static void print_row(struct annotation *a, const char *style)
{
	while (a->row.len && a->row.data[a->row.len - 1] == ' ')
		buf_truncate(&a->row, a->row.len - 1);
	if (a->row.len)
		text_clean_in_place(a->row.data);
	printf("%s%s%s\n", console_style(&a->console, style), buf_str(&a->row),
	       console_style(&a->console, *style ? STYLE_PLAIN : ""));
	buf_truncate(&a->row, 0);
}

/* Starts a row, and returns its style. */
static const char *add_heat(struct annotation *a, struct heat heat)
{
	int64_t part = heat_total(heat), whole = heat_total(a->heat);

	buf_printf(&a->row, HEAT_COLUMNS,
		   part ? figure_share((uint64_t)part, (uint64_t)whole).text : "",
		   heat.self ? amount(a, heat.self).text : "",
		   heat.calls ? amount(a, heat.calls).text : "");
	return part > whole / 10 ? STYLE_RED : part > whole / 100 ? STYLE_YELLOW : "";
}

static void print_gap(struct annotation *a)
{
	buf_printf(&a->row, HEAT_COLUMNS "%8s", "", "", "", "...");
	print_row(a, STYLE_FAINT);
}

/* Ends the row that holds a section's title, and heads the section's columns. */
static void start_section(struct annotation *a, const char *place, const char *text)
{
	putchar('\n');
	print_row(a, STYLE_BOLD);
	buf_printf(&a->row, HEAT_COLUMNS "%8s  %s", "SHARE", "SELF", "CALLS", place, text);
	print_row(a, STYLE_FAINT);
}

void annotation_print_heading(struct annotation *a)
{
	const struct profile *profile = a->profile;
	const struct profile_source *source = profile_main_source(profile);
	const bool is_time = !strcmp(profile_string(profile, source->unit), "nanoseconds");
	int64_t total = heat_total(a->heat);

	buf_printf(&a->row, "%s: %s %s, %s of the profile; %s in its own code", a->function,
		   amount(a, total).text,
		   is_time && source->measure != MEASURE_COUNT
			   ? profile_string(profile, source->type)
			   : profile_shown_unit(profile, source),
		   figure_share((uint64_t)total, (uint64_t)hotspots_profile_total(profile)).text,
		   amount(a, a->heat.self).text);
	print_row(a, STYLE_BOLD);
}

static void start_file(struct annotation *a, const char *path)
{
	const struct profile_meta *meta = &a->profile->meta;

	buf_puts(&a->row, path);
	if (!source_file_open(&a->source, path) && a->source.is_too_large)
		buf_printf(&a->row, " (over the limit of %zu MiB)",
			   (size_t)(SOURCE_MAX_BYTES / MIB));
	else if (a->source.is_private && !geteuid() && !sudo_has_user())
		buf_puts(&a->row, " (not everyone may read it; to show it, give --source-dir DIR)");
	else if (!a->source.line_starts.len)
		buf_puts(&a->row, " (cannot be read; try --source-dir DIR)");
	else if (meta->start_ns && a->source.modified_ns > meta->start_ns + meta->duration_ns)
		buf_puts(&a->row, " (newer than the profile, so its lines may have moved)");
	start_section(a, "LINE", "SOURCE");
}

static void print_line(struct annotation *a, uint32_t line, struct heat heat)
{
	const char *style = add_heat(a, heat);

	buf_printf(&a->row, "%8u  %s", line, source_file_line(&a->source, line));
	print_row(a, style);
}

/* The lines between two that have samples. 0 stands for the file's start or end. */
static void print_context(struct annotation *a, uint32_t after, uint32_t before)
{
	uint32_t known = (uint32_t)a->source.line_starts.len;
	bool skipped = false;

	for (uint64_t line = after + UINT64_C(1); line <= known && line != before; line++) {
		bool is_near = (after && line - after <= CONTEXT_LINES) ||
			       (before && before - line <= CONTEXT_LINES);

		if (!is_near && !(a->shows_all && after && before)) {
			skipped = after;
			continue;
		}
		if (skipped)
			print_gap(a);
		skipped = false;
		print_line(a, (uint32_t)line, (struct heat){ 0 });
	}
}

static int compare_by_line(const void *left, const void *right)
{
	const struct hotspot *a = left, *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void print_lineless(struct annotation *a, struct heat heat)
{
	const char *style = add_heat(a, heat);

	buf_printf(&a->row, "%8s  (code without a line)", "?");
	print_row(a, style);
}

int annotation_print_lines(struct annotation *a, const hotspot_vec *spots)
{
	hotspot_vec lines auto_vec = { 0 };
	struct heat heat = { 0 }, lineless = { 0 };
	uint32_t last = 0;

	vec_for_each(spot, spots) {
		if (!spot->file || !spot->line)
			heat_add(&lineless, spot->heat);
		else if (vec_push(&lines, *spot))
			return -ENOMEM;
	}
	vec_sort(&lines, compare_by_line);
	vec_for_each(spot, &lines) {
		bool ends_file = spot == vec_last(&lines) || spot[1].file != spot->file;

		heat_add(&heat, spot->heat);
		if (!ends_file && spot[1].line == spot->line)
			continue;
		if (!last)
			start_file(a, profile_string(a->profile, spot->file));
		print_context(a, last, spot->line);
		print_line(a, spot->line, heat);
		if (ends_file)
			print_context(a, spot->line, 0);
		last = ends_file ? 0 : spot->line;
		heat = (struct heat){ 0 };
	}
	if (lines.len && heat_total(lineless))
		print_lineless(a, lineless);
	return buf_status(&a->row);
}

static bool is_near_sample(const struct listing *listing, size_t index)
{
	size_t first = index - MIN(index, CONTEXT_INSTRUCTIONS);
	size_t end = MIN(index + CONTEXT_INSTRUCTIONS + 1, listing->instructions.len);

	for (size_t i = first; i < end; i++) {
		if (heat_total(listing->instructions.items[i].heat))
			return true;
	}
	return false;
}

static void print_origin(struct annotation *a, const struct listed_instruction *instruction)
{
	const char *text;

	source_file_open(&a->source, instruction->file);
	text = source_file_line(&a->source, instruction->line);
	buf_printf(&a->row, HEAT_COLUMNS "%8s  # %s:%u  %s", "", "", "", "",
		   path_base(instruction->file), instruction->line, text + strspn(text, " "));
	print_row(a, STYLE_FAINT);
}

static void print_instruction(struct annotation *a, const struct listed_instruction *instruction)
{
	const char *style = add_heat(a, instruction->heat);

	buf_printf(&a->row, "%8" PRIx64 "  %-7s %s", instruction->address, instruction->mnemonic,
		   instruction->operands);
	if (*instruction->target)
		buf_printf(&a->row, " <%s>", instruction->target);
	print_row(a, style);
}

static void start_listing(struct annotation *a, const struct listing *listing,
			  const struct hotspot *first)
{
	const struct profile *profile = a->profile;
	const struct profile_mapping *file = &profile->mappings.items[first->location->mapping - 1];

	buf_printf(&a->row, "%s%s in %s", first->is_inlined ? "Inlined into " : "",
		   profile_location_name(profile, first->location),
		   profile_string(profile, file->path));
	if (listing->origin)
		buf_printf(&a->row, ", from %s", listing->origin);
	start_section(a, listing->origin ? "OFFSET" : "ADDRESS", "INSTRUCTION");
}

void annotation_print_listing(struct annotation *a, const struct listing *listing,
			      const struct hotspot *first)
{
	bool shows_all = a->shows_all || listing->instructions.len <= FEW_INSTRUCTIONS;
	const struct listed_instruction *last = NULL;

	start_listing(a, listing, first);
	for (size_t i = 0; i < listing->instructions.len; i++) {
		const struct listed_instruction *next = &listing->instructions.items[i];

		if (!shows_all && !is_near_sample(listing, i)) {
			if (last || !i)
				print_gap(a);
			last = NULL;
			continue;
		}
		if (next->line && (!last || last->line != next->line || last->file != next->file))
			print_origin(a, next);
		print_instruction(a, next);
		last = next;
	}
}

void annotation_free(struct annotation *annotation)
{
	source_file_free(&annotation->source);
	buf_free(&annotation->row);
}
