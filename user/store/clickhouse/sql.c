#include "store/clickhouse/sql.h"

#include <ctype.h>

#include "store/clickhouse/row_binary.h"

/* It spans several IDs, which are hashes, so no list of them holds it. */
#define BOUNDARY "kprof-end-of-the-list-of-ids"

/* Has the server finish before it answers. Else an error after the first row has the status 200. */
#define WHOLE_ANSWER "/?wait_end_of_query=1"

#define COMPRESSED_BYTES_MIN KIB /* less goes in one packet anyway */

const char *sql_database_of(const struct endpoint *endpoint)
{
	return *endpoint->path ? endpoint->path + 1 : "kprof";
}

static bool is_plain(char c, const char *extra)
{
	return isascii(c) && (isalnum(c) || (c && strchr(extra, c)));
}

bool sql_is_plain_name(const char *name, const char *extra)
{
	while (is_plain(*name, extra))
		name++;
	return !*name;
}

void sql_add_string(struct buf *sql, const char *text)
{
	buf_putc(sql, '\'');
	for (; *text; text++)
		buf_printf(sql, is_plain(*text, "_-./ ") ? "%c" : "\\x%02X", (unsigned char)*text);
	buf_putc(sql, '\'');
}

void sql_add_formatted(struct buf *sql, const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0) {
		sql->failed = true;
		return;
	}
	buf_puts(sql, text);
	free(text);
}

void sql_add_template(struct buf *sql, const char *template, enum sql_side side,
		      const char *condition)
{
	bool is_wanted = true;

	for (const char *at = template; *at; at++) {
		if (strchr("{|}", *at))
			is_wanted = *at == '}' || (*at == '{') == (side == SQL_RAW);
		else if (is_wanted && *at == '$')
			buf_puts(sql, condition);
		else if (is_wanted)
			buf_putc(sql, *at);
	}
}

/*
 * A statement is waited for even if the asker has left. The server would go on with it anyway, and
 * the next query must not run beside it.
 */
static int post(const struct sql_server *server, struct http_request *request, struct buf *rows,
		struct error *err)
{
	struct http_answer answer with_cleanup(http_answer_free) = { 0 };
	const struct store_query *query = server->query;
	const uint64_t deadline_ns = query && query->deadline_ns ? query->deadline_ns : UINT64_MAX;
	const uint64_t now_ns = monotonic_ns();
	int ret = query ? store_query_may_go_on(query) : 0;

	if (ret)
		return ret;
	request->timeout_seconds =
		(unsigned int)MIN(server->timeout_seconds, (deadline_ns - now_ns) / NS_PER_SEC + 1);
	request->host = server->host;
	request->max_answer_bytes = rows ? SQL_ANSWER_BYTES_MAX : 64 * KIB;
	ret = http_post(server->http, request, &answer, err);
	if (ret == -ECOMM && monotonic_ns() > deadline_ns)
		return -E2BIG;
	if (ret == -EFBIG)
		return error_prefix(err, ret, "the query covers too much time or too many labels");
	if (!ret && rows) {
		buf_free(rows);
		*rows = answer.body;
		answer.body = (struct buf){ 0 };
	}
	return ret;
}

static int run_formatted(const struct sql_server *server, struct buf *rows, struct error *err,
			 const char *format, va_list args)
{
	auto_buf struct buf sql = { 0 };
	struct http_request request = { .target = WHOLE_ANSWER,
					.content_type = "text/plain",
					.body = &sql };

	sql_add_formatted(&sql, format, args);
	return buf_status(&sql) ?: post(server, &request, rows, err);
}

int sql_run(const struct sql_server *server, struct buf *rows, struct error *err,
	    const char *format, ...)
{
	va_list args;
	int ret;

	va_start(args, format);
	ret = run_formatted(server, rows, err, format, args);
	va_end(args);
	return ret;
}

int sql_read_number(const struct sql_server *server, uint64_t *number, struct error *err,
		    const char *format, ...)
{
	auto_buf struct buf rows = { 0 };
	struct cursor row;
	va_list args;
	int ret;

	va_start(args, format);
	ret = run_formatted(server, &rows, err, format, args);
	va_end(args);
	row = cursor_over(rows.data, rows.len);
	*number = rows.len ? cursor_u64(&row) : 0;
	return ret ?: row_status(&row, &rows, err);
}

int sql_has_table(const struct sql_server *server, const char *table, bool *exists,
		  struct error *err)
{
	auto_buf struct buf rows = { 0 };
	int ret = sql_run(server, &rows, err,
			  "SELECT name FROM system.tables WHERE database = '%s' AND name = '%s' "
			  "FORMAT RowBinary",
			  server->database, table);

	*exists = rows.len > 0;
	return ret;
}

int sql_select_by_ids(const struct sql_server *server, const char *sql, const id_vec *ids,
		      struct buf *rows, struct error *err)
{
	auto_buf struct buf target = { 0 };
	auto_buf struct buf form = { 0 };
	struct http_request request = { .content_type = "multipart/form-data; boundary=" BOUNDARY,
					.body = &form };

	buf_puts(&target, WHOLE_ANSWER "&ids_format=RowBinary&ids_structure=id%20UInt64&query=");
	http_add_encoded(&target, sql);
	buf_puts(&form, "--" BOUNDARY "\r\n"
			"Content-Disposition: form-data; name=\"ids\"; filename=\"ids\"\r\n\r\n");
	buf_add(&form, ids->items, ids->len * sizeof(*ids->items));
	buf_puts(&form, "\r\n--" BOUNDARY "--\r\n");
	request.target = target.data;
	return buf_status(&target) ?: post(server, &request, rows, err);
}

int sql_insert(const struct sql_server *server, const char *table, const char *columns,
	       const struct buf *rows, struct error *err)
{
	auto_buf struct buf sql = { 0 };
	auto_buf struct buf target = { 0 };
	struct http_request request = { .content_type = "application/octet-stream",
					.body = rows,
					.compress = rows->len >= COMPRESSED_BYTES_MIN };

	buf_printf(&sql, "INSERT INTO `%s`.%s (%s) FORMAT RowBinary", server->database, table,
		   columns);
	buf_puts(&target, WHOLE_ANSWER "&insert_distributed_sync=1&query=");
	http_add_encoded(&target, buf_str(&sql));
	request.target = target.data;
	return sql.failed || target.failed ? -ENOMEM : post(server, &request, NULL, err);
}
