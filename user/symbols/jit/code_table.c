#include "symbols/jit/code_table.h"

/* Spans are kept in blocks, so that an insertion moves one block's worth and not the table's. */
#define BLOCK_SPANS 64

/* A function, shared by the spans that remain of it. Its lines, files and name follow in memory. */
struct code {
	uint64_t start, size_bytes, time_ns;
	uint64_t named_from_ns; /* earlier samples may be of other code */
	uint32_t refs, round, line_count;
	uint32_t files_bytes : 31, is_timed : 1;
	struct code_line lines[];
};

struct code_span {
	uint64_t start, end;
	struct code *code;
};

struct code_block {
	size_t len; /* never 0 between calls */
	struct code_span items[BLOCK_SPANS];
};

/* A search for a block reads these alone, and so stays within the CPU's cache. */
struct code_shelf {
	uint64_t end; /* of the block's last span */
	struct code_block *block;
};

struct code_past {
	struct code_span span;
	uint64_t until_ns;
};

struct place {
	size_t block, index;
};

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
	table->total_bytes += size;
	table->copied_bytes += size;
	return code;
}

static void code_unref(struct code_table *table, struct code *code)
{
	if (--code->refs)
		return;
	table->total_bytes -= code_bytes(code->line_count, code->files_bytes, code_name(code));
	free(code);
}

/* Keeps a displaced span, in place of the oldest once the ring is full. */
static void remember(struct code_table *table, struct code_span span, uint64_t until_ns)
{
	struct code_past past = { span, until_ns };

	if (!until_ns || (!span.code->is_timed && span.code->time_ns == until_ns))
		return; /* no sample can be dated to its lifetime */
	span.code->refs++;
	table->past_until_ns = MAX(table->past_until_ns, until_ns);
	if (table->past.len == CODE_TABLE_PAST_MAX) {
		code_unref(table, table->past.items[table->past_next].span.code);
		table->past.items[table->past_next] = past;
		table->past_next = (table->past_next + 1) % CODE_TABLE_PAST_MAX;
	} else if (vec_push(&table->past, past)) {
		span.code->refs--;
	}
}

/* Where the first span is that ends after `addr`; past the last block's end if there is none. */
static struct place seek(const struct code_table *table, uint64_t addr)
{
	const struct code_shelf *shelf = table->blocks.items;

	if (!table->blocks.len)
		return (struct place){ 0 };
	/* Mispredicted branches and serial cache misses were most of loading a map. */
	for (size_t left = table->blocks.len; left > 1; left -= left / 2)
		shelf += left / 2 & -(size_t)(shelf[left / 2 - 1].end <= addr);
	for (size_t off = 0; off < sizeof(*shelf->block); off += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)shelf->block + off);
	return (struct place){ (size_t)(shelf - table->blocks.items),
			       vec_upper_bound(shelf->block, end, addr) };
}

static struct code_span *span_at(const struct code_table *table, struct place place)
{
	struct code_block *block =
		table->blocks.len ? table->blocks.items[place.block].block : NULL;

	return block && place.index < block->len ? &block->items[place.index] : NULL;
}

static void note_end(struct code_table *table, size_t block)
{
	struct code_shelf *shelf = &table->blocks.items[block];

	shelf->end = vec_last(shelf->block)->end;
}

static int add_block(struct code_table *table, size_t at)
{
	struct code_block *block = malloc(sizeof(*block));

	if (!block || vec_splice(&table->blocks, at, 0, 1)) {
		free(block);
		return -ENOMEM;
	}
	block->len = 0;
	table->blocks.items[at].block = block;
	table->total_bytes += sizeof(*block);
	return 0;
}

/* Takes over the span's reference if it succeeds. */
static int insert(struct code_table *table, struct place place, struct code_span span)
{
	struct code_block *block;

	if (!table->blocks.len && add_block(table, 0))
		return -ENOMEM;
	block = table->blocks.items[place.block].block;
	if (block->len == BLOCK_SPANS) {
		/* Code mostly comes in rising order, and then blocks stay full. */
		size_t kept = place.index == BLOCK_SPANS ? BLOCK_SPANS : BLOCK_SPANS / 2;
		struct code_block *next;

		if (add_block(table, place.block + 1))
			return -ENOMEM;
		next = table->blocks.items[place.block + 1].block;
		next->len = BLOCK_SPANS - kept;
		memcpy(next->items, block->items + kept, next->len * sizeof(span));
		block->len = kept;
		note_end(table, place.block);
		if (next->len)
			note_end(table, place.block + 1);
		if (place.index >= kept) {
			block = next;
			place = (struct place){ place.block + 1, place.index - kept };
		}
	}
	memmove(block->items + place.index + 1, block->items + place.index,
		(block->len++ - place.index) * sizeof(span));
	block->items[place.index] = span;
	note_end(table, place.block);
	return 0;
}

static void erase(struct code_table *table, struct place place)
{
	struct code_block *block = table->blocks.items[place.block].block;
	struct code_span *span = &block->items[place.index];

	code_unref(table, span->code);
	memmove(span, span + 1, (--block->len - place.index) * sizeof(*span));
	if (block->len) {
		note_end(table, place.block);
		return;
	}
	vec_remove(&table->blocks, place.block, 1);
	table->total_bytes -= sizeof(*block);
	free(block);
}

/* Empties a range of addresses. `place` is where the range starts, and is kept up to date. */
static void vacate(struct code_table *table, struct place *place, uint64_t start, uint64_t end,
		   uint64_t time_ns)
{
	for (struct code_span *span; (span = span_at(table, *place)) && span->start < end;
	     *place = seek(table, start)) {
		struct code_span old = *span;

		remember(table,
			 (struct code_span){ MAX(old.start, start), MIN(old.end, end), old.code },
			 time_ns);
		if (old.start < start) {
			span->end = start;
			note_end(table, place->block);
		} else if (old.end > end) {
			span->start = end;
		} else {
			erase(table, *place);
		}
		if (old.start < start && old.end > end &&
		    !insert(table, (struct place){ place->block, place->index + 1 },
			    (struct code_span){ end, old.end, old.code }))
			old.code->refs++;
	}
}

static bool is_repeat(const struct code_span *span, const struct code_spec *spec)
{
	return span && !spec->is_timed && span->start == spec->start &&
	       span->code->start == spec->start && span->end - span->start == spec->size_bytes &&
	       !strcmp(code_name(span->code), spec->name);
}

int code_table_add(struct code_table *table, const struct code_spec *spec)
{
	struct code_span span = { spec->start, spec->start + spec->size_bytes, NULL };
	struct place place = seek(table, span.start);

	if (span.end <= span.start)
		return 0;
	if (is_repeat(span_at(table, place), spec)) {
		span_at(table, place)->code->round = table->round;
		return 0;
	}
	if (table->total_bytes > CODE_TABLE_MAX_BYTES)
		return -E2BIG;
	span.code = code_new(table, spec);
	if (span_at(table, place) && span_at(table, place)->start < span.end) {
		table->round_has_freed = true;
		if (span.code)
			span.code->named_from_ns = MAX(span.code->named_from_ns, spec->sure_ns);
	}
	vacate(table, &place, span.start, span.end, spec->time_ns);
	if (!span.code)
		return -ENOMEM;
	if (!insert(table, place, span))
		return 0;
	code_unref(table, span.code);
	return -ENOMEM;
}

int code_table_move(struct code_table *table, uint64_t from, uint64_t to, uint64_t time_ns)
{
	struct place place = seek(table, from);
	struct code_span *span = span_at(table, place);
	struct code *code = span ? span->code : NULL;
	int ret;

	if (!code || code->start != from)
		return 0;
	code->refs++;
	vacate(table, &place, span->start, span->end, time_ns);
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
	vec_for_each(shelf, &table->blocks)
		for (struct code_span *span = shelf->block->items; span <= vec_last(shelf->block);
		     span++)
			if (span->code->time_ns >= since_ns)
				span->code->named_from_ns = sure_ns;
}

bool code_table_end_round(struct code_table *table, uint64_t since_ns, uint64_t sure_ns)
{
	for (size_t block = table->blocks.len; block--;) {
		for (size_t index = table->blocks.items[block].block->len; index--;) {
			struct code_span span = table->blocks.items[block].block->items[index];

			if (span.code->round == table->round)
				continue;
			remember(table, span, since_ns);
			erase(table, (struct place){ block, index });
			table->round_has_freed = true;
		}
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

		if (past->span.start <= addr && addr < past->span.end && past->until_ns > time_ns &&
		    (!best || past->until_ns < best->until_ns))
			best = past;
	}
	return best ? best->span.code : NULL;
}

bool code_table_find(const struct code_table *table, uint64_t addr, uint64_t time_ns,
		     struct code_match *match)
{
	const struct code_span *span = span_at(table, seek(table, addr));
	const struct code *code = span && span->start <= addr ? span->code : NULL;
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
	*match = (struct code_match){ .name = code_name(code), .start = code->start };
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
	vec_for_each(shelf, &table->blocks) {
		for (const struct code_span *span = shelf->block->items;
		     span <= vec_last(shelf->block); span++) {
			if (span->start >= from && span->start == span->code->start &&
			    !strcmp(code_name(span->code), name)) {
				*start = span->start;
				return true;
			}
		}
	}
	return false;
}

void code_table_free(struct code_table *table)
{
	vec_for_each(shelf, &table->blocks) {
		for (size_t i = 0; i < shelf->block->len; i++) {
			__builtin_prefetch(shelf->block->items[i].code);
			__builtin_prefetch((char *)shelf->block->items[i].code + CACHE_LINE_BYTES);
		}
		for (size_t i = 0; i < shelf->block->len; i++)
			code_unref(table, shelf->block->items[i].code);
		free(shelf->block);
	}
	vec_for_each(past, &table->past)
		code_unref(table, past->span.code);
	vec_free(&table->blocks);
	vec_free(&table->past);
	*table = (struct code_table){ 0 };
}
