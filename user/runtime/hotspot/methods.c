#include "runtime/hotspot/methods.h"

#define HAS_LINE_TABLE 1 /* in a ConstMethod's flags */
#define LINE_TABLE_BYTES_MAX (64 * KIB)
#define LINE_ESCAPE 0xff

struct method_key {
	uint64_t process_serial, addr;
};

/* A half that could not be read is 0, and fits any. */
static bool cookie_fits(uint64_t noted, uint64_t actual)
{
	return (uint32_t)noted == (uint32_t)actual && (!(noted >> 32) || noted == actual);
}

struct line_entry {
	uint32_t bytecode_index, line;
};

static uint32_t read_signed(uint32_t release, struct cursor *table)
{
	const uint32_t number = jvm_read_number(release, table);

	return number >> 1 ^ -(number & 1);
}

/* Each entry is the difference from the last: in one byte, or else escaped. A zero ends them. */
static bool next_line(uint32_t release, struct cursor *table, struct line_entry *entry)
{
	const uint8_t byte = cursor_u8(table);

	entry->bytecode_index += byte == LINE_ESCAPE ? read_signed(release, table) : byte >> 3U;
	entry->line += byte == LINE_ESCAPE ? read_signed(release, table) : byte & 7U;
	return byte && !table->failed;
}

static uint32_t find_line(uint32_t release, struct cursor table, uint32_t bytecode_index)
{
	struct line_entry entry = { 0 }, best = { 0 };

	while (next_line(release, &table, &entry)) {
		if (entry.bytecode_index == bytecode_index)
			return entry.line;
		if (entry.bytecode_index < bytecode_index &&
		    entry.bytecode_index >= best.bytecode_index)
			best = entry;
	}
	return best.line;
}

/* The table follows the bytecodes, and other tables follow it. */
static void add_line_table(const struct jvm_reader *reader, struct buf *data)
{
	const struct jvm *jvm = reader->jvm;
	const struct hotspot_walker *walker = &jvm->walker;
	const uint64_t start = walker->method.code_begin + walker->method.code_bytes;
	const uint64_t end = walker->method.const_method +
			     8 * hotspot_const_method_field(walker, jvm->names.const_method_words);
	const size_t bytes = MIN(end - start, LINE_TABLE_BYTES_MAX);
	struct line_entry entry = { 0 };
	struct cursor table;
	char *room;

	if (!(hotspot_const_method_field(walker, jvm->names.const_method_flags) & HAS_LINE_TABLE))
		return;
	room = buf_reserve(data, bytes);
	if (!room || process_read_memory(reader->process, start, room, bytes))
		return;
	table = cursor_over(room, bytes);
	while (next_line(jvm->release, &table, &entry))
		;
	buf_commit(data, table.pos);
}

/* A hidden class, such as a lambda's, ends in its address, which would differ in every run. */
static void tidy_class_name(struct buf *name)
{
	const char *plus = strrchr(name->data, '+');

	if (plus && !strncmp(plus, "+0x", 3) && !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		buf_truncate(name, (size_t)(plus - name->data));
	for (char *slash = name->data; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static void add_source_file(const struct jvm_reader *reader, struct buf *data)
{
	struct jvm *jvm = reader->jvm;
	const struct hotspot_method *method = &jvm->walker.method;
	const uint64_t index = vm_read_field(reader->process,
					     jvm->names.is_source_file_in_pool ? method->constants
									       : method->holder,
					     jvm->names.source_file);
	const uint64_t slot = method->constants + jvm->walker.layout.pool_bytes + 8 * index;

	if (index)
		jvm_read_symbol(jvm, reader->process, hotspot_word(&jvm->walker, slot), data);
}

/* Remembers the method that the walker has just read. */
static const struct java_method *add_method(const struct jvm_reader *reader,
					    const struct method_key *key)
{
	struct jvm *jvm = reader->jvm;
	struct java_method made = { .cookie = jvm->walker.method.cookie }, *method;
	struct buf data auto_buf = { 0 };

	if (!jvm_read_symbol(jvm, reader->process, jvm->walker.method.class_name, &data))
		return NULL;
	tidy_class_name(&data);
	buf_putc(&data, '.');
	if (!jvm_read_symbol(jvm, reader->process, jvm->walker.method.name, &data))
		return NULL;
	buf_putc(&data, '\0');
	made.file = (uint32_t)data.len;
	add_source_file(reader, &data);
	buf_putc(&data, '\0');
	made.lines = (uint32_t)data.len;
	add_line_table(reader, &data);
	made.lines_end = (uint32_t)data.len;
	/* The class may have been unloaded meanwhile. */
	if (buf_status(&data) || !hotspot_read_method(&jvm->walker, key->addr) ||
	    jvm->walker.method.cookie != made.cookie)
		return NULL;
	method = cache_add(reader->methods, key, sizeof(*key), sizeof(*method) + data.len);
	if (method) {
		*method = made;
		memcpy(method->data, data.data, data.len);
	}
	return method;
}

const struct java_method *java_method_find(const struct jvm_reader *reader, uint64_t addr,
					   uint64_t cookie)
{
	const struct method_key key = { reader->process->serial, addr };
	const struct java_method *known = cache_get(reader->methods, &key, sizeof(key));
	struct hotspot_walker *walker = &reader->jvm->walker;

	if (known && cookie && cookie_fits(cookie, known->cookie))
		return known;
	walker->memory.process = reader->process;
	if (!hotspot_read_method(walker, addr) ||
	    (cookie && !cookie_fits(cookie, walker->method.cookie)))
		return NULL;
	return known && known->cookie == walker->method.cookie ? known : add_method(reader, &key);
}

int java_method_add_frame(const struct jvm_reader *reader, const struct java_method *method,
			  uint32_t bytecode_index, struct frame_list *list)
{
	const struct cursor table =
		cursor_over(method->data + method->lines, method->lines_end - method->lines);

	return frame_list_add(list, method->data, method->data + method->file,
			      bytecode_index == UINT32_MAX
				      ? 0
				      : find_line(reader->jvm->release, table, bytecode_index));
}
