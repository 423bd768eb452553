#include "symbols/dwarf/frames.h"

#include <dwarf.h>

#include "base/text/text.h"
#include "symbols/dwarf/tree.h"

/* Estimates of what libdw allocates for a unit and a row. It frees that only with its handle. */
#define OPEN_UNIT_BYTES (16 * KIB)
#define LINE_BYTES 64

#define LINE_TABLE_BYTES_MAX (16 * MIB)

/* The functions of a unit, or the inlined calls of a function. */
struct parsed {
	dwarf_span_vec spans;
	uint64_t discarded_end; /* of the longest function that the linker moved to address 0 */
	int status;
};

struct collector {
	const struct layout *layout;
	struct parsed *parsed;
};

void dwarf_frames_init(struct dwarf_frames *state, struct dwarf_image *image,
		       struct dwarf_image *shared, const struct layout *layout)
{
	*state = (struct dwarf_frames){ .image = image,
					.layout = layout,
					.parsed = HASHMAP_INIT(uint64_t, struct parsed) };
	dwarf_names_init(&state->names, image, shared);
}

void dwarf_frames_forget(struct dwarf_frames *state)
{
	hashmap_for_each(struct parsed, parsed, &state->parsed)
		vec_free(&parsed->spans);
	hashmap_free(&state->parsed);
	dwarf_names_free(&state->names);
	buf_free(&state->path);
	state->parsed_bytes = 0;
}

size_t dwarf_frames_bytes(const struct dwarf_frames *state)
{
	return state->parsed_bytes + 2 * state->names.texts.arena.total_bytes;
}

bool dwarf_frames_has_unit(const struct dwarf_frames *state, Dwarf_Die *unit)
{
	return hashmap_get(&state->parsed, &(uint64_t){ dwarf_dieoffset(unit) });
}

static int collect(const struct collector *collector, Dwarf_Die *entry, uint32_t depth)
{
	struct parsed *parsed = collector->parsed;
	Dwarf_Addr start, end;

	/* Most are declarations, and the abbreviation tells so without the entry being read. */
	if (!dwarf_hasattr(entry, DW_AT_low_pc) && !dwarf_hasattr(entry, DW_AT_ranges))
		return WALK_ENTER;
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
static bool has_too_many_lines(const struct dwarf_frames *state, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word table_off;
	struct cursor table;
	uint32_t size;

	if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &table_off))
		return false;
	table = cursor_at(elf_file_section_bytes(state->image->file, ".debug_line"), table_off);
	size = cursor_u32(&table);
	return (size == UINT32_MAX ? cursor_u64(&table) : size) > LINE_TABLE_BYTES_MAX ||
	       table.failed;
}

static const char *compiler_dir(struct dwarf_frames *state, Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_names_text(&state->names, dwarf_attr(unit, DW_AT_comp_dir, &attribute));
}

static int parse_unit(struct dwarf_frames *state, Dwarf_Die *unit, struct collector *collector)
{
	size_t line_count = 0;
	Dwarf_Lines *lines;
	int ret;

	if (has_too_many_lines(state, unit))
		return -EINVAL;
	ret = dwarf_tree_walk(unit, collect_functions, collector);
	dwarf_spans_sort(&collector->parsed->spans);
	dwarf_getsrclines(unit, &lines, &line_count);
	state->parsed_bytes += OPEN_UNIT_BYTES + line_count * LINE_BYTES;
	return ret;
}

/* A unit's functions are sorted; a function's calls stay in the tree's order, callers first. */
static int parse(struct dwarf_frames *state, Dwarf_Die *entry, bool is_unit, struct parsed *result)
{
	uint64_t entry_off = dwarf_dieoffset(entry);
	bool added;
	struct parsed *parsed = hashmap_put(&state->parsed, &entry_off, &added);
	struct collector collector = { state->layout, parsed };

	if (!parsed)
		return -ENOMEM;
	if (added) {
		parsed->status = is_unit ? parse_unit(state, entry, &collector)
					 : dwarf_tree_walk(entry, collect_calls, &collector);
		state->parsed_bytes +=
			2 * sizeof(*parsed) + parsed->spans.capacity * sizeof(struct dwarf_span);
	}
	*result = *parsed;
	return parsed->status;
}

/* libdw joins a file to its directory, but not that to the one where the compiler ran. */
static int set_file(struct dwarf_frames *state, Dwarf_Die *unit, const char *file,
		    struct symbol_frame *frame)
{
	const char *dir;
	uint32_t id;

	frame->file = file;
	if (!file || *file == '/')
		return 0;
	dir = compiler_dir(state, unit);
	if (!dir || (starts_with(file, dir) && file[strlen(dir)] == '/'))
		return 0;
	buf_truncate(&state->path, 0);
	buf_printf(&state->path, "%s/%s", dir, file);
	if (state->path.failed ||
	    strtab_intern(&state->names.texts, state->path.data, state->path.len, &id)) {
		buf_free(&state->path);
		return -ENOMEM;
	}
	frame->file = strtab_str(&state->names.texts, id);
	return 0;
}

static int locate_instruction(struct dwarf_frames *state, Dwarf_Die *unit, uint64_t elf_vaddr,
			      struct symbol_frame *frame)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, elf_vaddr);
	int number = 0;

	dwarf_lineno(line, &number);
	frame->line = (uint32_t)number;
	return set_file(state, unit, dwarf_linesrc(line, NULL, NULL), frame);
}

static int locate_call(struct dwarf_frames *state, Dwarf_Die *unit, Dwarf_Die *call,
		       struct symbol_frame *caller)
{
	Dwarf_Word line = 0, number;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	*caller = (struct symbol_frame){ .line = (uint32_t)line };
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return 0;
	return set_file(state, unit, dwarf_filesrc(files, number, NULL, NULL), caller);
}

static bool has_scoped_names(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Appends the inlined calls, and leaves in `frame` the file and line of the outermost call. */
static int add_calls(struct dwarf_frames *state, Dwarf_Die *unit, Dwarf_Die *function,
		     uint64_t elf_vaddr, struct symbol_frame *frame, symbol_frame_vec *frames)
{
	uint32_t inner_depth = UINT32_MAX;
	struct parsed calls = { 0 };
	int ret = parse(state, function, false, &calls);

	for (size_t i = calls.spans.len; i-- && !ret;) {
		const struct dwarf_span *span = &calls.spans.items[i];
		Dwarf_Die call;

		if (elf_vaddr - span->start >= span->size || span->depth >= inner_depth)
			continue;
		inner_depth = span->depth;
		if (!dwarf_offdie(dwarf_cu_getdwarf(unit->cu), span->entry_off, &call))
			return -EINVAL;
		ret = dwarf_names_get(&state->names, &call, has_scoped_names(unit), &frame->name) ?:
			      vec_push(frames, *frame) ?: locate_call(state, unit, &call, frame);
	}
	return ret;
}

int dwarf_frames_find(struct dwarf_frames *state, Dwarf_Die *unit, uint64_t elf_vaddr,
		      symbol_frame_vec *frames, struct code_range *code)
{
	struct symbol_frame frame = { 0 };
	struct parsed functions = { 0 };
	const struct dwarf_span *span;
	Dwarf_Die function;
	int ret = dwarf_image_load(state->image, unit) ? parse(state, unit, true, &functions)
						       : -EINVAL;

	/* libdw sorts the lines of discarded functions in among those of real code. */
	if (!ret && elf_vaddr >= functions.discarded_end)
		ret = locate_instruction(state, unit, elf_vaddr, &frame);
	if (ret)
		return ret;
	span = dwarf_spans_find(&functions.spans, elf_vaddr);
	if (!span)
		return frame.file ? vec_push(frames, frame) : -ENOENT;
	*code = (struct code_range){ span->start, span->start + span->size };
	if (!dwarf_offdie(dwarf_cu_getdwarf(unit->cu), span->entry_off, &function))
		return -EINVAL;
	ret = add_calls(state, unit, &function, elf_vaddr, &frame, frames);
	/* The symbol table has a better name for the function itself, and it is seldom missing. */
	if (!ret && dwarf_names_get(&state->names, &function, false, &frame.name) == -ENOMEM)
		ret = -ENOMEM;
	return ret ?: vec_push(frames, frame);
}
