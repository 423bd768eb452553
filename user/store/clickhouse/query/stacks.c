#include "store/clickhouse/query/stacks.h"

#include "base/log.h"
#include "store/clickhouse/row_binary.h"
#include "store/clickhouse/schema.h"

/* A row of `frames`, in the profile's numbers. Zeroed, it stands for one that is missing. */
struct frame {
	struct profile_line line;
	struct profile_location location; /* without its lines */
	bool is_inlined, was_found;
	uint32_t plain_location; /* the location of this frame alone, once it is known */
};

struct fetch {
	const struct sql_server *server;
	struct profile *profile;
	struct buf stack_rows, frame_rows, text;
	VEC(struct cursor) frame_lists; /* by a stack's index: frame IDs; no data if missing */

	/* Frames are numbered in the order of their first use. */
	struct hashmap frame_numbers; /* by ID */
	id_vec frame_ids;
	u32_vec uses; /* the numbers of each stack's frames, stack after stack */
	VEC(struct cursor) frame_columns; /* by number: its row after the ID; no data if missing */
	VEC(struct frame) frames;

	VEC(struct profile_line) lines;
	u32_vec locations;
	bool incomplete;
};

static void fetch_free(struct fetch *fetch)
{
	buf_free(&fetch->stack_rows);
	buf_free(&fetch->frame_rows);
	buf_free(&fetch->text);
	vec_free(&fetch->frame_lists);
	hashmap_free(&fetch->frame_numbers);
	vec_free(&fetch->frame_ids);
	vec_free(&fetch->uses);
	vec_free(&fetch->frame_columns);
	vec_free(&fetch->frames);
	vec_free(&fetch->lines);
	vec_free(&fetch->locations);
}

/* An ID's index in `ids`, to which it is added if it is new. */
static int number_id(struct hashmap *numbers, id_vec *ids, uint64_t id, uint32_t *number)
{
	bool added;
	uint32_t *known = hashmap_put(numbers, &id, &added);

	if (!known)
		return -ENOMEM;
	if (added)
		*known = (uint32_t)ids->len;
	*number = *known;
	return added ? vec_push(ids, id) : 0;
}

/* A row may have a copy that is not merged yet. */
static int select_rows(const struct fetch *fetch, const char *columns, const char *table,
		       const id_vec *ids, struct buf *rows, struct error *err)
{
	auto_buf struct buf sql = { 0 };

	buf_printf(&sql,
		   "SELECT id, %s FROM `%s`.%s WHERE id IN ids LIMIT 1 BY id FORMAT RowBinary",
		   columns, fetch->server->database, table);
	if (sql.failed)
		return -ENOMEM;
	return ids->len ? sql_select_by_ids(fetch->server, sql.data, ids, rows, err) : 0;
}

static int find_frame_lists(struct fetch *fetch, const struct stack_set *set, struct error *err)
{
	struct cursor row = cursor_over(fetch->stack_rows.data, fetch->stack_rows.len);

	if (vec_resize(&fetch->frame_lists, set->ids.len))
		return -ENOMEM;
	while (cursor_left(&row)) {
		uint64_t id = cursor_u64(&row), count = cursor_uleb(&row);
		struct cursor frames = cursor_take(&row, MIN(count, UINT32_MAX) * sizeof(uint64_t));
		const uint32_t *index = hashmap_get(&set->numbers, &id);

		if (index)
			fetch->frame_lists.items[*index] = frames;
	}
	return row_status(&row, &fetch->text, err);
}

static int number_frames(struct fetch *fetch)
{
	vec_for_each(list, &fetch->frame_lists) {
		for (struct cursor frames = *list; cursor_left(&frames);) {
			uint32_t number;

			if (number_id(&fetch->frame_numbers, &fetch->frame_ids, cursor_u64(&frames),
				      &number) ||
			    vec_push(&fetch->uses, number))
				return -ENOMEM;
		}
	}
	return 0;
}

#define FRAME_COLUMNS                                                                              \
	"name, system_name, file, module, build_id, segments, line, file_offset, kind, cause"

static int read_frame(struct fetch *fetch, struct cursor *row, struct frame *frame)
{
	struct profile *profile = fetch->profile;
	struct profile_function function = { 0 };
	struct profile_mapping mapping = { 0 };
	uint32_t *const strings[] = { &function.name, &function.system_name, &function.file,
				      &mapping.path,  &mapping.build_id,     &mapping.segments };
	const char *kind, *cause;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (profile_add_string(profile, row_read_string(row, &fetch->text), strings[i]))
			return -ENOMEM;
	frame->line.line = cursor_u32(row);
	frame->location.offset = cursor_u64(row);
	kind = row_read_string(row, &fetch->text);
	frame->is_inlined = !strcmp(kind, SCHEMA_KIND_INLINED);
	frame->location.kind = schema_kind_by_name(kind);
	cause = row_read_string(row, &fetch->text);
	frame->location.cause = *cause ? cause_by_name(cause) : CAUSE_NONE;
	frame->was_found = true;
	if (function.name && !frame->location.cause) {
		function.start_line = (uint32_t)frame->location.offset;
		frame->location.offset = 0;
	}
	if (function.name &&
	    profile_add_function_at(profile, profile_string(profile, function.name),
				    profile_string(profile, function.system_name),
				    profile_string(profile, function.file), function.start_line,
				    &frame->line.function))
		return -ENOMEM;
	if (!mapping.path && !mapping.build_id)
		return 0;
	return profile_add_mapping(profile, &mapping, &frame->location.mapping);
}

static void skip_strings(struct cursor *row, size_t count)
{
	while (count--)
		cursor_skip(row, row_read_length(row));
}

static int read_frames(struct fetch *fetch, struct error *err)
{
	struct cursor row = cursor_over(fetch->frame_rows.data, fetch->frame_rows.len);

	if (vec_resize(&fetch->frame_columns, fetch->frame_ids.len) ||
	    vec_resize(&fetch->frames, fetch->frame_ids.len))
		return -ENOMEM;
	while (cursor_left(&row)) {
		uint64_t id = cursor_u64(&row);
		const uint32_t *number = hashmap_get(&fetch->frame_numbers, &id);

		if (number)
			fetch->frame_columns.items[*number] = row;
		skip_strings(&row, 6);
		cursor_skip(&row, sizeof(uint32_t) + sizeof(uint64_t));
		skip_strings(&row, 2);
	}
	for (size_t i = 0; !row.failed && i < fetch->frames.len; i++)
		if (fetch->frame_columns.items[i].data &&
		    read_frame(fetch, &fetch->frame_columns.items[i], &fetch->frames.items[i]))
			return -ENOMEM;
	return row_status(&row, &fetch->text, err);
}

/*
 * In a stack's row, inlined calls come before the function that holds them. They are gathered in
 * `lines`, and become one location together with that function.
 */
static int add_frame(struct fetch *fetch, struct frame *frame)
{
	struct profile_location location = frame->location;
	bool is_plain = !fetch->lines.len;
	uint32_t id = is_plain ? frame->plain_location : 0;

	fetch->incomplete |= !frame->was_found;
	if (!id && frame->line.function && vec_push(&fetch->lines, frame->line))
		return -ENOMEM;
	if (frame->is_inlined)
		return 0;
	if (!id && (profile_add_lines(fetch->profile, fetch->lines.items, fetch->lines.len,
				      &location.lines) ||
		    profile_add_location(fetch->profile, &location, &id)))
		return -ENOMEM;
	if (is_plain)
		frame->plain_location = id;
	fetch->lines.len = 0;
	return vec_push(&fetch->locations, id);
}

static int add_stacks(struct fetch *fetch, struct stack_set *set)
{
	const uint32_t *use = fetch->uses.items;
	struct frame missing = { 0 };

	if (vec_resize(&set->stacks, set->ids.len))
		return -ENOMEM;
	for (size_t i = 0; i < set->stacks.len; i++) {
		const struct cursor *list = &fetch->frame_lists.items[i];

		fetch->lines.len = fetch->locations.len = 0;
		if (!list->data && add_frame(fetch, &missing))
			return -ENOMEM;
		for (size_t left = list->size / sizeof(uint64_t); left; left--)
			if (add_frame(fetch, &fetch->frames.items[*use++]))
				return -ENOMEM;
		if (profile_add_stack(fetch->profile, fetch->locations.items, fetch->locations.len,
				      &set->stacks.items[i]))
			return -ENOMEM;
	}
	return 0;
}

int stack_set_fetch(struct stack_set *set, const struct sql_server *server, struct profile *profile,
		    struct error *err)
{
	struct fetch fetch with_cleanup(fetch_free) = { server, profile,
							.frame_numbers =
								HASHMAP_INIT(uint64_t, uint32_t) };
	int ret = select_rows(&fetch, "frame_ids", "stacks", &set->ids, &fetch.stack_rows, err);

	ret = ret ?: find_frame_lists(&fetch, set, err) ?: number_frames(&fetch);
	if (!ret)
		ret = select_rows(&fetch, FRAME_COLUMNS, "frames", &fetch.frame_ids,
				  &fetch.frame_rows, err);
	ret = ret ?: read_frames(&fetch, err) ?: add_stacks(&fetch, set);
	if (!ret && fetch.incomplete)
		log_warn("%s lacks some of the stacks that its samples refer to, so those are "
			 "[unknown]",
			 server->host);
	return ret;
}

int stack_set_want(struct stack_set *set, uint64_t id)
{
	uint32_t index;

	return number_id(&set->numbers, &set->ids, id, &index);
}

uint32_t stack_set_get(const struct stack_set *set, uint64_t id)
{
	return set->stacks.items[*(const uint32_t *)hashmap_get(&set->numbers, &id)];
}

void stack_set_free(struct stack_set *set)
{
	hashmap_free(&set->numbers);
	vec_free(&set->ids);
	vec_free(&set->stacks);
}
