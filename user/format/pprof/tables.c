/* Reads a pprof file's tables. They come in any order, so each takes a pass of its own. */
#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/text.h"
#include "format/pprof/events.h"
#include "format/pprof/wire.h"

/* What one of the file's IDs stands for. */
struct entry {
	uint32_t id;	     /* the profile's */
	uint32_t frames;     /* of a location: one, and its inlined calls */
	uint64_t text_bytes; /* of a function */
};

/* Nearly all files number their entries from 1 in order, and those need no hashing. */
struct entries {
	VEC(struct entry) in_order;
	struct hashmap others;
};

struct mapping_entry {
	uint32_t id;
	uint64_t start, limit, file_off;
	uint64_t text_bytes;
};

struct reader {
	struct pprof_decoder *d;
	struct hashmap mappings; /* by the file's IDs, as are the next two */
	struct entries functions, locations;
	uint64_t frames; /* in all stacks */
	u32_vec samples; /* see pprof_read_events(); only with a timeline */

	struct buf text;
	u32_vec stack;
	VEC(struct profile_line) lines;
	VEC(struct profile_label) labels;
};

static void entries_free(struct entries *entries)
{
	vec_free(&entries->in_order);
	hashmap_free(&entries->others);
}

static void reader_free(struct reader *r)
{
	hashmap_free(&r->mappings);
	entries_free(&r->functions);
	entries_free(&r->locations);
	vec_free(&r->samples);
	buf_free(&r->text);
	vec_free(&r->stack);
	vec_free(&r->lines);
	vec_free(&r->labels);
}

/* A small file can refer to one long name a million times, and each costs time. */
static int check_text(struct reader *r)
{
	if (r->d->text_bytes <= READ_MAX_TEXT_BYTES)
		return 0;
	return error_set(r->d->err, -E2BIG,
			 "its names come to more than %" PRIu64 " GiB, the limit",
			 READ_MAX_TEXT_BYTES / GIB);
}

static int refuse_id(struct reader *r)
{
	return pprof_damaged(r->d, "an ID is 0 or is used twice (to merge files, name each)");
}

static int define(struct reader *r, struct hashmap *table, uint64_t id, const void *value)
{
	bool added;
	void *slot = hashmap_put(table, &id, &added);

	if (!slot)
		return -ENOMEM;
	if (!id || !added)
		return refuse_id(r);
	memcpy(slot, value, table->value_size);
	return 0;
}

static const struct entry *find_entry(const struct entries *entries, uint64_t id)
{
	return id && id <= entries->in_order.len ? &entries->in_order.items[id - 1]
						 : hashmap_get(&entries->others, &id);
}

static int define_entry(struct reader *r, struct entries *entries, uint64_t id, struct entry entry)
{
	if (find_entry(entries, id))
		return refuse_id(r);
	return id == entries->in_order.len + 1 ? vec_push(&entries->in_order, entry)
					       : define(r, &entries->others, id, &entry);
}

static int read_mapping(struct reader *r, const void *message)
{
	const Pb__Mapping *from = message;
	const Pb__Recording *recording = r->d->head->kprof;
	struct mapping_entry entry = { .start = from->memory_start,
				       .limit = from->memory_limit,
				       .file_off = from->file_offset };
	uint64_t bytes_before = r->d->text_bytes;
	struct profile_mapping mapping = {
		.path = pprof_string(r->d, from->filename),
		.build_id = pprof_string(r->d, from->build_id),
		.object_id = recording ? from->object_id : 0,
		.segments = recording ? pprof_string(r->d, from->segments) : 0,
		.distribution = recording ? pprof_string(r->d, from->distribution) : 0,
		.debug_package = recording ? pprof_string(r->d, from->debug_package) : 0,
	};

	if (profile_add_mapping(r->d->profile, &mapping, &entry.id))
		return -ENOMEM;
	if (recording ? from->id == recording->main_mapping_id : !r->mappings.len)
		r->d->profile->meta.main_mapping = entry.id;
	entry.text_bytes = r->d->text_bytes - bytes_before;
	return define(r, &r->mappings, from->id, &entry);
}

static uint32_t line_number(int64_t line)
{
	return line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0;
}

static int read_function(struct reader *r, const void *message)
{
	const Pb__Function *from = message;
	uint64_t bytes_before = r->d->text_bytes;
	struct entry entry = { 0 };

	if (profile_add_function_at(r->d->profile, pprof_text(r->d, from->name),
				    pprof_text(r->d, from->system_name),
				    pprof_text(r->d, from->filename), line_number(from->start_line),
				    &entry.id))
		return -ENOMEM;
	entry.text_bytes = r->d->text_bytes - bytes_before;
	return define_entry(r, &r->functions, from->id, entry);
}

static int read_lines(struct reader *r, const Pb__Location *from)
{
	r->lines.len = 0;
	for (size_t i = 0; i < from->n_line; i++) {
		const Pb__Line *line = from->line[i];
		const struct entry *function = find_entry(&r->functions, line->function_id);
		uint32_t number = line_number(line->line);

		if (!line->function_id)
			continue;
		if (!function)
			return pprof_damaged(r->d, "a location's function is missing");
		r->d->text_bytes += function->text_bytes;
		if (vec_push(&r->lines, (struct profile_line){ function->id, number }))
			return -ENOMEM;
	}
	return 0;
}

/* Another tool's frame gets its kind from its file's name, and without a name shows that file. */
static int describe_foreign(struct reader *r, struct profile_location *location)
{
	struct profile *profile = r->d->profile;
	uint32_t path_id =
		location->mapping ? profile->mappings.items[location->mapping - 1].path : 0;
	const char *path = profile_string(profile, path_id);
	struct profile_line line = { 0 };

	if (starts_with(path, "[kernel") || ends_with(path, ".ko"))
		location->kind = FRAME_KERNEL;
	if (r->lines.len)
		return 0;
	location->cause = *path ? CAUSE_NO_SYMBOL : CAUSE_NO_MAPPING;
	if (!*path)
		return 0;
	buf_truncate(&r->text, 0);
	buf_printf(&r->text, *path == '[' ? "%s" : "[%s]", path_base(path));
	if (r->text.failed ||
	    profile_add_function(profile, r->text.data, NULL, NULL, &line.function))
		return -ENOMEM;
	return vec_push(&r->lines, line);
}

static int read_location(struct reader *r, const void *message)
{
	const Pb__Location *from = message;
	const struct mapping_entry *mapping = hashmap_get(&r->mappings, &from->mapping_id);
	struct profile_location location = { .offset = from->address };
	struct entry entry = { .frames = (uint32_t)MAX(from->n_line, 1) };
	int ret = read_lines(r, from);

	if (ret)
		return ret;
	if (!mapping && from->mapping_id)
		return pprof_damaged(r->d, "a location's mapping is missing");
	if (mapping) {
		location.mapping = mapping->id;
		r->d->text_bytes += mapping->text_bytes * entry.frames;
	}
	if (mapping && from->address >= mapping->start && from->address < mapping->limit)
		location.offset = from->address - mapping->start + mapping->file_off;
	if (!r->d->head->kprof) {
		ret = describe_foreign(r, &location);
	} else {
		/* A kind or cause from a later version is taken for the nearest one. */
		location.kind = from->kind <= FRAME_MARK ? from->kind : FRAME_INTERP;
		if (from->cause)
			location.cause =
				cause_by_name(pprof_text(r->d, from->cause)) ?: CAUSE_NO_SYMBOL;
	}
	if (ret ||
	    profile_add_lines(r->d->profile, r->lines.items, r->lines.len, &location.lines) ||
	    profile_add_location(r->d->profile, &location, &entry.id))
		return -ENOMEM;
	return define_entry(r, &r->locations, from->id, entry);
}

static int read_stack(struct reader *r, const Pb__Sample *from, uint32_t *id)
{
	uint64_t frames = 0;

	if (vec_resize(&r->stack, from->n_location_id))
		return -ENOMEM;
	for (size_t i = 0; i < from->n_location_id; i++) {
		const struct entry *location = find_entry(&r->locations, from->location_id[i]);

		if (!location)
			return pprof_damaged(r->d, "a sample's location is missing");
		r->stack.items[i] = location->id;
		frames += location->frames;
	}
	r->frames += frames;
	if (frames > READ_MAX_DEPTH || r->frames > READ_MAX_FRAMES)
		return error_set(r->d->err, -E2BIG,
				 "it is past the limit of %d frames in a stack, or %d in all",
				 READ_MAX_DEPTH, READ_MAX_FRAMES);
	return profile_add_stack(r->d->profile, r->stack.items, r->stack.len, id);
}

static int read_labels(struct reader *r, const Pb__Sample *from, uint32_t *id)
{
	if (vec_resize(&r->labels, from->n_label))
		return -ENOMEM;
	for (size_t i = 0; i < from->n_label; i++) {
		struct profile_label *label = &r->labels.items[i];
		char number[24];

		label->key = pprof_string(r->d, from->label[i]->key);
		label->value = pprof_string(r->d, from->label[i]->str);
		if (label->value || r->d->head->kprof)
			continue;
		snprintf(number, sizeof(number), "%" PRId64, from->label[i]->num);
		if (profile_add_string(r->d->profile, number, &label->value))
			return -ENOMEM;
	}
	return check_text(r)
		       ?: profile_add_labels(r->d->profile, r->labels.items, r->labels.len, id);
}

static int add_sample(struct reader *r, const Pb__Sample *from, struct profile_sample sample)
{
	const struct pprof_columns *columns = &r->d->columns[sample.source];
	int64_t period = (int64_t)r->d->profile->meta.sources[sample.source].period;
	int ret;

	sample.weight = from->value[columns->weight];
	if (columns->count != NO_COLUMN)
		sample.count = from->value[columns->count];
	else if (sample.weight)
		sample.count = period > 1 ? MAX(sample.weight / period, 1) : 1;
	if (sample.weight < 0 || sample.count < 0)
		return error_set(
			r->d->err, -EBADMSG,
			"it has negative values, like the difference of two profiles; give "
			"kprof diff those two");
	/* Among several sources, such a sample is another's. */
	if (!sample.count && !sample.weight && r->d->head->kprof && r->d->head->kprof->n_sources)
		return 0;
	ret = profile_add_sample(r->d->profile, &sample);
	if (!ret && r->samples.len)
		*vec_last(&r->samples) = r->d->profile->latest_sample + 1;
	return ret;
}

static int read_sample(struct reader *r, const void *message)
{
	const Pb__Sample *from = message;
	struct profile_sample sample = { 0 };
	int ret;

	if (from->n_value != r->d->head->n_sample_type)
		return pprof_damaged(r->d, "a sample has the wrong number of values");
	ret = read_stack(r, from, &sample.stack) ?: read_labels(r, from, &sample.labels);
	if (!ret && r->d->profile->timeline.is_kept)
		ret = vec_push(&r->samples, 0);
	for (; !ret && sample.source < r->d->source_count; sample.source++)
		ret = add_sample(r, from, sample);
	return ret;
}

static int read_events(struct reader *r, const void *message)
{
	return r->d->profile->timeline.is_kept ? pprof_read_events(r->d, message, &r->samples) : 0;
}

/* Each refers only to those before it. */
static const struct table {
	uint64_t field;
	const ProtobufCMessageDescriptor *type;
	int (*read)(struct reader *r, const void *message);
} tables[] = {
	{ FIELD_MAPPINGS, &pb__mapping__descriptor, read_mapping },
	{ FIELD_FUNCTIONS, &pb__function__descriptor, read_function },
	{ FIELD_LOCATIONS, &pb__location__descriptor, read_location },
	{ FIELD_SAMPLES, &pb__sample__descriptor, read_sample },
	{ FIELD_EVENTS, &pb__events__descriptor, read_events },
};

static int read_table(struct reader *r, const struct table *table)
{
	struct cursor rest = r->d->message;
	struct wire_field field;
	int ret = 0;

	while (!ret && wire_next(&rest, &field) > 0) {
		ProtobufCMessage *message;

		if (field.number != table->field)
			continue;
		ret = pprof_unpack(r->d, table->type, field.content, &message)
			      ?: table->read(r, message);
		protobuf_c_message_free_unpacked(message, &r->d->allocator);
		ret = check_text(r) ?: ret;
	}
	return ret;
}

int pprof_read_tables(struct pprof_decoder *decoder)
{
	struct reader r with_cleanup(reader_free) = {
		.d = decoder,
		.mappings = HASHMAP_INIT(uint64_t, struct mapping_entry),
		.functions.others = HASHMAP_INIT(uint64_t, struct entry),
		.locations.others = HASHMAP_INIT(uint64_t, struct entry),
	};
	int ret = 0;

	for (size_t i = 0; !ret && i < ARRAY_SIZE(tables); i++)
		ret = read_table(&r, &tables[i]);
	return ret;
}
