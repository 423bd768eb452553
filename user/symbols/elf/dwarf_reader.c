#include "symbols/elf/dwarf_reader.h"

#include <dwarf.h>
#include <setjmp.h>

#include "base/text.h"
#include "symbols/elf/dwarf_fetch.h"
#include "symbols/elf/dwarf_names.h"
#include "symbols/elf/dwarf_units.h"

/* What libdw keeps, which it does not tell and never frees before its handle is closed. */
#define UNIT_HEADER_BYTES 1200
#define OPEN_UNIT_BYTES (16 * KIB)
#define LINE_BYTES 64

#define LINE_TABLE_BYTES_MAX (16 * MIB)
#define SLOW_LOOKUP_NS (100 * NS_PER_MS)

struct dwarf_file {
	struct dwarf_image image;
	Dwarf *dwarf;
};

/* The functions of a unit, or the inlined calls of a function. */
struct parsed {
	dwarf_span_vec spans;
	uint64_t discarded_end; /* of the longest function that the linker moved to address 0 */
	int status;
};

struct dwarf_reader {
	struct dwarf_file main, shared;
	const struct layout *layout;
	struct dwarf_units units;

	struct hashmap parsed; /* an entry's offset -> struct parsed */
	struct dwarf_names names;
	struct buf path;
	size_t parsed_bytes;
	uint64_t stalled_ns; /* CPU time of the lookups that were slow */
};

struct collector {
	const struct layout *layout;
	struct parsed *parsed;
};

/* When memory runs out, libdw calls a handler that has no arguments and must not return. */
static _Thread_local jmp_buf *out_of_memory;

__attribute__((noreturn)) static void leave_libdw(void)
{
	longjmp(*out_of_memory, 1);
}

/* libdw would open whatever path .gnu_debugaltlink names, so it is not shown that section. */
static int start_libdw(struct dwarf_file *file)
{
	GElf_Shdr link, hidden;
	Elf_Scn *section = elf_file_section(file->image.file, ".gnu_debugaltlink", &link);

	if (section) {
		hidden = link;
		hidden.sh_name = 0;
		if (!gelf_update_shdr(section, &hidden) ||
		    elf_file_section(file->image.file, ".gnu_debugaltlink", &hidden))
			return -ENOEXEC;
	}
	file->dwarf = dwarf_begin_elf(file->image.file->elf, DWARF_C_READ, NULL);
	if (section)
		gelf_update_shdr(section, &link);
	if (!file->dwarf)
		return -ENOEXEC;
	dwarf_new_oom_handler(file->dwarf, leave_libdw);
	return 0;
}

static int start(struct dwarf_reader *reader)
{
	if (start_libdw(&reader->main))
		return -EINVAL;
	if (reader->shared.image.file && !start_libdw(&reader->shared))
		dwarf_setalt(reader->main.dwarf, reader->shared.dwarf);
	return 0;
}

static void forget(struct dwarf_reader *reader)
{
	hashmap_for_each(struct parsed, parsed, &reader->parsed)
		vec_free(&parsed->spans);
	hashmap_free(&reader->parsed);
	dwarf_names_free(&reader->names);
	dwarf_end(take_ptr(reader->main.dwarf));
	dwarf_end(take_ptr(reader->shared.dwarf));
	reader->units.reached_off = reader->units.reached_count = reader->parsed_bytes = 0;
}

int dwarf_reader_new(const struct elf_file *file, const struct elf_file *shared,
		     const struct layout *layout, struct dwarf_reader **reader)
{
	struct dwarf_reader *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->layout = layout;
	made->parsed = HASHMAP_INIT(uint64_t, struct parsed);
	ret = dwarf_image_open(&made->main.image, file);
	if (!ret && shared && dwarf_image_open(&made->shared.image, shared) == -ENOMEM)
		ret = -ENOMEM;
	dwarf_names_init(&made->names, &made->main.image, &made->shared.image);
	if (ret)
		dwarf_reader_free(made);
	else
		*reader = made;
	return ret;
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	forget(reader);
	dwarf_image_close(&reader->main.image);
	dwarf_image_close(&reader->shared.image);
	vec_free(&reader->units.spans);
	buf_free(&reader->path);
	free(reader);
}

static size_t parsed_bytes(const struct dwarf_reader *reader)
{
	return reader->parsed_bytes + 2 * reader->names.texts.arena.total_bytes;
}

size_t dwarf_reader_bytes(const struct dwarf_reader *reader)
{
	return parsed_bytes(reader) + reader->units.reached_count * UNIT_HEADER_BYTES +
	       reader->units.spans.capacity * sizeof(struct dwarf_span) +
	       dwarf_image_bytes(&reader->main.image) + dwarf_image_bytes(&reader->shared.image);
}

static int collect(const struct collector *collector, Dwarf_Die *entry, uint32_t depth)
{
	struct parsed *parsed = collector->parsed;
	Dwarf_Addr start, end;

	if (!dwarf_lowpc(entry, &start) && !start && !collector->layout->is_relocatable &&
	    !dwarf_highpc(entry, &end))
		parsed->discarded_end = MAX(parsed->discarded_end, end);
	return dwarf_spans_add_entry(&parsed->spans, collector->layout, entry, depth) ?: WALK_ENTER;
}

/* gcc puts the methods of a local class, lambdas among them, within the function around it. */
static int collect_functions(Dwarf_Die *entry, uint32_t depth UNUSED, void *ctx)
{
	switch (dwarf_tag(entry)) {
	case DW_TAG_subprogram:
		return collect(ctx, entry, 0);
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_lexical_block:
		return WALK_ENTER;
	default:
		return WALK_SKIP;
	}
}

static int collect_calls(Dwarf_Die *entry, uint32_t depth, void *ctx)
{
	switch (dwarf_tag(entry)) {
	case DW_TAG_inlined_subroutine:
		return collect(ctx, entry, depth);
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return WALK_ENTER;
	default:
		return WALK_SKIP;
	}
}

/* libdw expands a unit's whole table at once, and each of its bytes can be a row. */
static bool has_too_many_lines(const struct dwarf_reader *reader, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word table_off;
	struct cursor table;
	uint32_t size;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &table_off))
		return false;
	table = cursor_at(elf_file_section_bytes(reader->main.image.file, ".debug_line"), table_off);
	size = cursor_u32(&table);
	return (size == UINT32_MAX ? cursor_u64(&table) : size) > LINE_TABLE_BYTES_MAX ||
	       table.failed;
}

static const char *compiler_dir(struct dwarf_reader *reader, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_names_text(&reader->names, dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

static int parse_unit(struct dwarf_reader *reader, Dwarf_Die *unit, struct collector *collector)
{
	size_t line_count = 0;
	Dwarf_Lines *lines;
	int ret;

	dwarf_fetch_unit(&reader->main.image, unit);
	dwarf_fetch_lines(&reader->main.image, unit);
	compiler_dir(reader, unit); /* fetches it, for libdw's table of files */
	if (has_too_many_lines(reader, unit))
		return -EINVAL;
	ret = dwarf_tree_walk(unit, collect_functions, collector);
	dwarf_spans_sort(&collector->parsed->spans);
	dwarf_getsrclines(unit, &lines, &line_count);
	reader->parsed_bytes += OPEN_UNIT_BYTES + line_count * LINE_BYTES;
	return ret;
}

/* A unit's functions are sorted; a function's calls stay in the tree's order, callers first. */
static int parse(struct dwarf_reader *reader, Dwarf_Die *entry, bool is_unit, struct parsed *result)
{
	uint64_t entry_off = dwarf_dieoffset(entry);
	bool added;
	struct parsed *parsed = hashmap_put(&reader->parsed, &entry_off, &added);
	struct collector collector = { reader->layout, parsed };

	if (!parsed)
		return -ENOMEM;
	if (added) {
		parsed->status = is_unit ? parse_unit(reader, entry, &collector)
					 : dwarf_tree_walk(entry, collect_calls, &collector);
		reader->parsed_bytes +=
			2 * sizeof(*parsed) + parsed->spans.capacity * sizeof(struct dwarf_span);
	}
	*result = *parsed;
	return parsed->status;
}

/* libdw joins a file to its directory, but not that to the one where the compiler ran. */
static int set_file(struct dwarf_reader *reader, Dwarf_Die *unit, const char *file,
		    struct elf_frame *frame)
{
	const char *dir;
	uint32_t id;

	frame->file = file;
	if (!file || *file == '/')
		return 0;
	dir = compiler_dir(reader, unit);
	if (!dir || (starts_with(file, dir) && file[strlen(dir)] == '/'))
		return 0;
	buf_truncate(&reader->path, 0);
	buf_printf(&reader->path, "%s/%s", dir, file);
	if (reader->path.failed ||
	    strtab_intern(&reader->names.texts, reader->path.data, reader->path.len, &id)) {
		buf_free(&reader->path);
		return -ENOMEM;
	}
	frame->file = strtab_str(&reader->names.texts, id);
	return 0;
}

static int place_instruction(struct dwarf_reader *reader, Dwarf_Die *unit, uint64_t elf_vaddr,
			     struct elf_frame *frame)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, elf_vaddr);
	int number = 0;

	dwarf_lineno(line, &number);
	frame->line = (uint32_t)number;
	return set_file(reader, unit, dwarf_linesrc(line, NULL, NULL), frame);
}

static int place_call(struct dwarf_reader *reader, Dwarf_Die *unit, Dwarf_Die *call,
		      struct elf_frame *caller)
{
	Dwarf_Word line = 0, number;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	*caller = (struct elf_frame){ .line = (uint32_t)line };
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return 0;
	return set_file(reader, unit, dwarf_filesrc(files, number, NULL, NULL), caller);
}

static bool has_scoped_names(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Appends the inlined calls, and leaves in `frame` the place from which the outermost was made. */
static int add_calls(struct dwarf_reader *reader, Dwarf_Die *unit, Dwarf_Die *function,
		     uint64_t elf_vaddr, struct elf_frame *frame, elf_frame_vec *frames)
{
	uint32_t inner_depth = UINT32_MAX;
	struct parsed calls = { 0 };
	int ret = parse(reader, function, false, &calls);

	for (size_t i = calls.spans.len; i-- && !ret;) {
		const struct dwarf_span *span = &calls.spans.items[i];
		Dwarf_Die call;

		if (elf_vaddr - span->start >= span->size || span->depth >= inner_depth)
			continue;
		inner_depth = span->depth;
		if (!dwarf_offdie(reader->main.dwarf, span->entry_off, &call))
			return -EINVAL;
		ret = dwarf_names_get(&reader->names, &call, has_scoped_names(unit), &frame->name) ?:
			      vec_push(frames, *frame) ?: place_call(reader, unit, &call, frame);
	}
	return ret;
}

static int look_in_unit(struct dwarf_reader *reader, Dwarf_Die *unit, uint64_t elf_vaddr,
			elf_frame_vec *frames, struct code_range *code)
{
	struct elf_frame frame = { 0 };
	struct parsed functions = { 0 };
	const struct dwarf_span *span;
	Dwarf_Die function;
	int ret = parse(reader, unit, true, &functions);

	/* libdw sorts the lines of discarded functions in among those of real code. */
	if (!ret && elf_vaddr >= functions.discarded_end)
		ret = place_instruction(reader, unit, elf_vaddr, &frame);
	if (ret)
		return ret;
	span = dwarf_spans_find(&functions.spans, elf_vaddr);
	if (!span)
		return frame.file ? vec_push(frames, frame) : -ENOENT;
	*code = (struct code_range){ span->start, span->start + span->size };
	if (!dwarf_offdie(reader->main.dwarf, span->entry_off, &function))
		return -EINVAL;
	ret = add_calls(reader, unit, &function, elf_vaddr, &frame, frames);
	/* The symbol table has a better name for the function itself, and it is seldom missing. */
	if (!ret && dwarf_names_get(&reader->names, &function, false, &frame.name) == -ENOMEM)
		ret = -ENOMEM;
	return ret ?: vec_push(frames, frame);
}

static int find_unit(struct dwarf_reader *reader, uint64_t elf_vaddr, Dwarf_Die *unit)
{
	if (!reader->main.dwarf && start(reader))
		return -EINVAL;
	return dwarf_units_find(&reader->units, reader->main.dwarf, &reader->main.image,
				reader->layout, elf_vaddr, unit);
}

static int look_up(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
		   elf_frame_vec *frames, struct code_range *code)
{
	Dwarf_Die unit;
	int ret = find_unit(reader, elf_vaddr, &unit);

	if (!ret && parsed_bytes(reader) > max_bytes &&
	    !hashmap_get(&reader->parsed, &(uint64_t){ dwarf_dieoffset(&unit) })) {
		forget(reader);
		ret = find_unit(reader, elf_vaddr, &unit);
	}
	return ret ?: look_in_unit(reader, &unit, elf_vaddr, frames, code);
}

static int look_up_guarded(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			   elf_frame_vec *frames, struct code_range *code)
{
	jmp_buf escape;
	int ret;

	out_of_memory = &escape;
	if (setjmp(escape))
		ret = -ENOMEM;
	else
		ret = look_up(reader, elf_vaddr, max_bytes, frames, code);
	out_of_memory = NULL;
	if (ret == -ENOMEM)
		forget(reader);
	return ret;
}

int dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, size_t max_bytes,
			elf_frame_vec *frames, struct code_range *code)
{
	uint64_t started_ns = dwarf_cpu_ns(), wall_ns = monotonic_ns();
	int ret;

	if (reader->stalled_ns > DWARF_CPU_SECONDS_MAX * NS_PER_SEC)
		return -EINVAL;
	ret = look_up_guarded(reader, elf_vaddr, max_bytes, frames, code);
	if (monotonic_ns() - wall_ns > SLOW_LOOKUP_NS)
		reader->stalled_ns += dwarf_cpu_ns() - started_ns;
	if (dwarf_image_is_damaged(&reader->main.image) ||
	    dwarf_image_is_damaged(&reader->shared.image))
		return -EINVAL;
	return ret;
}
