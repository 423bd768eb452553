#include "base/text/json.h"

#include <math.h>
#include <yajl/yajl_gen.h>
#include <yajl/yajl_parse.h>

#include "base/text/text.h"

/* Each block starts with its size. yajl grows a buffer by doubling, so at most half is wasted. */
static void *reallocate(void *ctx, void *old, size_t size)
{
	struct json_memory *memory = ctx;
	size_t *block =
		size < SIZE_MAX / 2 ? arena_alloc(&memory->arena, sizeof(*block) + size) : NULL;

	if (!block)
		longjmp(memory->on_failure, 1);
	*block = size;
	if (old)
		memcpy(block + 1, old, MIN(size, ((size_t *)old)[-1]));
	return block + 1;
}

static void *allocate(void *ctx, size_t size)
{
	return reallocate(ctx, NULL, size);
}

static void leave_to_arena(void *ctx UNUSED, void *block UNUSED)
{
}

/* A "<" can stand only within a string, where its escape means the same. */
static void print(void *out, const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		if (text[i] == '<')
			fputs("\\u003c", out);
		else
			putc_unlocked(text[i], (FILE *)out);
	}
}

/* With a callback to print, a generator allocates only when it is made. */
int json_writer_open(struct json_writer *json, FILE *out, enum json_layout layout)
{
	const yajl_alloc_funcs functions = { allocate, reallocate, leave_to_arena, &json->memory };

	*json = (struct json_writer){ .out = out };
	if (setjmp(json->memory.on_failure))
		return -ENOMEM;
	json->generator = yajl_gen_alloc(&functions);
	yajl_gen_config(json->generator, yajl_gen_print_callback, print, out);
	yajl_gen_config(json->generator, yajl_gen_beautify, layout == JSON_INDENTED);
	yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
	return 0;
}

int json_writer_finish(const struct json_writer *json)
{
	return buf_status(&json->clean);
}

void json_writer_free(struct json_writer *json)
{
	buf_free(&json->clean);
	arena_free(&json->memory.arena);
}

/* Writes the key, if there is one, and gives the generator for its value. */
static yajl_gen keyed(struct json_writer *json, const char *key)
{
	if (key)
		yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
	return json->generator;
}

void json_open_object(struct json_writer *json, const char *key)
{
	yajl_gen_map_open(keyed(json, key));
}

void json_close_object(struct json_writer *json)
{
	yajl_gen_map_close(json->generator);
}

void json_open_array(struct json_writer *json, const char *key)
{
	yajl_gen_array_open(keyed(json, key));
}

void json_close_array(struct json_writer *json)
{
	yajl_gen_array_close(json->generator);
}

void json_text(struct json_writer *json, const char *key, const char *text)
{
	buf_truncate(&json->clean, 0);
	text_add_clean(&json->clean, text ?: "", text ? strlen(text) : 0);
	yajl_gen_string(keyed(json, key), (const unsigned char *)buf_str(&json->clean),
			json->clean.len);
}

/* A large profile has millions of numbers, for which yajl_gen_integer()'s printf is too slow. */
void json_count(struct json_writer *json, const char *key, uint64_t count)
{
	char digits[20], *first = digits + sizeof(digits);

	do {
		*--first = (char)('0' + count % 10);
	} while (count /= 10);
	yajl_gen_number(keyed(json, key), first, (size_t)(digits + sizeof(digits) - first));
}

void json_flag(struct json_writer *json, const char *key, bool flag)
{
	yajl_gen_bool(keyed(json, key), flag);
}

void json_real(struct json_writer *json, const char *key, double value, int digits)
{
	char spelling[40];

	snprintf(spelling, sizeof(spelling), "%.*g", digits, value);
	if (isfinite(value))
		json_number(json, key, spelling);
	else
		yajl_gen_null(keyed(json, key));
}

void json_number(struct json_writer *json, const char *key, const char *spelling)
{
	yajl_gen_number(keyed(json, key), spelling, strlen(spelling));
}

struct json_parser {
	json_visit_fn *visit;
	void *ctx;
	struct error *err;
	unsigned int depth;
	struct buf key, text;
	int result; /* that ended the parse */
	struct json_memory memory;
};

static void json_parser_free(struct json_parser *parser)
{
	buf_free(&parser->key);
	buf_free(&parser->text);
	arena_free(&parser->memory.arena);
}

/* Like all of yajl's callbacks, it returns whether to go on. */
static int found(struct json_parser *parser, enum json_kind kind, const void *text, size_t len)
{
	buf_truncate(&parser->text, 0);
	buf_add(&parser->text, text, len);
	parser->depth -= kind == JSON_END;
	parser->result = buf_status(&parser->key) ?: buf_status(&parser->text);
	if (!parser->result)
		parser->result =
			parser->visit(parser->ctx, &(struct json_value){ kind, parser->depth,
									 buf_str(&parser->key),
									 buf_str(&parser->text) });
	buf_truncate(&parser->key, 0);
	parser->depth += kind == JSON_OBJECT || kind == JSON_ARRAY;
	if (!parser->result && parser->depth > JSON_MAX_DEPTH)
		parser->result =
			error_set(parser->err, -E2BIG, "its JSON is nested over %d deep, the limit",
				  JSON_MAX_DEPTH);
	return !parser->result;
}

static int found_null(void *parser)
{
	return found(parser, JSON_NULL, "", 0);
}

static int found_flag(void *parser, int flag)
{
	const char *text = flag ? "true" : "false";

	return found(parser, JSON_FLAG, text, strlen(text));
}

static int found_number(void *parser, const char *text, size_t len)
{
	return found(parser, JSON_NUMBER, text, len);
}

static int found_text(void *parser, const unsigned char *text, size_t len)
{
	return found(parser, JSON_TEXT, text, len);
}

static int found_key(void *parser, const unsigned char *text, size_t len)
{
	buf_add(&((struct json_parser *)parser)->key, text, len);
	return true;
}

static int found_object(void *parser)
{
	return found(parser, JSON_OBJECT, "", 0);
}

static int found_array(void *parser)
{
	return found(parser, JSON_ARRAY, "", 0);
}

static int found_end(void *parser)
{
	return found(parser, JSON_END, "", 0);
}

static int run_parser(struct json_parser *parser, const void *data, size_t size)
{
	static const yajl_callbacks callbacks = {
		.yajl_null = found_null,
		.yajl_boolean = found_flag,
		.yajl_number = found_number,
		.yajl_string = found_text,
		.yajl_start_map = found_object,
		.yajl_map_key = found_key,
		.yajl_end_map = found_end,
		.yajl_start_array = found_array,
		.yajl_end_array = found_end,
	};
	yajl_alloc_funcs functions = { allocate, reallocate, leave_to_arena, &parser->memory };
	yajl_handle handle;

	if (setjmp(parser->memory.on_failure))
		return -ENOMEM;
	handle = yajl_alloc(&callbacks, &functions, parser);
	yajl_config(handle, yajl_dont_validate_strings, 1);
	if (yajl_parse(handle, data, size) != yajl_status_ok)
		return parser->result
			       ?: error_set(parser->err, -EBADMSG,
					    "its JSON is damaged near byte %zu",
					    yajl_get_bytes_consumed(handle));
	if (yajl_complete_parse(handle) != yajl_status_ok)
		return parser->result ?: error_set(parser->err, -EBADMSG, "its JSON is cut off");
	return 0;
}

int json_parse(const void *data, size_t size, json_visit_fn *visit, void *ctx, struct error *err)
{
	struct json_parser parser with_cleanup(json_parser_free) = { visit, ctx, .err = err };

	return run_parser(&parser, data, size);
}
