#include "runtime/v8/code.h"

#include "runtime/v8/builtins.h"
#include "runtime/v8/maglev.h"

#define CACHE_BYTES (16 * MIB)
#define INDEX_RANGES_MAX 32768
#define SEARCH_BYTES_MAX MIB
#define SEARCH_CHUNK_BYTES (8 * KIB)
#define KIND_MASK 0xf
#define MAGLEV_AFTER_BASELINE 1
#define INLINED_CALLS_MAX 1024
#define WRAPPER_SHARED 8
#define PATTERN_UNITS_MAX 80
#define REGEXP_DATA_WORDS 9 /* the first, among which its code is */

struct code_key {
	uint64_t process_serial, start;
};

/* V8's InliningPosition. */
struct inlining {
	uint64_t position; /* of the call */
	int32_t literal;   /* the index of its function; -1 for the owner */
	uint32_t padding;
};

static void release(void *value)
{
	struct v8_code *code = value;

	buf_free(&code->instructions);
	vec_free(&code->rows);
	vec_free(&code->calls);
	buf_free(&code->text);
}

void v8_codes_init(struct v8_codes *codes)
{
	codes->by_start = (struct cache){ .max_bytes = CACHE_BYTES, .release = release };
	v8_functions_init(&codes->functions);
}

void v8_codes_free(struct v8_codes *codes)
{
	cache_free(&codes->by_start);
	v8_functions_free(&codes->functions);
}

/* The Code that these first words of a header belong to, or 0 if they are no header. */
static uint64_t code_of_header(const struct v8_heap *heap, uint64_t header_addr,
			       struct cursor words)
{
	const uint64_t map = cursor_u64(&words), second = cursor_u64(&words);

	if (!v8_is_object(map) || !v8_is_object(second))
		return 0;
	if (!heap->build->version->stream_code)
		return v8_is(heap, header_addr + 1, V8_TYPE_CODE) ? header_addr + 1 : 0;
	return v8_is(heap, header_addr + 1, V8_TYPE_STREAM) && v8_is(heap, second, V8_TYPE_CODE)
		       ? second
		       : 0;
}

/* Sets the start and the object of the nearest code at or before the address. */
static bool search_header(const struct v8_heap *heap, const struct v8_code_query *query,
			  struct v8_code *code)
{
	const struct v8_build *build = heap->build;
	const uint64_t header_bytes =
		(uint64_t)build->constants[build->version->stream_code ? V8_STREAM_HEADER_BYTES
								       : V8_CODE_HEADER_BYTES];
	const uint64_t floor = query->runtime_addr -
			       MIN(query->runtime_addr - query->mapping_start, SEARCH_BYTES_MAX);
	uint64_t chunk_addr = UINT64_MAX;
	auto_buf struct buf chunk = { 0 };

	for (code->start = ALIGN_DOWN(query->runtime_addr, V8_CODE_ALIGNMENT);
	     code->start >= floor + header_bytes; code->start -= V8_CODE_ALIGNMENT) {
		const uint64_t header_addr = code->start - header_bytes;

		if (header_addr < chunk_addr) {
			chunk_addr = header_addr - MIN(header_addr - floor, SEARCH_CHUNK_BYTES);
			if (!v8_copy_memory(heap, chunk_addr, (int64_t)(code->start - chunk_addr),
					    &chunk))
				return false;
		}
		code->object = code_of_header(
			heap, header_addr,
			cursor_at(cursor_over(chunk.data, chunk.len), header_addr - chunk_addr));
		if (code->object)
			return true;
	}
	return false;
}

static int32_t kind_number(const struct v8_heap *heap, uint64_t object)
{
	return (int32_t)(v8_field(heap, object, heap->build->version->code_flags) & KIND_MASK);
}

static enum v8_code_kind read_kind(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_build *build = heap->build;
	const int32_t kind = kind_number(heap, object);

	if (kind >= build->constants[V8_KIND_BASELINE])
		return kind == build->constants[V8_KIND_BASELINE] ? V8_CODE_BASELINE
								  : V8_CODE_OPTIMISED;
	if (kind == build->constants[V8_KIND_INTERPRETED])
		return V8_CODE_INTERPRETER;
	return kind == build->version->regexp_kind ? V8_CODE_REGEXP : V8_CODE_STUB;
}

static bool copy_table(const struct v8_heap *heap, const struct v8_code *code, struct buf *table)
{
	return v8_copy_byte_array(
		heap, v8_field(heap, code->object, heap->build->version->code_data + 8U), table);
}

/* Without its table it only lacks lines. */
static void load_baseline(const struct v8_heap *heap, struct v8_code *code)
{
	const uint64_t array = v8_bytecode_in(heap, code->data);
	const uint64_t header_bytes = (uint64_t)heap->build->constants[V8_BYTECODE_HEADER_BYTES];
	auto_buf struct buf table = { 0 };
	auto_buf struct buf bytecode = { 0 };

	if (!array || !copy_table(heap, code, &table) ||
	    !v8_copy_memory(heap, v8_field_addr(array, header_bytes),
			    v8_small_integer(v8_field(heap, array, V8_ARRAY_LENGTH)), &bytecode) ||
	    !v8_positions_decode_baseline(heap->build, cursor_over(table.data, table.len),
					  cursor_over(bytecode.data, bytecode.len), &code->rows))
		vec_free(&code->rows);
}

static uint64_t owner_of_optimised(const struct v8_heap *heap, uint64_t deopt_data)
{
	const struct v8_version *version = heap->build->version;
	const uint64_t shared = v8_element(heap, deopt_data, version->deopt_shared);

	return version->deopt_shared_is_wrapped ? v8_field(heap, shared, WRAPPER_SHARED) : shared;
}

static uint32_t add_text(struct buf *text, const char *string)
{
	const uint32_t offset = (uint32_t)text->len;

	buf_add(text, string, strlen(string) + 1);
	return offset;
}

/* A position is in the script, if there is one, and else in the function's bytecode. */
static uint32_t line_of(const struct v8_function *function, const struct v8_script *script,
			int32_t position)
{
	const struct v8_position *row;

	if (script)
		return v8_script_line(script, position);
	row = v8_positions_find(&function->lines, position);
	return row ? (uint32_t)row->value : 0;
}

/* Names one of the calls, and turns the positions within it into lines. */
static bool name_call(struct v8_functions *functions, const struct v8_heap *heap,
		      struct v8_code *code, int32_t inlining, uint64_t shared, bool is_in_script)
{
	const struct v8_function *function =
		v8_function_find(functions, heap, v8_function_key_of(heap, shared), 0);
	struct v8_call *call = &code->calls.items[inlining + 1];
	const struct v8_script *script = NULL;

	if (!function || !read_budget_spend(heap->budget, code->rows.len + code->calls.len))
		return false;
	/* Nothing else is inlined from outside JavaScript. */
	call->name = add_text(&code->text, function->name ?: V8_NAME_OF_WASM);
	call->file = add_text(&code->text, function->file ?: "");
	if (is_in_script && function->name &&
	    !(script = v8_function_script(functions, heap, shared)))
		return false;
	vec_for_each(row, &code->rows) {
		if (row->inlining == inlining)
			row->value = (int32_t)line_of(function, script, row->value);
	}
	for (size_t i = 1; i < code->calls.len; i++) {
		call = &code->calls.items[i];
		if (call->caller == inlining)
			call->caller_line = line_of(function, script, (int32_t)call->caller_line);
	}
	return !buf_status(&code->text);
}

/* A call is listed after the one that it is inlined in, so no chain of them is endless. */
static bool list_calls(const struct v8_heap *heap, struct v8_code *code)
{
	const uint64_t array =
		v8_element(heap, code->data, heap->build->version->deopt_shared + 1U);
	auto_buf struct buf table = { 0 };
	struct inlining inlining;

	if (!v8_copy_byte_array(heap, array, &table) ||
	    table.len > INLINED_CALLS_MAX * sizeof(inlining) || vec_resize(&code->calls, 1))
		return false;
	for (struct cursor rows = cursor_over(table.data, table.len); cursor_left(&rows);) {
		struct v8_position site;

		cursor_read(&rows, &inlining, sizeof(inlining));
		site = v8_position_of(inlining.position);
		if (site.inlining + 1 >= (int32_t)code->calls.len ||
		    vec_push(&code->calls, (struct v8_call){ .caller = site.inlining,
							     .caller_line = (uint32_t)site.value,
							     .literal = inlining.literal }))
			return false;
	}
	vec_for_each(row, &code->rows) {
		if (row->inlining + 1 >= (int32_t)code->calls.len)
			return false;
	}
	return true;
}

static bool load_optimised(struct v8_functions *functions, const struct v8_heap *heap,
			   struct v8_code *code)
{
	const struct v8_version *version = heap->build->version;
	const uint64_t literals = v8_element(heap, code->data, version->deopt_literals);
	auto_buf struct buf table = { 0 };
	bool has_positions;

	code->owner = v8_function_key_of(heap, owner_of_optimised(heap, code->data));
	if (!copy_table(heap, code, &table) ||
	    !v8_positions_decode(version, cursor_over(table.data, table.len), &code->rows))
		return false;
	has_positions = code->rows.len || !version->translation_operands ||
			kind_number(heap, code->object) !=
				heap->build->constants[V8_KIND_BASELINE] + MAGLEV_AFTER_BASELINE;
	if (has_positions ? !list_calls(heap, code) : !v8_maglev_read(heap, code))
		return false;
	code->calls.items[0].literal = -1;
	for (size_t i = 0; i < code->calls.len; i++) {
		const int32_t literal = code->calls.items[i].literal;
		const uint64_t shared = literal < 0 ? code->owner.shared
						    : v8_element(heap, literals, (uint64_t)literal);

		if (!name_call(functions, heap, code, (int32_t)i - 1, shared, has_positions))
			return false;
	}
	return true;
}

static bool load(struct v8_codes *codes, const struct v8_heap *heap,
		 const struct v8_code_query *query, struct v8_code *code)
{
	const struct v8_version *version = heap->build->version;
	const int32_t bytes = (int32_t)v8_field(heap, code->object, version->code_bytes);

	if (bytes < 0 || query->runtime_addr - code->start >= (uint64_t)bytes ||
	    !v8_copy_memory(heap, code->start, bytes, &code->instructions))
		return false;
	code->kind = read_kind(heap, code->object);
	if (code->kind == V8_CODE_BASELINE)
		load_baseline(heap, code);
	if (code->kind == V8_CODE_OPTIMISED && !load_optimised(&codes->functions, heap, code))
		return false;
	return v8_field(heap, code->object, version->code_data) == code->data;
}

static struct v8_code *find_cached(struct v8_codes *codes, const v8_code_index *index,
				   const struct v8_heap *heap, uint64_t runtime_addr)
{
	const size_t after = vec_upper_bound(index, start, runtime_addr);
	struct code_key key = { .process_serial = heap->process->serial };

	if (!after || runtime_addr >= index->items[after - 1].end)
		return NULL;
	key.start = index->items[after - 1].start;
	return cache_get(&codes->by_start, &key, sizeof(key));
}

/* Takes over `made`, in place of any code that it overlaps. */
static struct v8_code *add(struct v8_codes *codes, v8_code_index *index, const struct v8_heap *heap,
			   struct v8_code *made)
{
	const struct code_key key = { heap->process->serial, made->start };
	const struct v8_code_range range = { made->start, made->start + made->instructions.len };
	struct v8_code *code = NULL;
	size_t first, end;

	if (index->len == INDEX_RANGES_MAX)
		index->len = 0;
	first = vec_upper_bound(index, end, range.start);
	end = vec_upper_bound(index, start, range.end - 1);
	if (!vec_reserve(index, 1))
		code = cache_add(&codes->by_start, &key, sizeof(key), sizeof(*code));
	if (!code || vec_splice(index, first, end - first, 1)) {
		release(made);
		return NULL;
	}
	index->items[first] = range;
	*code = *made;
	cache_charge(&codes->by_start, code,
		     code->instructions.capacity + code->text.capacity +
			     code->rows.capacity * sizeof(*code->rows.items) +
			     code->calls.capacity * sizeof(*code->calls.items));
	return code;
}

static bool has_sampled_bytes(const struct v8_code *code, const struct v8_code_query *query)
{
	struct cursor at = cursor_at(cursor_over(code->instructions.data, code->instructions.len),
				     query->ip - code->start);
	const uint64_t bytes = cursor_u64(&at);

	/* What follows the last instructions has not been copied. */
	return !query->hashed || at.failed || v8_code_hash(bytes) == query->hashed->code_hash;
}

/* Whether cached code still is that of the header which has just been found. */
static bool is_current(const struct v8_heap *heap, const struct v8_code *code,
		       const struct v8_code *found)
{
	return code->start == found->start && code->object == found->object &&
	       code->data == found->data &&
	       (!code->owner.shared ||
		v8_function_is(code->owner, v8_function_key_of(heap, code->owner.shared)));
}

static bool is_readable(const struct v8_heap *heap, uint64_t runtime_addr)
{
	uint8_t byte;

	return v8_read_memory(heap, runtime_addr, &byte, sizeof(byte));
}

/* Baseline code points only to its bytecode. */
static void learn_owner(const struct v8_heap *heap, struct v8_code *code,
			struct v8_function_key function)
{
	const uint64_t bytecode = v8_bytecode_in(heap, code->data);

	if (bytecode && bytecode == v8_function_bytecode(heap, function.shared))
		code->owner = function;
}

struct v8_code *v8_code_find(struct v8_codes *codes, v8_code_index *index,
			     const struct v8_heap *heap, const struct v8_code_query *query)
{
	struct v8_code *code = find_cached(codes, index, heap, query->runtime_addr), found = { 0 };

	if (code && !has_sampled_bytes(code, query))
		code = NULL;
	if (code && code->owner.shared && v8_function_is(code->owner, query->function))
		return code;
	if (!search_header(heap, query, &found))
		return code && query->hashed && !is_readable(heap, code->start) ? code : NULL;
	found.data = v8_field(heap, found.object, heap->build->version->code_data);
	if (!code || !is_current(heap, code, &found)) {
		if (!load(codes, heap, query, &found)) {
			release(&found);
			return NULL;
		}
		code = add(codes, index, heap, &found);
	}
	if (code && code->kind == V8_CODE_BASELINE && query->function.shared)
		learn_owner(heap, code, query->function);
	return code && has_sampled_bytes(code, query) ? code : NULL;
}

static bool regexp_has_code(const struct v8_heap *heap, uint64_t regexp, const struct v8_code *code)
{
	const struct v8_version *version = heap->build->version;
	const uint64_t data =
		version->regexp_data ? v8_field(heap, regexp, version->regexp_data) : regexp;
	const uint64_t wrapper =
		version->code_wrapper ? v8_field(heap, code->object, version->code_wrapper) : 0;
	uint64_t words[REGEXP_DATA_WORDS];

	if (!v8_read(heap, data, 0, words, sizeof(words)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (words[i] == code->object || (wrapper && words[i] == wrapper))
			return true;
	}
	return false;
}

void v8_code_learn_pattern(const struct v8_heap *heap, struct v8_code *code, uint64_t regexp)
{
	const uint64_t source = v8_field(heap, regexp, heap->build->version->regexp_source);
	const int32_t length = v8_string_length(heap, source);

	if (length <= 0 || !regexp_has_code(heap, regexp, code))
		return;
	buf_puts(&code->text, "RegExp /");
	if (v8_string_append(heap, source, 0, (uint32_t)MIN(length, PATTERN_UNITS_MAX),
			     &code->text))
		buf_puts(&code->text, length > PATTERN_UNITS_MAX ? ".../" : "/");
	else
		buf_free(&code->text);
}
