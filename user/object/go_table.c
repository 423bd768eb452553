#include "object/go_table.h"

#include "object/go_module.h"

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Far above the longest table of values that the compiler writes. */
#define VALUES_BYTES_MAX (4 * MIB)

/* The size of an inlined call's record, and where it keeps its name and its caller's address. */
static const struct {
	uint8_t size, name_pos;
} inlined_calls[] = {
	[GO_LAYOUT_1_16] = { 20, 12 },
	[GO_LAYOUT_1_18] = { 20, 12 },
	[GO_LAYOUT_1_20] = { 16, 4 },
};

static size_t field_bytes(const struct go_table *table)
{
	return table->layout >= GO_LAYOUT_1_18 ? 4 : table->word_bytes;
}

/* The index holds each function's address and position, and then the last one's end. */
static uint64_t index_field(const struct go_table *table, uint64_t number)
{
	struct cursor at = cursor_at(table->index, number * field_bytes(table));

	return cursor_uint(&at, field_bytes(table));
}

static uint64_t start_of(const struct go_table *table, uint64_t function)
{
	return table->text_vaddr + index_field(table, 2 * function);
}

static uint32_t u32_at(struct cursor bytes, uint64_t pos)
{
	cursor_seek(&bytes, pos);
	return cursor_u32(&bytes);
}

static const char *string_at(struct cursor bytes, uint64_t pos)
{
	cursor_seek(&bytes, pos);
	return cursor_str(&bytes);
}

static bool read_function(const struct go_table *table, uint64_t number,
			  struct go_function *function)
{
	struct cursor at = cursor_at(table->functions, index_field(table, 2 * number + 1));

	*function = (struct go_function){ .start = start_of(table, number),
					  .end = start_of(table, number + 1) };
	cursor_skip(&at, field_bytes(table));
	function->name = string_at(table->names, cursor_u32(&at));
	cursor_skip(&at, 8); /* the size of its arguments, and where deferred calls return */
	function->sp_values = cursor_u32(&at);
	function->file_values = cursor_u32(&at);
	function->line_values = cursor_u32(&at);
	function->pcdata_count = cursor_u32(&at);
	if (table->layout >= GO_LAYOUT_1_16) {
		function->unit = cursor_u32(&at);
		if (table->layout >= GO_LAYOUT_1_20)
			function->start_line = cursor_u32(&at);
		cursor_skip(&at, 1);
		function->flags = cursor_u8(&at);
		cursor_skip(&at, 1);
		function->funcdata_count = cursor_u8(&at);
		function->pcdata_pos = at.pos;
	}
	return !at.failed && *function->name;
}

struct go_run go_run_before(const struct go_table *table, const struct go_function *function,
			    uint32_t values)
{
	struct cursor at = cursor_at(table->values, values);

	at.failed |= !values;
	return (struct go_run){ .end = function->start,
				.value = -1,
				.rest = cursor_take(&at, MIN(cursor_left(&at), VALUES_BYTES_MAX)) };
}

bool go_run_next(const struct go_table *table, struct go_run *run)
{
	bool is_first = !run->rest.pos;
	uint32_t zigzag = (uint32_t)cursor_uleb(&run->rest);

	if (!zigzag && !is_first)
		return false;
	run->value = (int32_t)((uint32_t)run->value + (-(zigzag & 1) ^ (zigzag >> 1)));
	run->start = run->end;
	run->end += (uint32_t)cursor_uleb(&run->rest) * (uint64_t)table->instruction_bytes;
	return !run->rest.failed;
}

/* -1 if there is none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t values, uint64_t elf_vaddr)
{
	for (struct go_run run = go_run_before(table, function, values); go_run_next(table, &run);)
		if (elf_vaddr < run.end)
			return run.value;
	return -1;
}

bool go_table_at(const struct go_table *table, uint64_t index, struct go_function *function)
{
	return index < table->function_count && read_function(table, index, function);
}

bool go_table_spans(const struct go_table *table, uint64_t elf_vaddr)
{
	return elf_vaddr >= start_of(table, 0) &&
	       elf_vaddr < start_of(table, table->function_count);
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;
	struct go_function found;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (start_of(table, middle) <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	/*
	 * Go's linker can put C code between two functions, so the index does not tell where one
	 * ends. Its tables of values do.
	 */
	if (!low || !read_function(table, low - 1, &found) || elf_vaddr >= found.end ||
	    value_at(table, &found, found.sp_values, elf_vaddr) < 0)
		return false;
	*function = found;
	return true;
}

static struct go_call call_at(const struct go_table *table, const struct go_function *function,
			      const char *name, uint32_t start_line, uint64_t elf_vaddr)
{
	int32_t file = value_at(table, function, function->file_values, elf_vaddr);
	int32_t line = value_at(table, function, function->line_values, elf_vaddr);
	struct cursor at = cursor_at(table->units, 4 * ((uint64_t)function->unit + (uint32_t)file));
	uint32_t file_pos = cursor_u32(&at);

	return (struct go_call){ name,
				 file < 0 || at.failed ? "" : string_at(table->files, file_pos),
				 (uint32_t)MAX(line, 0), start_line };
}

static struct cursor inline_tree(const struct go_table *table, const struct go_function *function)
{
	uint64_t pos = function->pcdata_pos + 4 * (uint64_t)function->pcdata_count;
	struct cursor at, none = { .failed = true };
	uint64_t offset;

	if (function->pcdata_count <= PCDATA_INLINE_INDEX ||
	    function->funcdata_count <= FUNCDATA_INLINE_TREE)
		return none;
	at = cursor_at(table->functions, ALIGN_UP(pos, field_bytes(table)) +
						 FUNCDATA_INLINE_TREE * field_bytes(table));
	offset = cursor_uint(&at, field_bytes(table));
	if (at.failed || offset == UINT32_MAX ||
	    !(table->layout >= GO_LAYOUT_1_18 ? table->funcdata_vaddr : offset))
		return none;
	return elf_file_at_vaddr(table->file, table->funcdata_vaddr + offset);
}

size_t go_table_calls(const struct go_table *table, const struct go_function *function,
		      uint64_t elf_vaddr, struct go_call *calls, size_t max)
{
	struct cursor tree = inline_tree(table, function);
	uint32_t indexes = u32_at(table->functions, function->pcdata_pos + 4 * PCDATA_INLINE_INDEX);
	int32_t index, callee_index = INT32_MAX;
	size_t count = 0;

	/* A caller always comes before its callee in the tree. */
	while (!tree.failed && (index = value_at(table, function, indexes, elf_vaddr)) >= 0 &&
	       index < callee_index) {
		struct cursor at =
			cursor_at(tree, (uint64_t)index * inlined_calls[table->layout].size +
						inlined_calls[table->layout].name_pos);
		const char *name = string_at(table->names, cursor_u32(&at));
		uint64_t call_vaddr = function->start + cursor_u32(&at);
		uint32_t start_line = table->layout >= GO_LAYOUT_1_20 ? cursor_u32(&at) : 0;

		if (at.failed || !*name || call_vaddr >= function->end)
			break;
		if (count + 1 < max)
			calls[count++] = call_at(table, function, name, start_line, elf_vaddr);
		elf_vaddr = call_vaddr;
		callee_index = index;
	}
	calls[count++] = call_at(table, function, function->name, function->start_line, elf_vaddr);
	return count;
}

static struct cursor next_part(struct cursor *header, size_t word_bytes)
{
	struct cursor part = cursor_at(*header, cursor_uint(header, word_bytes));

	return cursor_take(&part, cursor_left(&part));
}

static bool read_header(struct cursor at, struct go_table *table)
{
	static const uint32_t magics[] = { [GO_LAYOUT_1_2] = 0xfffffffb,
					   [GO_LAYOUT_1_16] = 0xfffffffa,
					   [GO_LAYOUT_1_18] = 0xfffffff0,
					   [GO_LAYOUT_1_20] = 0xfffffff1 };
	uint32_t magic = cursor_u32(&at);
	uint16_t padding = cursor_u16(&at);
	size_t word = elf_file_word_bytes(table->file), layout = 0;

	while (layout < ARRAY_SIZE(magics) && magics[layout] != magic)
		layout++;
	table->instruction_bytes = cursor_u8(&at);
	table->word_bytes = cursor_u8(&at);
	table->function_count = cursor_uint(&at, word);
	if (layout == ARRAY_SIZE(magics) || padding || table->word_bytes != word ||
	    !table->instruction_bytes || table->function_count > cursor_left(&at))
		return false;
	table->layout = (enum go_layout)layout;
	if (layout == GO_LAYOUT_1_2) {
		table->functions = table->names = table->files = table->values = cursor_at(at, 0);
		table->index = cursor_take(&at, (2 * table->function_count + 1) * word);
		table->units = next_part(&at, 4);
		return !at.failed;
	}
	cursor_skip(&at, word); /* the number of files */
	if (layout >= GO_LAYOUT_1_18)
		table->text_vaddr = cursor_uint(&at, word);
	table->names = next_part(&at, word);
	table->units = next_part(&at, word);
	table->files = next_part(&at, word);
	table->values = next_part(&at, word);
	table->index = table->functions = next_part(&at, word);
	return !at.failed && table->index.size / field_bytes(table) > 2 * table->function_count;
}

static bool open_at(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size,
		    struct go_table *table)
{
	struct cursor bytes = elf_file_at_vaddr(file, elf_vaddr);
	struct go_function first;

	*table = (struct go_table){ .file = file };
	bytes = cursor_take(&bytes, MIN(size, cursor_left(&bytes)));
	if (!read_header(bytes, table) || !table->function_count ||
	    !read_function(table, 0, &first))
		return false;
	if (table->layout >= GO_LAYOUT_1_18)
		go_module_find_bases(table, elf_vaddr, bytes.size);
	return start_of(table, 0);
}

static bool segment_holds(const struct elf_file *file, const GElf_Phdr *segment, const char *text)
{
	struct cursor at = elf_file_at_vaddr(file, segment->p_vaddr);

	return cursor_find(&at, text, strlen(text));
}

static bool was_built_by_go(const struct elf_file *file)
{
	GElf_Shdr header;

	if (elf_nextscn(file->elf, NULL))
		return elf_file_section(file, ".go.buildinfo", &header) ||
		       elf_file_section(file, ".note.go.buildid", &header);
	for (size_t i = 0; i < MIN(file->segments.len, ELF_SCANNED_SEGMENTS_MAX); i++)
		if (file->segments.items[i].p_type == PT_LOAD &&
		    file->segments.items[i].p_flags & PF_W &&
		    segment_holds(file, &file->segments.items[i], "\xff Go buildinf:"))
			return true;
	return false;
}

/*
 * In a position-independent program, an external linker merges the table into another section, so
 * it has to be found by its contents.
 */
static bool open_by_content(const struct elf_file *file, struct go_table *table)
{
	static const char magic_after_first_byte[] = "\xff\xff\xff\0";
	unsigned int tries_left = 16;

	for (size_t i = MIN(file->segments.len, ELF_SCANNED_SEGMENTS_MAX); i-- > 0;) {
		const GElf_Phdr *segment = &file->segments.items[i];
		struct cursor at = elf_file_at_vaddr(file, segment->p_vaddr);

		for (; segment->p_type == PT_LOAD && tries_left &&
		       cursor_find(&at, magic_after_first_byte, sizeof(magic_after_first_byte));
		     cursor_skip(&at, 1)) {
			struct cursor rest = cursor_at(at, at.pos - 1);

			*table = (struct go_table){ .file = file };
			if (!read_header(cursor_take(&rest, cursor_left(&rest)), table) ||
			    !table->function_count)
				continue;
			if (open_at(file, segment->p_vaddr + at.pos - 1, UINT64_MAX, table))
				return true;
			tries_left--;
		}
	}
	return false;
}

bool go_table_open(const struct elf_file *file, struct go_table *table)
{
	struct go_table opened;
	GElf_Shdr header;

	if (elf_file_section(file, ".gopclntab", &header) ||
	    elf_file_section(file, ".data.rel.ro.gopclntab", &header)) {
		if (header.sh_type == SHT_NOBITS ||
		    !open_at(file, header.sh_addr, header.sh_size, &opened))
			return false;
	} else if (!was_built_by_go(file) || !open_by_content(file, &opened)) {
		return false;
	}
	*table = opened;
	return true;
}
