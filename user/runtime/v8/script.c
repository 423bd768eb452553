#include "runtime/v8/script.h"

#include "base/text/text.h"

#define CACHE_BYTES (8 * MIB)
#define CHUNK_UNITS (16 * KIB)
#define FILE_SCHEME "file://"
#define NAMELESS "<eval>"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24

struct script_key {
	uint64_t process_serial, object, id;
};

static void release(void *value)
{
	struct v8_script *script = value;

	free(script->file);
	vec_free(&script->lines);
	vec_free(&script->classes);
}

void v8_scripts_init(struct cache *scripts)
{
	*scripts = (struct cache){ .max_bytes = CACHE_BYTES, .release = release };
}

/* Of a long path, the end is kept. */
static char *read_file_name(const struct v8_heap *heap, uint64_t object)
{
	const uint8_t fields[] = { heap->build->version->script_url, SCRIPT_NAME };
	auto_buf struct buf text = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const uint64_t name = v8_field(heap, object, fields[i]);
		const int32_t length = v8_string_length(heap, name);
		const uint32_t count = (uint32_t)MIN(length, V8_NAME_UNITS_MAX);

		if (!length || (length < 0 && v8_is(heap, name, V8_TYPE_ODDBALL)))
			continue;
		if (length < 0 ||
		    !v8_string_append(heap, name, (uint32_t)length - count, count, &text))
			return NULL;
		return strdup(text.data +
			      (starts_with(text.data, FILE_SCHEME) ? strlen(FILE_SCHEME) : 0));
	}
	return strdup(NAMELESS);
}

/* One byte for each unit, as classes.h wants it. */
static unsigned char narrow(uint16_t unit)
{
	if (unit == 0x2028 || unit == 0x2029)
		return '\n';
	if (unit == 0xa0 || unit == 0xfeff || !unit)
		return ' ';
	return (unsigned char)MIN(unit, 0xff);
}

static unsigned char *read_source(const struct v8_heap *heap, uint64_t source, uint32_t length)
{
	auto_free unsigned char *text = malloc(length);
	auto_free uint16_t *units = malloc(CHUNK_UNITS * sizeof(*units));

	for (uint32_t done = 0, count; done < length; done += count) {
		count = (uint32_t)MIN(length - done, CHUNK_UNITS);
		if (!text || !units || !v8_string_read(heap, source, done, count, units))
			return NULL;
		for (uint32_t i = 0; i < count; i++)
			text[done + i] = narrow(units[i]);
	}
	return take_ptr(text);
}

static void index_source(const struct v8_heap *heap, uint64_t source, struct v8_script *script)
{
	const int32_t length = v8_string_length(heap, source);
	auto_free unsigned char *text = length > 0 && length <= (int32_t)V8_SOURCE_UNITS_MAX
						? read_source(heap, source, (uint32_t)length)
						: NULL;
	int ret = text ? vec_resize(&script->lines, 1) : -EFAULT;

	for (int32_t i = 0; !ret && i < length; i++) {
		if (text[i] != '\n' && (text[i] != '\r' || (i + 1 < length && text[i + 1] == '\n')))
			continue;
		ret = script->lines.len * sizeof(uint32_t) < CACHE_BYTES / 2
			      ? vec_resize(&script->lines, script->lines.len + 1)
			      : -EFBIG;
		vec_last(&script->lines)->start = (uint32_t)i + 1;
	}
	if (!ret)
		classes_find(cursor_over(text, (size_t)length), &script->classes);
	else
		vec_free(&script->lines);
	if (script->classes.len * sizeof(struct class_span) > CACHE_BYTES / 2)
		vec_free(&script->classes);
}

static bool load(const struct v8_heap *heap, const struct script_key *key, struct v8_script *script)
{
	const uint64_t source = v8_field(heap, key->object, SCRIPT_SOURCE);

	if (!v8_is(heap, key->object, V8_TYPE_SCRIPT))
		return false;
	script->file = read_file_name(heap, key->object);
	script->line_offset = v8_small_integer(v8_field(heap, key->object, SCRIPT_LINE_OFFSET));
	index_source(heap, source, script);
	/* The collector may have moved either meanwhile. */
	return script->file && v8_field(heap, key->object, SCRIPT_SOURCE) == source &&
	       v8_field(heap, key->object, V8_SCRIPT_ID) == key->id;
}

const struct v8_script *v8_script_find(struct cache *scripts, const struct v8_heap *heap,
				       uint64_t object)
{
	const struct script_key key = { heap->process->serial, object,
					v8_field(heap, object, V8_SCRIPT_ID) };
	struct v8_script *script = cache_get(scripts, &key, sizeof(key)), made = { 0 };

	if (script)
		return script;
	script = load(heap, &key, &made) ? cache_add(scripts, &key, sizeof(key), sizeof(made))
					 : NULL;
	if (!script) {
		release(&made);
		return NULL;
	}
	*script = made;
	cache_charge(scripts, script,
		     strlen(made.file) + made.lines.capacity * sizeof(*made.lines.items) +
			     made.classes.capacity * sizeof(*made.classes.items));
	return script;
}

uint32_t v8_script_line(const struct v8_script *script, int32_t position)
{
	const size_t line =
		position < 0 ? 0 : vec_upper_bound(&script->lines, start, (uint32_t)position);

	return line ? (uint32_t)MAX((int64_t)line + script->line_offset, 0) : 0;
}

bool v8_script_append_class(const struct v8_script *script, const struct v8_heap *heap,
			    uint64_t object, int32_t position, struct buf *text)
{
	const size_t after =
		position < 0 ? 0 : vec_upper_bound(&script->classes, start, (uint32_t)position);
	const struct class_span *span = after ? &script->classes.items[after - 1] : NULL;

	return span && span->name_length &&
	       v8_string_append(heap, v8_field(heap, object, SCRIPT_SOURCE), span->name,
				span->name_length, text);
}
