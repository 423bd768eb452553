#include "format/otlp/dictionary.h"

#include "base/text/text.h"
#include "format/otlp/conventions.h"
#include "format/protobuf.h"

/* Mappings have no runtime addresses. This is above any offset. */
#define MAPPING_LIMIT (UINT64_C(1) << 47)

static bool failed(struct otlp_dictionary *d, int ret)
{
	d->failed |= ret != 0;
	return d->failed;
}

static int32_t intern_scratch(struct otlp_dictionary *d, enum otlp_table table)
{
	uint32_t id = 0;

	if (!failed(d, buf_status(&d->scratch)))
		failed(d,
		       strtab_intern(&d->tables[table], buf_str(&d->scratch), d->scratch.len, &id));
	buf_truncate(&d->scratch, 0);
	return (int32_t)id;
}

static int32_t intern(struct otlp_dictionary *d, enum otlp_table table,
		      const ProtobufCMessage *message)
{
	protobuf_append(&d->scratch, message);
	return intern_scratch(d, table);
}

int32_t otlp_dictionary_string(struct otlp_dictionary *d, const char *text)
{
	text_add_clean(&d->scratch, text, strlen(text));
	return intern_scratch(d, OTLP_STRINGS);
}

static int32_t add_string(struct otlp_dictionary *d, uint32_t id)
{
	return otlp_dictionary_string(d, profile_string(d->profile, id));
}

int32_t otlp_dictionary_attribute(struct otlp_dictionary *d, const char *key, Otlp__Value *value)
{
	Otlp__Attribute attribute = OTLP__ATTRIBUTE__INIT;

	attribute.key = otlp_dictionary_string(d, key);
	attribute.value = value;
	return intern(d, OTLP_ATTRIBUTES, &attribute.base);
}

/* 0 for no text. */
static int32_t add_text_attribute(struct otlp_dictionary *d, const char *key, const char *text)
{
	Otlp__Value value = OTLP__VALUE__INIT;

	if (!text || !*text || !text_is_clean(text, strlen(text)))
		return 0;
	value.kind_case = OTLP__VALUE__KIND_TEXT;
	value.text = (char *)text;
	return otlp_dictionary_attribute(d, key, &value);
}

static int32_t add_mapping(struct otlp_dictionary *d, uint32_t id)
{
	const struct profile_mapping *from = &d->profile->mappings.items[id - 1];
	int32_t build_id = add_text_attribute(d, OTLP_BUILD_ID_KEY,
					      profile_string(d->profile, from->build_id));
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;

	mapping.memory_limit = MAPPING_LIMIT;
	mapping.file = add_string(d, from->path);
	mapping.attributes = &build_id;
	mapping.n_attributes = build_id != 0;
	return intern(d, OTLP_MAPPINGS, &mapping.base);
}

static void push_line(struct otlp_dictionary *d, const Otlp__Function *function, uint32_t number)
{
	Otlp__Line line = OTLP__LINE__INIT;

	line.function = intern(d, OTLP_FUNCTIONS, &function->base);
	line.line = number;
	failed(d, vec_push(&d->lines, line));
}

static void push_source_line(struct otlp_dictionary *d, const struct profile_line *line)
{
	const struct profile_function *from = &d->profile->functions.items[line->function - 1];
	Otlp__Function function = OTLP__FUNCTION__INIT;

	function.name = add_string(d, from->name);
	function.system_name = add_string(d, from->system_name);
	function.file = add_string(d, from->file);
	function.start_line = from->start_line;
	push_line(d, &function, line->line);
}

/* A location that has no line becomes a function called `nameless`. */
static int32_t add_location(struct otlp_dictionary *d, const struct profile_location *from,
			    const char *nameless)
{
	int32_t type =
		add_text_attribute(d, OTLP_FRAME_TYPE_KEY, otlp_frame_type(d->profile, from));
	Otlp__Location location = OTLP__LOCATION__INIT;
	Otlp__Function function = OTLP__FUNCTION__INIT;
	size_t count;
	const struct profile_line *lines = profile_lines(d->profile, from->lines, &count);

	d->lines.len = 0;
	for (size_t i = 0; i < count; i++)
		push_source_line(d, &lines[i]);
	if (!count) {
		function.name = otlp_dictionary_string(d, nameless);
		push_line(d, &function, 0);
	}
	if (failed(d, vec_resize(&d->line_pointers, d->lines.len)))
		return 0;
	for (size_t i = 0; i < d->lines.len; i++)
		d->line_pointers.items[i] = &d->lines.items[i];
	location.mapping = from->mapping ? add_mapping(d, from->mapping) : 0;
	location.address = from->offset;
	location.lines = d->line_pointers.items;
	location.n_lines = d->lines.len;
	location.attributes = &type;
	location.n_attributes = type != 0;
	return intern(d, OTLP_LOCATIONS, &location.base);
}

int32_t otlp_dictionary_stack(struct otlp_dictionary *d, uint32_t id)
{
	const struct profile *profile = d->profile;
	size_t depth, limit = d->max_depth ?: SIZE_MAX;
	const uint32_t *frames = profile_stack(profile, id, &depth);
	size_t kept = depth > limit ? limit - 1 : depth;
	Otlp__Stack stack = OTLP__STACK__INIT;

	if (failed(d, vec_resize(&d->locations, profile->locations.len + 1)
			      ?: vec_resize(&d->stack, MIN(depth, limit))))
		return 0;
	for (size_t i = 0; i < kept; i++) {
		int32_t *index = &d->locations.items[frames[i]];

		if (!*index)
			*index = add_location(d, &profile->locations.items[frames[i] - 1],
					      FRAME_NAME_UNKNOWN);
		d->stack.items[i] = *index;
	}
	if (kept < depth)
		d->stack.items[kept] = add_location(
			d, &(struct profile_location){ .kind = FRAME_MARK }, FRAME_NAME_TRUNCATED);
	stack.locations = d->stack.items;
	stack.n_locations = d->stack.len;
	return intern(d, OTLP_STACKS, &stack.base);
}

int otlp_dictionary_pack(const struct otlp_dictionary *d, struct buf *out)
{
	Otlp__Dictionary packed = OTLP__DICTIONARY__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	const struct {
		size_t *count;
		ProtobufCBinaryData **entries;
	} fields[OTLP_TABLES] = {
		[OTLP_MAPPINGS] = { &packed.n_mappings, &packed.mappings },
		[OTLP_LOCATIONS] = { &packed.n_locations, &packed.locations },
		[OTLP_FUNCTIONS] = { &packed.n_functions, &packed.functions },
		[OTLP_LINKS] = { &packed.n_links, &packed.links },
		[OTLP_STRINGS] = { &packed.n_strings, &packed.strings },
		[OTLP_ATTRIBUTES] = { &packed.n_attributes, &packed.attributes },
		[OTLP_STACKS] = { &packed.n_stacks, &packed.stacks },
	};
	auto_free ProtobufCBinaryData *entries = NULL;
	size_t total = 0;

	for (size_t i = 0; i < OTLP_TABLES; i++)
		total += strtab_count(&d->tables[i]);
	entries = calloc(total, sizeof(*entries));
	if (!entries || d->failed)
		return -ENOMEM;
	total = 0;
	for (size_t i = 0; i < OTLP_TABLES; i++) {
		const struct strtab *table = &d->tables[i];

		*fields[i].count = strtab_count(table);
		*fields[i].entries = entries + total;
		for (uint32_t id = 0; id < strtab_count(table); id++)
			entries[total++] =
				(ProtobufCBinaryData){ strtab_size(table, id),
						       (uint8_t *)strtab_str(table, id) };
	}
	request.dictionary = &packed;
	protobuf_append(out, &request.base);
	return buf_status(out);
}

void otlp_dictionary_free(struct otlp_dictionary *d)
{
	for (size_t i = 0; i < OTLP_TABLES; i++)
		strtab_free(&d->tables[i]);
	vec_free(&d->locations);
	vec_free(&d->stack);
	vec_free(&d->lines);
	vec_free(&d->line_pointers);
	buf_free(&d->scratch);
}
