/*
 * A JSON document whose values are known by their paths. In a path each key follows a dot, and
 * each item of an array is a dot alone: ".nodes..id" is the id of any item of "nodes".
 */
#pragma once

#include "base/text/decimal.h"
#include "base/text/json.h"
#include "format/import/builder.h"

struct document {
	const struct reader_call *call;
	const char *text;
	size_t size;
};

/* Takes the values of one kind at one path. An array's or object's end has the path of its start.
 */
struct document_rule {
	const char *path;
	enum json_kind kind;
	int (*take)(void *ctx, const char *text);
};

/* `rules` end with a zeroed one. A value at a rule's path must be null or of its kind. */
int document_walk(const struct document *document, const struct document_rule *rules, void *ctx);

/* Both fail with an error for a negative number, and the first for a fraction too. */
int document_index(const char *text, uint32_t *index, struct error *err);
int document_amount(const char *text, struct decimal *amount, struct error *err);

int cpuprofile_read(const struct document *document, struct profile *profile);
int speedscope_read(const struct document *document, struct profile *profile);
