#include "store/clickhouse/insert/batch.h"

#include <xxhash.h>

#include "store/clickhouse/row_binary.h"

#define NS_PER_HOUR (3600 * NS_PER_SEC)

struct sample_row {
	uint32_t labels;
	uint64_t stack_id;
	int64_t count, weight;
};

/* One recording, while it is added. */
struct source {
	struct batch *batch;
	const struct profile *profile;
	uint64_t interval_id;
	const char *host;
	struct hashmap frames_of; /* by location: a run of `frame_ids` */
	id_vec frame_ids;
	VEC(struct sample_row) samples;
	struct buf content, stack;
};

struct run {
	uint32_t start, count;
};

/* IDs are stored, so this must be the same in every release and on every host. */
static uint64_t content_id(const struct buf *content, enum table_id table)
{
	return XXH3_64bits_withSeed(buf_str(content), content->len, table);
}

static void add_day(struct buf *row, const struct profile *profile)
{
	row_add_uint(row, profile->meta.start_ns / NS_PER_DAY, sizeof(uint16_t));
}

/* Adds a frame or a stack, unless it has been sent. */
static int add_once(struct source *source, enum table_id table, const struct buf *content,
		    uint64_t *id)
{
	struct buf *rows = &source->batch->rows[table];
	int is_new;

	if (content->failed)
		return -ENOMEM;
	*id = content_id(content, table);
	is_new = sent_ids_add(&source->batch->sent, *id);
	if (is_new <= 0)
		return is_new;
	add_day(rows, source->profile);
	row_add_uint(rows, *id, sizeof(*id));
	buf_add(rows, content->data, content->len);
	return 0;
}

/*
 * A named frame is stored without its build ID and offset, so that every build and every
 * instruction of a line share it. One without a name keeps them, to be named later. In place of the
 * offset, a named frame has the line where its function starts, if that is known.
 */
static int add_frame(struct source *source, const struct profile_location *location,
		     const struct profile_line *line, const char *kind)
{
	const struct profile *profile = source->profile;
	bool is_named = line->function && !location->cause;
	struct profile_function function = { 0 };
	struct profile_mapping mapping = { 0 };
	struct buf *content = &source->content;
	uint64_t id;

	if (line->function)
		function = profile->functions.items[line->function - 1];
	if (location->mapping)
		mapping = profile->mappings.items[location->mapping - 1];
	buf_truncate(content, 0);
	row_add_string(content, profile_string(profile, function.name));
	row_add_string(content, profile_string(profile, function.system_name));
	row_add_string(content, profile_string(profile, function.file));
	row_add_uint(content, line->line, sizeof(uint32_t));
	row_add_string(content, kind);
	row_add_string(content, profile_string(profile, mapping.path));
	row_add_string(content, is_named ? "" : profile_string(profile, mapping.build_id));
	row_add_string(content, is_named ? "" : profile_string(profile, mapping.segments));
	row_add_uint(content,
		     is_named		? function.start_line
		     : mapping.build_id ? location->offset
					: 0,
		     sizeof(uint64_t));
	row_add_string(content, location->cause ? cause_info(location->cause)->name : "");
	return add_once(source, TABLE_FRAMES, content, &id) ?: vec_push(&source->frame_ids, id);
}

static int add_location(struct source *source, uint32_t number, struct run *run)
{
	const struct profile_location *location = &source->profile->locations.items[number - 1];
	const char *kind = schema_kind_name(location->kind);
	size_t count;
	const struct profile_line *lines = profile_lines(source->profile, location->lines, &count);
	int ret = 0;

	run->start = (uint32_t)source->frame_ids.len;
	if (!count)
		ret = add_frame(source, location, &(struct profile_line){ 0 }, kind);
	for (size_t i = 0; !ret && i < count; i++)
		ret = add_frame(source, location, &lines[i],
				i + 1 < count ? SCHEMA_KIND_INLINED : kind);
	run->count = (uint32_t)source->frame_ids.len - run->start;
	return ret;
}

static int add_stack(struct source *source, uint32_t stack, uint64_t *id)
{
	size_t depth, frames = 0;
	const uint32_t *locations = profile_stack(source->profile, stack, &depth);

	for (size_t i = 0; i < depth; i++) {
		bool added;
		struct run *run = hashmap_put(&source->frames_of, &locations[i], &added);

		if (!run || (added && add_location(source, locations[i], run)))
			return -ENOMEM;
		frames += run->count;
	}
	buf_truncate(&source->stack, 0);
	row_add_length(&source->stack, frames);
	for (size_t i = 0; i < depth; i++) {
		const struct run *run = hashmap_get(&source->frames_of, &locations[i]);

		buf_add(&source->stack, source->frame_ids.items + run->start,
			run->count * sizeof(uint64_t));
	}
	return add_once(source, TABLE_STACKS, &source->stack, id);
}

static int compare_rows(const void *left, const void *right)
{
	const struct sample_row *a = left, *b = right;

	return COMPARE(a->labels, b->labels) ?: COMPARE(a->stack_id, b->stack_id);
}

/* Sorts by labels, and sums the samples whose stacks differed only in offsets. */
static void combine_samples(struct source *source)
{
	struct sample_row *rows = source->samples.items;
	size_t kept = 0;

	vec_sort(&source->samples, compare_rows);
	vec_for_each(row, &source->samples) {
		if (kept && !compare_rows(&rows[kept - 1], row)) {
			rows[kept - 1].count += row->count;
			rows[kept - 1].weight += row->weight;
		} else {
			rows[kept++] = *row;
		}
	}
	source->samples.len = kept;
}

/* The columns that `intervals` and `samples` start with. */
static void add_interval_key(const struct source *source, struct buf *row)
{
	const struct profile_meta *meta = &source->profile->meta;

	add_day(row, source->profile);
	row_add_uint(row, meta->start_ns / NS_PER_SEC, sizeof(uint32_t));
	row_add_uint(row, meta->start_ns, sizeof(uint64_t));
	row_add_uint(row, source->interval_id, sizeof(uint64_t));
	row_add_string(row, profile_string(source->profile, meta->sources[0].type));
}

static void add_labels(const struct profile *profile, uint32_t id, struct buf *row)
{
	size_t count, others = 0;
	const struct profile_label *labels = profile_labels(profile, id, &count);

	for (size_t i = 0; schema_label_columns[i]; i++)
		row_add_string(row, profile_label(profile, id, schema_label_columns[i]) ?: "");
	for (size_t i = 0; i < count; i++)
		others += !schema_label_has_column(profile_string(profile, labels[i].key));
	for (int values = 0; values <= 1; values++) {
		row_add_length(row, others);
		for (size_t i = 0; i < count; i++)
			if (!schema_label_has_column(profile_string(profile, labels[i].key)))
				row_add_string(row,
					       profile_string(profile, values ? labels[i].value
									      : labels[i].key));
	}
}

/* One row for `count` samples that have the same labels. */
static int add_samples_row(struct source *source, const struct sample_row *samples, size_t count)
{
	static const size_t arrays[] = { offsetof(struct sample_row, stack_id),
					 offsetof(struct sample_row, count),
					 offsetof(struct sample_row, weight) };
	struct buf *row = &source->batch->rows[TABLE_SAMPLES], *labels = &source->content;

	buf_truncate(labels, 0);
	add_labels(source->profile, samples->labels, labels);
	add_interval_key(source, row);
	row_add_uint(row, content_id(labels, TABLE_SAMPLES), sizeof(uint64_t));
	buf_add(row, buf_str(labels), labels->len);
	for (size_t array = 0; array < ARRAY_SIZE(arrays); array++) {
		row_add_length(row, count);
		for (size_t i = 0; i < count; i++)
			buf_add(row, (const char *)&samples[i] + arrays[array], sizeof(uint64_t));
	}
	return buf_status(labels);
}

static int add_samples(struct source *source)
{
	int ret = 0;

	vec_for_each(sample, &source->profile->samples) {
		struct sample_row row = { sample->labels, 0, sample->count, sample->weight };

		if (add_stack(source, sample->stack, &row.stack_id) ||
		    vec_push(&source->samples, row))
			return -ENOMEM;
	}
	combine_samples(source);
	for (size_t first = 0, end = 1; !ret && first < source->samples.len; end++) {
		const struct sample_row *rows = source->samples.items;

		if (end == source->samples.len || rows[end].labels != rows[first].labels) {
			ret = add_samples_row(source, rows + first, end - first);
			first = end;
		}
	}
	return ret;
}

static void add_causes(const struct health *health, struct buf *row)
{
	size_t count = 0;

	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		count += health->causes[cause] > 0;
	row_add_length(row, count);
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		if (health->causes[cause])
			row_add_string(row, cause_info(cause)->name);
	row_add_length(row, count);
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		if (health->causes[cause])
			row_add_uint(row, health->causes[cause], sizeof(uint64_t));
}

static void add_interval(const struct source *source)
{
	const struct profile *profile = source->profile;
	const struct health *health = &profile->health;
	const uint64_t cpu_ns = health->collector_cpu_ns + health->bpf_ns;
	const uint64_t numbers[] = { profile->meta.sources[0].period,
				     profile->meta.duration_ns,
				     health->samples,
				     health->lost,
				     health->complete_stacks,
				     cpu_ns,
				     health->peak_rss_bytes };
	struct buf *row = &source->batch->rows[TABLE_INTERVALS];

	add_interval_key(source, row);
	row_add_string(row, source->host);
	row_add_string(row, profile_string(profile, profile->meta.sources[0].unit));
	buf_add(row, numbers, sizeof(numbers));
	add_causes(health, row);
}

static void source_free(struct source *source)
{
	hashmap_free(&source->frames_of);
	vec_free(&source->frame_ids);
	vec_free(&source->samples);
	buf_free(&source->content);
	buf_free(&source->stack);
}

static int add_entry(struct batch *batch, uint64_t interval_id, uint64_t start_ns)
{
	struct batch_entry entry = { interval_id, .start_ns = start_ns };

	for (size_t i = 0; i < TABLE_COUNT; i++)
		entry.offsets[i] = batch->rows[i].len;
	return vec_push(&batch->entries, entry);
}

int batch_add(struct batch *batch, const struct store_entry *entry, const struct profile *profile)
{
	struct source source with_cleanup(source_free) = {
		.batch = batch,
		.profile = profile,
		.host = profile_string(profile, profile->meta.host),
		.frames_of = HASHMAP_INIT(uint32_t, struct run),
	};
	uint64_t hour = profile->meta.start_ns / NS_PER_HOUR;
	int ret;

	if (hour != batch->sent_hour)
		sent_ids_free(&batch->sent);
	batch->sent_hour = hour;

	row_add_string(&source.content, source.host);
	row_add_uint(&source.content, entry->start_ns, sizeof(uint64_t));
	row_add_uint(&source.content, entry->number, sizeof(uint64_t));
	source.interval_id = content_id(&source.content, TABLE_INTERVALS);
	if (add_entry(batch, source.interval_id, profile->meta.start_ns))
		return -ENOMEM;
	add_interval(&source);
	ret = buf_status(&source.content) ?: add_samples(&source);
	for (size_t i = 0; !ret && i < TABLE_COUNT; i++)
		ret = buf_status(&batch->rows[i]);
	return ret;
}

size_t batch_size_bytes(const struct batch *batch)
{
	size_t size = 0;

	for (size_t i = 0; i < TABLE_COUNT; i++)
		size += batch->rows[i].len;
	return size;
}

void batch_leave_out(struct batch *batch, enum table_id table, uint64_t interval_id)
{
	struct buf *rows = &batch->rows[table];
	size_t removed = 0;

	vec_for_each(entry, &batch->entries) {
		size_t start = entry->offsets[table] -= removed;
		size_t end = entry == vec_last(&batch->entries) ? rows->len
								: entry[1].offsets[table] - removed;

		if (entry->interval_id != interval_id || end == start)
			continue;
		memmove(rows->data + start, rows->data + end, rows->len - end);
		buf_truncate(rows, rows->len - (end - start));
		removed += end - start;
	}
}

void batch_drop_rows(struct batch *batch)
{
	vec_free(&batch->entries);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		buf_free(&batch->rows[i]);
}

void batch_free(struct batch *batch)
{
	batch_drop_rows(batch);
	sent_ids_free(&batch->sent);
}
