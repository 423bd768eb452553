#include "store/clickhouse/query/frame_choice.h"

#include <inttypes.h>

#include "base/text/parse.h"
#include "store/clickhouse/row_binary.h"

static void add_stored_names(struct buf *sql, const struct series_code *code)
{
	static const char *const texts[] = { "if(name = '', '" FRAME_NAME_UNKNOWN "', name)",
					     "splitByChar('/', module)[-1]" };

	if (code->function) {
		buf_printf(sql, " OR %s = ", texts[0]);
		sql_add_string(sql, code->function);
	}
	for (size_t i = 0; i < code->word_count * ARRAY_SIZE(texts); i++) {
		buf_printf(sql, " OR positionCaseInsensitive(%s, ", texts[i % ARRAY_SIZE(texts)]);
		sql_add_string(sql, code->words[i / ARRAY_SIZE(texts)]);
		buf_puts(sql, ") > 0");
	}
}

/* Makes each row a location, and lists them in the rows' order. */
static int read_unnamed(const struct buf *rows, struct profile *profile, u32_vec *locations,
			struct error *err)
{
	struct cursor row = cursor_over(rows->data, rows->len);
	auto_buf struct buf text = { 0 };

	while (cursor_left(&row)) {
		struct profile_mapping mapping = { 0 };
		struct profile_location location = { .kind = FRAME_USER };
		uint32_t id;

		if (profile_add_string(profile, row_read_string(&row, &text), &mapping.build_id) ||
		    profile_add_string(profile, row_read_string(&row, &text), &mapping.path) ||
		    profile_add_string(profile, row_read_string(&row, &text), &mapping.segments))
			return -ENOMEM;
		location.offset = cursor_u64(&row);
		location.cause = CAUSE_NO_SYMBOL;
		if (profile_add_mapping(profile, &mapping, &location.mapping) ||
		    profile_add_location(profile, &location, &id) || vec_push(locations, id))
			return -ENOMEM;
	}
	return row_status(&row, &text, err);
}

static bool has_matching_name(const struct profile *profile, uint32_t id,
			      const struct series_code *code)
{
	const struct profile_location *location = &profile->locations.items[id - 1];
	size_t count;
	const struct profile_line *lines = profile_lines(profile, location->lines, &count);

	for (size_t i = 0; !location->cause && i < count; i++) {
		uint32_t name = profile->functions.items[lines[i].function - 1].name;

		if (series_code_matches(code, profile_string(profile, name), ""))
			return true;
	}
	return false;
}

/* The locations are sorted by build and offset, so neighbours that match form a range. */
static int add_ranges(struct buf *sql, const struct profile *profile, const u32_vec *ids,
		      const struct series_code *code, struct error *err)
{
	const struct profile_location *locations = profile->locations.items;
	size_t ranges = 0;

	for (size_t i = 0; i < ids->len; i++) {
		const struct profile_location *first = &locations[ids->items[i] - 1];

		if (!has_matching_name(profile, ids->items[i], code))
			continue;
		while (i + 1 < ids->len &&
		       locations[ids->items[i + 1] - 1].mapping == first->mapping &&
		       has_matching_name(profile, ids->items[i + 1], code))
			i++;
		if (++ranges > FRAME_CHOICE_RANGES_MAX)
			return error_set(err, -EINVAL,
					 "that matches over %d places in stripped programs",
					 FRAME_CHOICE_RANGES_MAX);
		buf_printf(sql,
			   " OR (file_offset BETWEEN %" PRIu64 " AND %" PRIu64 " AND build_id = ",
			   first->offset, locations[ids->items[i] - 1].offset);
		sql_add_string(
			sql, profile_string(profile,
					    profile->mappings.items[first->mapping - 1].build_id));
		buf_putc(sql, ')');
	}
	return 0;
}

static int add_later_names(const struct sql_server *server, const struct store_query *query,
			   const struct series_code *code, struct buf *sql, struct error *err)
{
	struct profile *unnamed with_cleanup(profile_freep) = profile_new();
	u32_vec locations auto_vec = { 0 };
	auto_buf struct buf rows = { 0 };
	int ret;

	if (!unnamed)
		return -ENOMEM;
	ret = sql_run(
		server, &rows, err,
		"SELECT build_id, any(module), max(segments), file_offset FROM `%s`.frames "
		"WHERE build_id != '' AND kind = 'user' AND day >= toDate(%" PRIu64 ") "
		"GROUP BY build_id, file_offset ORDER BY build_id, file_offset FORMAT RowBinary",
		server->database, MIN(query->since_ns / NS_PER_DAY, (uint64_t)UINT16_MAX));
	ret = ret ?: read_unnamed(&rows, unnamed, &locations, err);
	if (ret || !locations.len)
		return ret;
	return code->add_names(code->names_ctx, unnamed, err)
		       ?: add_ranges(sql, unnamed, &locations, code, err);
}

int frame_choice_write(const struct sql_server *server, const struct store_query *query,
		       const struct series_code *code, struct buf *sql, struct error *err)
{
	int ret;

	buf_putc(sql, '0');
	add_stored_names(sql, code);
	ret = code->add_names ? add_later_names(server, query, code, sql, err) : 0;
	return ret ?: buf_status(sql);
}
