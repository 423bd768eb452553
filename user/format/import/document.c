#include "format/import/document.h"

struct path_walk {
	const struct document_rule *rules;
	void *ctx;
	struct error *err;
	struct buf path;
	size_t ends[JSON_MAX_DEPTH + 2]; /* of the path, at each depth */
};

static int visit(void *ctx, const struct json_value *value)
{
	struct path_walk *walk = ctx;
	const bool is_end = value->kind == JSON_END;
	const char *path;

	if (is_end) {
		buf_truncate(&walk->path, walk->ends[value->depth]);
	} else if (value->depth) {
		buf_truncate(&walk->path, walk->ends[value->depth - 1]);
		buf_putc(&walk->path, '.');
		/* A key with a dot must not pass for a path. */
		buf_puts(&walk->path, strchr(value->key, '.') ? "?" : value->key);
		walk->ends[value->depth] = walk->path.len;
	}
	if (walk->path.failed)
		return -ENOMEM;
	path = buf_str(&walk->path);
	for (const struct document_rule *rule = walk->rules; rule->path; rule++) {
		if (strcmp(rule->path, path) != 0)
			continue;
		if (rule->kind == value->kind)
			return rule->take(walk->ctx, value->text);
		if (is_end || value->kind == JSON_NULL ||
		    (rule->kind == JSON_END && value->kind >= JSON_OBJECT))
			return 0;
		return error_set(walk->err, -EBADMSG, "a value at %s is of the wrong type", path);
	}
	return 0;
}

int document_walk(const struct document *document, const struct document_rule *rules, void *ctx)
{
	struct path_walk walk = { rules, ctx, .err = document->call->input->err };
	const int ret = json_parse(document->text, document->size, visit, &walk, walk.err);

	buf_free(&walk.path);
	return ret;
}

int document_index(const char *text, uint32_t *index, struct error *err)
{
	struct decimal spelled;
	int64_t number;

	if (!decimal_parse(text, strlen(text), &spelled) || decimal_places(spelled) ||
	    !decimal_to_fixed(spelled, 0, &number) || number >= UINT32_MAX)
		return error_set(err, -EBADMSG, "%.32s is not an index", text);
	*index = (uint32_t)number;
	return 0;
}

int document_amount(const char *text, struct decimal *amount, struct error *err)
{
	if (decimal_parse(text, strlen(text), amount))
		return 0;
	return error_set(err, -EBADMSG, "the value %.32s is negative or too large", text);
}
