#include "store/clickhouse/stacks.h"

#include "base/log.h"
#include "base/text/parse.h"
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
	struct hashmap frames; /* by ID */
	struct buf stack_rows, frame_rows, text;
	VEC(struct profile_line) lines;
	u32_vec locations;
	bool incomplete;
};

static void fetch_free(struct fetch *fetch)
{
	hashmap_free(&fetch->frames);
	buf_free(&fetch->stack_rows);
	buf_free(&fetch->frame_rows);
	buf_free(&fetch->text);
	vec_free(&fetch->lines);
	vec_free(&fetch->locations);
}

/* The rows of `table` whose ID is a key of `wanted`. One that is not merged yet may come twice. */
static int select_rows(const struct fetch *fetch, const char *columns, const char *table,
		       const struct hashmap *wanted, struct buf *rows, struct error *err)
{
	auto_buf struct buf sql = { 0 };
	id_vec ids auto_vec = { 0 };

	if (vec_reserve(&ids, wanted->len))
		return -ENOMEM;
	hashmap_for_each(char, value, wanted)
		memcpy(&ids.items[ids.len++], hashmap_key(wanted, value), sizeof(uint64_t));
	buf_printf(&sql,
		   "SELECT id, %s FROM `%s`.%s WHERE id IN ids LIMIT 1 BY id FORMAT RowBinary",
		   columns, fetch->server->database, table);
	if (sql.failed)
		return -ENOMEM;
	return ids.len ? sql_select_by_ids(fetch->server, sql.data, &ids, rows, err) : 0;
}

/* Reads a row of `stacks`: sets its ID, and returns a cursor over its frames' IDs. */
static struct cursor read_stack(struct cursor *row, uint64_t *id)
{
	uint64_t count;

	*id = cursor_u64(row);
	count = cursor_uleb(row);
	return cursor_take(row, MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

static int want_frames(struct fetch *fetch, struct error *err)
{
	struct cursor row = cursor_over(fetch->stack_rows.data, fetch->stack_rows.len);

	while (cursor_left(&row)) {
		uint64_t id;

		for (struct cursor frames = read_stack(&row, &id); cursor_left(&frames);) {
			id = cursor_u64(&frames);
			if (!hashmap_put(&fetch->frames, &id, NULL))
				return -ENOMEM;
		}
	}
	return row_status(&row, &fetch->text, err);
}

#define FRAME_COLUMNS                                                                              \
	"name, system_name, file, module, build_id, segments, line, file_offset, kind, cause"

static int read_frame(struct fetch *fetch, struct cursor *row, struct frame *frame)
{
	struct profile *profile = fetch->profile;
	struct profile_function function;
	struct profile_mapping mapping = { 0 };
	uint32_t *const strings[] = { &function.name, &function.system_name, &function.file,
				      &mapping.path,  &mapping.build_id,     &mapping.segments };
	const char *kind;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		if (profile_add_string(profile, row_read_string(row, &fetch->text), strings[i]))
			return -ENOMEM;
	frame->line.line = cursor_u32(row);
	frame->location.offset = cursor_u64(row);
	kind = row_read_string(row, &fetch->text);
	frame->is_inlined = !strcmp(kind, SCHEMA_KIND_INLINED);
	frame->location.kind = schema_kind_by_name(kind);
	frame->location.cause = cause_by_name(row_read_string(row, &fetch->text));
	frame->was_found = true;
	if (function.name &&
	    profile_add_function(profile, profile_string(profile, function.name),
				 profile_string(profile, function.system_name),
				 profile_string(profile, function.file), &frame->line.function))
		return -ENOMEM;
	if (!mapping.path && !mapping.build_id)
		return 0;
	return profile_add_mapping(profile, &mapping, &frame->location.mapping);
}

static int read_frames(struct fetch *fetch, struct error *err)
{
	struct cursor row = cursor_over(fetch->frame_rows.data, fetch->frame_rows.len);

	while (cursor_left(&row)) {
		uint64_t id = cursor_u64(&row);
		struct frame *frame = hashmap_put(&fetch->frames, &id, NULL);

		if (!frame || read_frame(fetch, &row, frame))
			return -ENOMEM;
	}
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

static int add_stack(struct fetch *fetch, struct cursor frames, uint32_t *stack)
{
	fetch->lines.len = fetch->locations.len = 0;
	while (cursor_left(&frames)) {
		uint64_t id = cursor_u64(&frames);

		if (add_frame(fetch, hashmap_get(&fetch->frames, &id)))
			return -ENOMEM;
	}
	return profile_add_stack(fetch->profile, fetch->locations.items, fetch->locations.len,
				 stack);
}

static int add_stacks(struct fetch *fetch, struct stack_set *set)
{
	struct cursor row = cursor_over(fetch->stack_rows.data, fetch->stack_rows.len);
	uint32_t unknown_location, unknown_stack;

	if (profile_add_location(fetch->profile, &(struct profile_location){ 0 },
				 &unknown_location) ||
	    profile_add_stack(fetch->profile, &unknown_location, 1, &unknown_stack))
		return -ENOMEM;
	hashmap_for_each(uint32_t, stack, &set->stacks)
		*stack = unknown_stack;
	for (size_t found = 0;; found++) {
		uint64_t id;
		struct cursor frames = read_stack(&row, &id);
		uint32_t *stack = hashmap_get(&set->stacks, &id);

		if (row.failed) {
			fetch->incomplete |= found < set->stacks.len;
			return 0;
		}
		if (stack && add_stack(fetch, frames, stack))
			return -ENOMEM;
	}
}

int stack_set_fetch(struct stack_set *set, const struct sql_server *server, struct profile *profile,
		    struct error *err)
{
	struct fetch fetch with_cleanup(fetch_free) = {
		.server = server, .profile = profile, .frames = HASHMAP_INIT(uint64_t, struct frame)
	};
	int ret = select_rows(&fetch, "frame_ids", "stacks", &set->stacks, &fetch.stack_rows, err);

	ret = ret ?: want_frames(&fetch, err);
	if (!ret)
		ret = select_rows(&fetch, FRAME_COLUMNS, "frames", &fetch.frames, &fetch.frame_rows,
				  err);
	ret = ret ?: read_frames(&fetch, err) ?: add_stacks(&fetch, set);
	if (!ret && fetch.incomplete)
		log_warn("%s lacks some of the stacks that its samples refer to, so those are "
			 "[unknown]",
			 server->host);
	return ret;
}

int stack_set_want(struct stack_set *set, uint64_t id)
{
	return hashmap_put(&set->stacks, &id, NULL) ? 0 : -ENOMEM;
}

uint32_t stack_set_get(const struct stack_set *set, uint64_t id)
{
	return *(const uint32_t *)hashmap_get(&set->stacks, &id);
}

void stack_set_free(struct stack_set *set)
{
	hashmap_free(&set->stacks);
}
