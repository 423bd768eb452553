/*
 * JSON, through yajl. Both directions stream, so a large document never stands in memory as a tree.
 *
 * To write: json_writer_open(), then one call for each value, in order. Within an object each call
 * takes the value's key; elsewhere the key is NULL. Text is cleaned (text.h), and the output has no
 * "<", so it is safe inside an HTML script element. json_writer_finish() tells if memory ran out.
 *
 * To read: json_parse() calls back with each value as it comes.
 */
#pragma once

#include <setjmp.h>

#include "base/container/arena.h"
#include "base/container/buf.h"
#include "base/error.h"

#define JSON_MAX_DEPTH 100 /* of arrays and objects within each other, when reading */

/* yajl does not check its allocations, so they come from an arena, and a failure jumps out. */
struct json_memory {
	struct arena arena;
	jmp_buf on_failure;
};

/* Its members are private. It must not move while it is open. */
struct json_writer {
	struct yajl_gen_t *generator;
	FILE *out;
	struct buf clean;
	struct json_memory memory;
};

enum json_layout {
	JSON_COMPACT,
	JSON_INDENTED
};

/* 0 or -ENOMEM. Call json_writer_free() either way. The caller checks `out` for errors. */
int json_writer_open(struct json_writer *json, FILE *out, enum json_layout layout);
int json_writer_finish(const struct json_writer *json);
void json_writer_free(struct json_writer *json);

void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);

void json_text(struct json_writer *json, const char *key, const char *text); /* NULL is "" */
void json_count(struct json_writer *json, const char *key, uint64_t count);
void json_flag(struct json_writer *json, const char *key, bool flag);

/* With up to `digits` significant digits; null unless it is finite. */
void json_real(struct json_writer *json, const char *key, double value, int digits);

/* A number that is already spelled out, such as "31.23". */
void json_number(struct json_writer *json, const char *key, const char *spelling);

enum json_kind {
	JSON_NULL,
	JSON_FLAG,   /* the text is "true" or "false" */
	JSON_NUMBER, /* the text is its spelling, so that it can be read exactly */
	JSON_TEXT,
	JSON_OBJECT, /* its members follow, and then JSON_END */
	JSON_ARRAY,
	JSON_END
};

/* Its strings hold during the callback. They end in a NUL, and need not be UTF-8. */
struct json_value {
	enum json_kind kind;
	unsigned int depth; /* 0 for the document itself; an end has the depth of its start */
	const char *key;    /* "" unless it is an object's member */
	const char *text;
};

/* 0 goes on; anything else ends the parse, and becomes its result. */
typedef int json_visit_fn(void *ctx, const struct json_value *value);

/* 0, -ENOMEM, -EBADMSG if it is not JSON, -E2BIG past JSON_MAX_DEPTH, or the callback's result. */
int json_parse(const void *data, size_t size, json_visit_fn *visit, void *ctx, struct error *err);
