/*
 * Runs SQL on one ClickHouse server, over its HTTP interface. Answers and inserted rows are
 * RowBinary (row_binary.h). Text from outside enters a statement only through sql_add_string(), or
 * as a plain name. kprof's SQL must be valid both in release 18.16 and in today's.
 */
#pragma once

#include <stdarg.h>

#include "store/backend/backend.h"

#define SQL_ANSWER_BYTES_MAX GIB

/* For sql_read_number(): the server's clock, in seconds since 1970. */
#define SQL_NOW "SELECT toUInt64(now()) FORMAT RowBinary"

struct sql_server {
	struct http_client *http;
	const char *host;
	const char *database;		 /* a plain name */
	unsigned int timeout_seconds;	 /* for each statement */
	const struct store_query *query; /* whose limits end the statements; or NULL */
	bool has_rollups;		 /* as schema_read() found; questions may then use them */
};

typedef VEC(uint64_t) id_vec;

/* The database of a URL: `kprof` unless it has a path. */
const char *sql_database_of(const struct endpoint *endpoint);

/* Whether it is letters, digits and the `extra` characters, and so safe between backquotes. */
bool sql_is_plain_name(const char *name, const char *extra);

/* Adds any text as a string literal, in which all but letters, digits and "_-./ " is escaped. */
void sql_add_string(struct buf *sql, const char *text);

void sql_add_formatted(struct buf *sql, const char *format, va_list args)
	__attribute__((format(printf, 2, 0)));

enum sql_side {
	SQL_RAW,
	SQL_ROLLED,
};

/*
 * Adds a template's text for the raw tables or for their rollups. `{a|b}` becomes a or b, and `$`
 * becomes `condition`. No literal or plain name holds those four characters.
 */
void sql_add_template(struct buf *sql, const char *template, enum sql_side side,
		      const char *condition);

/* Runs a statement. `rows` gets the answer, and may be NULL. */
int sql_run(const struct sql_server *server, struct buf *rows, struct error *err,
	    const char *format, ...) PRINTF_LIKE(4);

/* Runs a SELECT of one UInt64. An answer without a row gives 0. */
int sql_read_number(const struct sql_server *server, uint64_t *number, struct error *err,
		    const char *format, ...) PRINTF_LIKE(4);

int sql_has_table(const struct sql_server *server, const char *table, bool *exists,
		  struct error *err);

/* Runs a SELECT that reads `ids` as a table of that name. */
int sql_select_by_ids(const struct sql_server *server, const char *sql, const id_vec *ids,
		      struct buf *rows, struct error *err);

/* `rows` is RowBinary. On a cluster it returns once every shard has them. */
int sql_insert(const struct sql_server *server, const char *table, const char *columns,
	       const struct buf *rows, struct error *err);
