#include "runtime/v8/function.h"

#include "base/clock.h"

#define CACHE_BYTES (8 * MIB)
#define HINTS_MAX 16384
#define LINES_RETRY_NS (250 * NS_PER_MS)

#define SHARED_DATA 8 /* its bytecode, or baseline code */
#define INTERPRETER_DATA_BYTECODE 8
#define DEBUG_INFO_SCRIPT 24

/* A ScopeInfo: a header, its locals, and then optional fields that its flags announce. */
#define SCOPE_FLAGS 8
#define SCOPE_LOCAL_COUNT 24
#define SCOPE_HEADER_BYTES 32
#define SCOPE_POSITION_BYTES 16
#define SCOPE_LISTED_LOCALS_MAX 74 /* the names of more are in a table */
#define SCOPE_TYPE_MASK 0xf
#define SCOPE_HAS_CLASS_VARIABLE (1 << 10)
#define SCOPE_HAS_NAME (3 << 12)
#define SCOPE_HAS_INFERRED_NAME (1 << 14)

struct cache_key {
	uint64_t process_serial;
	struct v8_function_key function;
};

struct scope {
	uint64_t name;
	uint64_t inferred_name; /* from an assignment, such as "Cart.total" */
	int32_t position;	/* in the source; -1 if it is not known */
};

static void release(void *value)
{
	struct v8_function *function = value;

	free(function->name);
	free(function->file);
	vec_free(&function->lines);
}

void v8_functions_init(struct v8_functions *functions)
{
	*functions =
		(struct v8_functions){ .by_key = { .max_bytes = CACHE_BYTES, .release = release },
				       .by_bytecode.max_entries = HINTS_MAX };
	v8_scripts_init(&functions->scripts);
}

void v8_functions_free(struct v8_functions *functions)
{
	cache_free(&functions->by_key);
	cache_free(&functions->scripts);
	cache_free(&functions->by_bytecode);
}

static bool read_words(const struct v8_heap *heap, uint64_t shared, struct v8_shared_words *words)
{
	return v8_read(heap, shared, heap->build->version->shared_scope, words, sizeof(*words));
}

struct v8_function_key v8_function_key_of(const struct v8_heap *heap, uint64_t shared)
{
	struct v8_shared_words words;

	if (!read_words(heap, shared, &words))
		return (struct v8_function_key){ 0 };
	return (struct v8_function_key){ shared, v8_cookie(&words, v8_field(heap, words.script,
									    V8_SCRIPT_ID)) };
}

uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t object)
{
	const int32_t *constants = heap->build->constants;
	int type = v8_type_of(heap, object);

	if (type == constants[V8_TYPE_CODE]) {
		object = v8_field(heap, object, heap->build->version->code_data);
		type = v8_type_of(heap, object);
	}
	if (type == constants[V8_TYPE_INTERPRETER_DATA]) {
		object = v8_field(heap, object, INTERPRETER_DATA_BYTECODE);
		type = v8_type_of(heap, object);
	}
	return type == constants[V8_TYPE_BYTECODE] ? object : 0;
}

uint64_t v8_function_bytecode(const struct v8_heap *heap, uint64_t shared)
{
	return v8_bytecode_in(heap, v8_field(heap, shared, SHARED_DATA));
}

static bool has_bytecode(const struct v8_heap *heap, uint64_t shared, uint32_t low_half)
{
	const uint64_t bytecode = v8_function_bytecode(heap, shared);

	return bytecode && (uint32_t)bytecode == low_half;
}

static void add_hint(struct v8_functions *functions, const struct v8_heap *heap, uint32_t low_half,
		     uint64_t shared)
{
	const uint64_t key[] = { heap->process->serial, low_half };
	uint64_t *hint = cache_add(&functions->by_bytecode, key, sizeof(key), sizeof(*hint));

	if (hint)
		*hint = shared;
}

struct v8_function_key v8_function_of_stale_frame(struct v8_functions *functions,
						  const struct v8_heap *heap,
						  const struct v8_note *note)
{
	const uint64_t key[] = { heap->process->serial, note->cookie };
	const uint64_t *hint = cache_get(&functions->by_bytecode, key, sizeof(key));
	uint64_t shared;

	if (hint && has_bytecode(heap, *hint, note->cookie))
		return v8_function_key_of(heap, *hint);
	/* A moved object keeps its fields until its memory is used again. */
	shared = v8_field(heap, note->object, heap->build->version->function_shared);
	if (!has_bytecode(heap, shared, note->cookie))
		return (struct v8_function_key){ 0 };
	add_hint(functions, heap, note->cookie, shared);
	return v8_function_key_of(heap, shared);
}

static uint64_t script_object_of(const struct v8_heap *heap, uint64_t shared)
{
	struct v8_shared_words words;

	if (!read_words(heap, shared, &words))
		return 0;
	if (v8_is(heap, words.script, V8_TYPE_SCRIPT))
		return words.script;
	return v8_is(heap, words.script, V8_TYPE_DEBUG_INFO)
		       ? v8_field(heap, words.script, DEBUG_INFO_SCRIPT)
		       : 0;
}

const struct v8_script *v8_function_script(struct v8_functions *functions,
					   const struct v8_heap *heap, uint64_t shared)
{
	const uint64_t object = script_object_of(heap, shared);

	return object ? v8_script_find(&functions->scripts, heap, object) : NULL;
}

static struct scope read_scope(const struct v8_heap *heap, uint64_t object)
{
	const struct v8_version *version = heap->build->version;
	const uint64_t word = v8_field(heap, object, SCOPE_FLAGS);
	const uint32_t flags = (uint32_t)(version->scope_flags_are_raw ? word : word >> 32);
	const uint64_t locals =
		(uint32_t)v8_small_integer(v8_field(heap, object, SCOPE_LOCAL_COUNT));
	uint64_t offset = SCOPE_HEADER_BYTES + (version->scope_start ? SCOPE_POSITION_BYTES : 0);
	struct scope scope = { 0 };

	if (version->scope_module && (flags & SCOPE_TYPE_MASK) == version->scope_module)
		offset += 8;
	offset += 8 * (locals <= SCOPE_LISTED_LOCALS_MAX ? 2 * locals : 1 + locals);
	offset += flags & SCOPE_HAS_CLASS_VARIABLE ? 8 : 0;
	if (flags & SCOPE_HAS_NAME) {
		scope.name = v8_field(heap, object, offset);
		offset += 16;
	}
	if (flags & SCOPE_HAS_INFERRED_NAME) {
		scope.inferred_name = v8_field(heap, object, offset);
		offset += 8;
	}
	scope.position = v8_small_integer(v8_field(heap, object, version->scope_start ?: offset));
	return scope;
}

/* A constructor has the name of its class, and needs no other. */
static char *name_member(const struct v8_heap *heap, const struct v8_script *script,
			 uint64_t script_object, int32_t position, const char *name)
{
	auto_buf struct buf text = { 0 };

	if (!v8_script_append_class(script, heap, script_object, position, &text) ||
	    !strcmp(buf_str(&text), name))
		return strdup(name);
	buf_printf(&text, ".%s", name);
	return buf_take(&text);
}

static char *make_name(const struct v8_heap *heap, const struct v8_script *script,
		       uint64_t script_object, const struct scope *scope)
{
	const int32_t length = v8_string_length(heap, scope->name);
	const int32_t inferred_length = v8_string_length(heap, scope->inferred_name);
	const uint32_t line = v8_script_line(script, scope->position);
	auto_buf struct buf text = { 0 };

	if (length < 0 && v8_is_object(scope->name))
		return NULL;
	if (length > 0)
		return v8_string_append(heap, scope->name, 0, (uint32_t)length, &text)
			       ? name_member(heap, script, script_object, scope->position,
					     text.data)
			       : NULL;
	if (inferred_length > 0)
		return v8_string_append(heap, scope->inferred_name, 0, (uint32_t)inferred_length,
					&text)
			       ? buf_take(&text)
			       : NULL;
	/* A file has many functions without a name, which only their lines tell apart. */
	if (scope->position == 0)
		buf_puts(&text, "<module>");
	else if (line)
		buf_printf(&text, "<anonymous:%u>", line);
	else
		buf_puts(&text, "<anonymous>");
	return buf_take(&text);
}

static bool load(struct v8_functions *functions, const struct v8_heap *heap, uint64_t shared,
		 struct v8_function *function)
{
	const uint64_t script_object = script_object_of(heap, shared);
	const uint64_t builtin = v8_field(heap, shared, heap->build->version->shared_builtin);
	const uint64_t scope_info = v8_field(heap, shared, heap->build->version->shared_scope);
	const struct v8_script *script;
	struct scope scope;

	function->builtin = v8_is_small_integer(builtin) ? v8_small_integer(builtin) : -1;
	/* An export of WebAssembly has a script, but only a name in place of its scope. */
	if (!script_object || v8_string_length(heap, scope_info) >= 0)
		return v8_is(heap, shared, V8_TYPE_SHARED);
	if (!v8_is(heap, shared, V8_TYPE_SHARED) || !v8_is(heap, scope_info, V8_TYPE_SCOPE_INFO))
		return false;
	script = v8_script_find(&functions->scripts, heap, script_object);
	if (!script)
		return false;
	scope = read_scope(heap, scope_info);
	function->file = strdup(script->file);
	function->name = make_name(heap, script, script_object, &scope);
	return function->file && function->name;
}

static void load_lines(struct v8_functions *functions, const struct v8_heap *heap,
		       struct v8_function_key key, struct v8_function *function)
{
	const struct v8_version *version = heap->build->version;
	const uint64_t bytecode = v8_function_bytecode(heap, key.shared);
	const struct v8_script *script;
	auto_buf struct buf table = { 0 };

	if (bytecode)
		add_hint(functions, heap, (uint32_t)bytecode, key.shared);
	if (!v8_copy_byte_array(heap, v8_field(heap, bytecode, version->bytecode_positions),
				&table))
		return;
	script = v8_function_script(functions, heap, key.shared);
	if (!script ||
	    !v8_positions_decode(version, cursor_over(table.data, table.len), &function->lines) ||
	    !v8_function_is(v8_function_key_of(heap, key.shared), key)) {
		vec_free(&function->lines);
		return;
	}
	vec_for_each(row, &function->lines)
		row->value = (int32_t)v8_script_line(script, row->value);
}

static struct v8_function *add(struct v8_functions *functions, const struct v8_heap *heap,
			       const struct cache_key *key)
{
	const uint64_t shared = key->function.shared;
	struct v8_function made = { 0 }, *function = NULL;

	if (shared && v8_function_is(v8_function_key_of(heap, shared), key->function) &&
	    load(functions, heap, shared, &made) &&
	    v8_function_is(v8_function_key_of(heap, shared), key->function))
		function = cache_add(&functions->by_key, key, sizeof(*key), sizeof(made));
	if (function)
		*function = made;
	else
		release(&made);
	return function;
}

const struct v8_function *v8_function_find(struct v8_functions *functions,
					   const struct v8_heap *heap, struct v8_function_key key,
					   uint64_t time_ns)
{
	const struct cache_key cache_key = { heap->process->serial, key };
	struct v8_function *function = cache_get(&functions->by_key, &cache_key, sizeof(cache_key))
					       ?: add(functions, heap, &cache_key);

	if (!function || !function->name || function->lines.len ||
	    (time_ns && time_ns < function->lines_due_ns))
		return function;
	function->lines_due_ns = time_ns + LINES_RETRY_NS;
	load_lines(functions, heap, key, function);
	cache_charge(&functions->by_key, function,
		     strlen(function->name) + strlen(function->file) +
			     function->lines.capacity * sizeof(*function->lines.items));
	return function;
}
