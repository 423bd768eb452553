#include "symbols/jit/code_table.h"

/* A function, shared by the spans that remain of it. Its lines, files and name follow in memory. */
struct code {
	uint64_t start, size_bytes, time_ns;
	uint64_t named_from_ns; /* earlier samples may be of other code */
	uint64_t sure_ns;
	uint32_t refs, round, line_count;
	uint32_t files_bytes : 31, is_timed : 1;
	struct code_line lines[];
};

struct code_past {
	uint64_t start, end, until_ns;
	struct code *code;
};

static struct code *code_of(const struct tree_span *span)
{
	return span->value;
}

static const char *code_files(const struct code *code)
{
	return (const char *)(code->lines + code->line_count);
}

static const char *code_name(const struct code *code)
{
	return code_files(code) + code->files_bytes;
}

static size_t code_bytes(size_t line_count, size_t files_bytes, const char *name)
{
	return sizeof(struct code) + line_count * sizeof(struct code_line) + files_bytes +
	       strlen(name) + 1;
}

static struct code *code_new(struct code_table *table, const struct code_spec *spec)
{
	size_t size = code_bytes(spec->line_count, spec->files_bytes, spec->name);
	struct code *code = malloc(size);
	char *next;

	if (!code)
		return NULL;
	*code = (struct code){ .start = spec->start,
			       .size_bytes = spec->size_bytes,
			       .time_ns = spec->time_ns,
			       .named_from_ns =
				       spec->is_timed || table->is_in_round ? spec->time_ns : 0,
			       .sure_ns = spec->sure_ns,
			       .refs = 1,
			       .round = table->round,
			       .line_count = (uint32_t)spec->line_count,
			       .files_bytes = (uint32_t)spec->files_bytes,
			       .is_timed = spec->is_timed };
	next = (char *)code->lines;
	if (spec->line_count)
		next = mempcpy(next, spec->lines, spec->line_count * sizeof(*spec->lines));
	if (spec->files_bytes)
		next = mempcpy(next, spec->files, spec->files_bytes);
	memcpy(next, spec->name, strlen(spec->name) + 1);
	table->functions_bytes += size;
	table->copied_bytes += size;
	return code;
}

static void code_unref(struct code_table *table, struct code *code)
{
	if (--code->refs)
		return;
	table->functions_bytes -= code_bytes(code->line_count, code->files_bytes, code_name(code));
	free(code);
}

/* Keeps a displaced span, in place of the oldest once the ring is full. */
static void remember(struct code_table *table, struct code_past past)
{
	if (!past.until_ns || (!past.code->is_timed && past.code->time_ns == past.until_ns))
		return; /* no sample can be dated to its lifetime */
	past.code->refs++;
	table->past_until_ns = MAX(table->past_until_ns, past.until_ns);
	if (table->past.len == CODE_TABLE_PAST_MAX) {
		code_unref(table, table->past.items[table->past_next].code);
		table->past.items[table->past_next] = past;
		table->past_next = (table->past_next + 1) % CODE_TABLE_PAST_MAX;
	} else if (vec_push(&table->past, past)) {
		past.code->refs--;
	}
}

/* Empties a range of addresses. `span` and `place` are from a seek of `start`, which holds on. */
static void vacate(struct code_table *table, struct tree_span *span, struct span_place *place,
		   uint64_t start, uint64_t end, uint64_t time_ns)
{
	for (; span && span->start < end; span = span_tree_seek(&table->spans, start, place)) {
		const struct tree_span old = *span;
		struct code *code = old.value;

		remember(table, (struct code_past){ MAX(old.start, start), MIN(old.end, end),
						    time_ns, code });
		if (old.end > end) {
			span->start = end;
			if (old.start >= start)
				return;
			code->refs += !span_tree_insert(
				&table->spans, place, (struct tree_span){ old.start, start, code });
		} else if (old.start < start) {
			span_tree_set_end(&table->spans, place, start);
		} else {
			span_tree_remove(&table->spans, place);
			code_unref(table, code);
		}
	}
}

static bool is_repeat(const struct tree_span *span, const struct code_spec *spec)
{
	return span && !spec->is_timed && span->start == spec->start &&
	       span->end - span->start == spec->size_bytes && code_of(span)->start == spec->start &&
	       !strcmp(code_name(code_of(span)), spec->name);
}

int code_table_add(struct code_table *table, const struct code_spec *spec)
{
	const uint64_t start = spec->start, end = start + spec->size_bytes;
	struct span_place place;
	struct tree_span *old = span_tree_seek(&table->spans, start, &place);
	struct code *code;

	if (end <= start)
		return 0;
	if (is_repeat(old, spec)) {
		code_of(old)->round = table->round;
		return 0;
	}
	if (code_table_bytes(table) > CODE_TABLE_MAX_BYTES)
		return -E2BIG;
	code = code_new(table, spec);
	if (old && old->start < end) {
		table->round_has_freed = true;
		if (code)
			code->named_from_ns = MAX(code->named_from_ns, spec->sure_ns);
	}
	vacate(table, old, &place, start, end, spec->time_ns);
	if (!code)
		return -ENOMEM;
	if (!span_tree_insert(&table->spans, &place, (struct tree_span){ start, end, code }))
		return 0;
	code_unref(table, code);
	return -ENOMEM;
}

int code_table_move(struct code_table *table, uint64_t from, uint64_t to, uint64_t time_ns)
{
	struct span_place place;
	struct tree_span *span = span_tree_seek(&table->spans, from, &place);
	struct code *code = span ? code_of(span) : NULL;
	int ret;

	if (!code || code->start != from)
		return 0;
	code->refs++;
	vacate(table, span, &place, span->start, span->end, time_ns);
	ret = code_table_add(table, &(struct code_spec){ .start = to,
							 .size_bytes = code->size_bytes,
							 .time_ns = time_ns,
							 .is_timed = code->is_timed,
							 .name = code_name(code),
							 .lines = code->lines,
							 .line_count = code->line_count,
							 .files = code_files(code),
							 .files_bytes = code->files_bytes });
	code_unref(table, code);
	return ret;
}

void code_table_begin_round(struct code_table *table)
{
	table->round++;
	table->is_in_round = true;
	table->round_has_freed = false;
}

static void doubt_new_code(struct code_table *table, uint64_t since_ns, uint64_t sure_ns)
{
	struct span_place place;

	span_tree_for_each(span, &table->spans, 0, &place)
		if (code_of(span)->time_ns >= since_ns)
			code_of(span)->named_from_ns = sure_ns;
}

bool code_table_end_round(struct code_table *table, uint64_t since_ns, uint64_t sure_ns)
{
	struct span_place place;

	for (struct tree_span *span = span_tree_seek(&table->spans, 0, &place); span;) {
		const struct tree_span old = *span;

		if (code_of(span)->round == table->round) {
			span = span_tree_next(&table->spans, &place);
			continue;
		}
		vacate(table, span, &place, old.start, old.end, since_ns);
		table->round_has_freed = true;
		span = span_tree_seek(&table->spans, old.end, &place);
	}
	if (table->round_has_freed)
		doubt_new_code(table, since_ns, sure_ns);
	table->is_in_round = false;
	return table->round_has_freed;
}

/* Of the functions that were displaced from the address after `time_ns`, the first. */
static const struct code *find_past(const struct code_table *table, uint64_t addr, uint64_t time_ns)
{
	const struct code_past *best = NULL;

	for (size_t i = 0; i < table->past.len; i++) {
		const struct code_past *past =
			&table->past.items[(table->past_next + i) % CODE_TABLE_PAST_MAX];

		if (past->start <= addr && addr < past->end && past->until_ns > time_ns &&
		    (!best || past->until_ns < best->until_ns))
			best = past;
	}
	return best ? best->code : NULL;
}

bool code_table_find(const struct code_table *table, uint64_t addr, uint64_t time_ns,
		     struct code_match *match)
{
	struct span_place place;
	const struct tree_span *span = span_tree_seek(&table->spans, addr, &place);
	const struct code *code = span && span->start <= addr ? code_of(span) : NULL;
	struct {
		const struct code_line *items;
		size_t len;
	} lines;
	size_t after;

	if ((!code || code->time_ns > time_ns) && time_ns < table->past_until_ns)
		code = find_past(table, addr, time_ns) ?: code;
	if (!code || code->named_from_ns > time_ns) {
		match->is_in_doubt = code && !code->is_timed;
		return false;
	}
	*match = (struct code_match){ .name = code_name(code),
				      .start = code->start,
				      .sure_ns = code->sure_ns };
	lines.items = code->lines;
	lines.len = code->line_count;
	after = vec_upper_bound(&lines, code_off, addr - code->start);
	if (after) {
		match->file = code_files(code) + code->lines[after - 1].file_off;
		match->line = code->lines[after - 1].line;
	}
	return true;
}

bool code_table_find_name(const struct code_table *table, const char *name, uint64_t from,
			  uint64_t *start)
{
	struct span_place place;

	span_tree_for_each(span, &table->spans, from, &place) {
		if (span->start >= from && span->start == code_of(span)->start &&
		    !strcmp(code_name(code_of(span)), name)) {
			*start = span->start;
			return true;
		}
	}
	return false;
}

void code_table_free(struct code_table *table)
{
	struct span_place place;

	span_tree_for_each(span, &table->spans, 0, &place)
		code_unref(table, code_of(span));
	vec_for_each(past, &table->past)
		code_unref(table, past->code);
	span_tree_free(&table->spans);
	vec_free(&table->past);
	*table = (struct code_table){ 0 };
}
