#include "symbols/dwarf/frames.h"

#include <dwarf.h>

#include "base/text/text.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/tree.h"

/* An estimate of what libdw allocates for a unit. It frees that only with its handle. */
#define OPEN_UNIT_BYTES (16 * KIB)

/* The functions of a unit, or the inlined calls of a function. */
struct parsed {
	dwarf_span_vec spans;
	int status;
};

struct parsed_unit {
	Dwarf_Die root; /* above its functions: that of its split half, if it has one */
	const char *compiler_dir;
	struct dwarf_lines lines;
	struct dwarf_split split;
	bool lacks_split;
	struct parsed functions;
	struct hashmap calls; /* a function's offset -> struct parsed */
};

struct collector {
	const struct dwarf_frames *state;
	dwarf_span_vec *spans;
};

void dwarf_frames_init(struct dwarf_frames *state, struct dwarf_image *image,
		       struct dwarf_image *shared, const struct layout *layout)
{
	*state = (struct dwarf_frames){ .image = image,
					.layout = layout,
					.units = HASHMAP_INIT(uint64_t, struct parsed_unit *) };
	dwarf_names_init(&state->names, image, shared);
}

static void free_unit(struct parsed_unit *unit)
{
	if (!unit)
		return;
	hashmap_for_each(struct parsed, calls, &unit->calls)
		vec_free(&calls->spans);
	hashmap_free(&unit->calls);
	vec_free(&unit->functions.spans);
	dwarf_split_close(&unit->split);
	dwarf_lines_free(&unit->lines);
	free(unit);
}

void dwarf_frames_forget(struct dwarf_frames *state)
{
	hashmap_for_each(struct parsed_unit *, unit, &state->units)
		free_unit(*unit);
	hashmap_free(&state->units);
	dwarf_names_free(&state->names);
	state->names.split = NULL;
	buf_free(&state->path);
	state->parsed_bytes = 0;
}

size_t dwarf_frames_bytes(const struct dwarf_frames *state)
{
	return state->parsed_bytes + 2 * state->names.texts.arena.total_bytes;
}

bool dwarf_frames_has_unit(const struct dwarf_frames *state, Dwarf_Die *unit)
{
	return hashmap_get(&state->units, &(uint64_t){ dwarf_dieoffset(unit) });
}

static int collect(const struct collector *collector, Dwarf_Die *entry, uint32_t depth)
{
	const struct dwarf_frames *state = collector->state;

	/* Most are declarations, and the abbreviation tells so without the entry being read. */
	if (!dwarf_hasattr(entry, DW_AT_low_pc) && !dwarf_hasattr(entry, DW_AT_ranges))
		return WALK_ENTER;
	return dwarf_spans_add_entry(collector->spans, state->layout, state->names.split, entry,
				     depth)
		       ?: WALK_ENTER;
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

static void parse_tree(struct dwarf_frames *state, Dwarf_Die *root, dwarf_visit_fn *visit,
		       struct parsed *parsed)
{
	parsed->status = dwarf_tree_walk(root, visit, &(struct collector){ state, &parsed->spans });
	state->parsed_bytes +=
		2 * sizeof(*parsed) + parsed->spans.capacity * sizeof(struct dwarf_span);
}

static int read_lines(struct dwarf_frames *state, struct parsed_unit *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word table_off;

	if (!dwarf_attr(&unit->root, DW_AT_stmt_list, &attribute))
		return 0;
	if (dwarf_formudata(&attribute, &table_off))
		return -EINVAL;
	return dwarf_lines_read(state->image->file, table_off, state->layout, &unit->lines);
}

/* Without its other half, a skeleton still has lines, and clang may leave inlined calls in it. */
static int join_split(struct dwarf_frames *state, struct parsed_unit *unit)
{
	Dwarf_Attribute attribute;
	const char *name;
	int ret;

	if (!dwarf_split_name(&unit->root, &attribute))
		return 0;
	name = dwarf_names_text(&state->names, &attribute);
	ret = name ? dwarf_split_open(&state->splits, state->image->file, &unit->root,
				      unit->compiler_dir, name, &unit->split)
		   : -EINVAL;
	if (ret) {
		dwarf_split_close(&unit->split);
		unit->lacks_split = ret == -ENOENT;
		return unit->lacks_split ? 0 : ret;
	}
	unit->root = unit->split.root;
	state->names.split = &unit->split;
	state->parsed_bytes += dwarf_split_bytes(&unit->split);
	return 0;
}

static void parse_unit(struct dwarf_frames *state, struct parsed_unit *unit)
{
	Dwarf_Attribute attribute;

	unit->compiler_dir = dwarf_names_text(&state->names,
					      dwarf_attr(&unit->root, DW_AT_comp_dir, &attribute));
	unit->functions.status = read_lines(state, unit) ?: join_split(state, unit);
	if (!unit->functions.status)
		parse_tree(state, &unit->root, collect_functions, &unit->functions);
	dwarf_spans_sort(&unit->functions.spans);
	state->parsed_bytes += OPEN_UNIT_BYTES + dwarf_lines_bytes(&unit->lines);
}

/* NULL if memory runs out. */
static struct parsed_unit *enter_unit(struct dwarf_frames *state, Dwarf_Die *root)
{
	struct parsed_unit **unit =
		hashmap_put(&state->units, &(uint64_t){ dwarf_dieoffset(root) }, NULL);

	state->names.split = unit && *unit && (*unit)->split.dwarf ? &(*unit)->split : NULL;
	if (unit && !*unit && (*unit = malloc(sizeof(**unit)))) {
		**unit = (struct parsed_unit){ .root = *root,
					       .calls = HASHMAP_INIT(uint64_t, struct parsed) };
		parse_unit(state, *unit);
	}
	return unit ? *unit : NULL;
}

static void add_folder(struct buf *path, const char *folder)
{
	if (folder && *folder)
		buf_printf(path, "%s/", folder);
}

/* A name counts from its directory, and that from the one where the compiler ran. */
static int set_file(struct dwarf_frames *state, const struct parsed_unit *unit, uint64_t number,
		    struct symbol_frame *frame)
{
	const struct dwarf_source_file *file = dwarf_lines_file(&unit->lines, number);
	const char *top = unit->compiler_dir;
	uint32_t id;

	frame->file = file ? file->name : NULL;
	if (!file || *file->name == '/')
		return 0;
	/* A relative `top` may have been put before the directory already. */
	if (top && file->dir &&
	    (*file->dir == '/' ||
	     (starts_with(file->dir, top) && strchr("/", file->dir[strlen(top)]))))
		top = NULL;
	buf_truncate(&state->path, 0);
	add_folder(&state->path, top);
	add_folder(&state->path, file->dir);
	buf_puts(&state->path, file->name);
	if (state->path.failed ||
	    strtab_intern(&state->names.texts, state->path.data, state->path.len, &id))
		return -ENOMEM;
	frame->file = strtab_str(&state->names.texts, id);
	return 0;
}

static int locate_call(struct dwarf_frames *state, const struct parsed_unit *unit, Dwarf_Die *call,
		       struct symbol_frame *caller)
{
	Dwarf_Word line = 0, number;
	Dwarf_Attribute attribute;

	dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
	*caller = (struct symbol_frame){ .line = (uint32_t)line };
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number))
		return 0;
	return set_file(state, unit, number, caller);
}

static bool has_scoped_names(Dwarf_Die *unit)
{
	int language = dwarf_srclang(unit);

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* Appends the inlined calls, and leaves in `frame` the file and line of the outermost call. */
static int add_calls(struct dwarf_frames *state, struct parsed_unit *unit, Dwarf_Die *function,
		     uint64_t elf_vaddr, struct symbol_frame *frame, symbol_frame_vec *frames)
{
	uint32_t inner_depth = UINT32_MAX;
	bool added;
	struct parsed *calls =
		hashmap_put(&unit->calls, &(uint64_t){ dwarf_dieoffset(function) }, &added);
	int ret;

	if (!calls)
		return -ENOMEM;
	if (added)
		parse_tree(state, function, collect_calls, calls);
	ret = calls->status;
	/* They are in the tree's order, callers first. */
	for (size_t i = calls->spans.len; i-- && !ret;) {
		const struct dwarf_span *span = &calls->spans.items[i];
		Dwarf_Die call;

		if (elf_vaddr - span->start >= span->size || span->depth >= inner_depth)
			continue;
		inner_depth = span->depth;
		if (!dwarf_offdie(dwarf_cu_getdwarf(function->cu), span->entry_off, &call))
			return -EINVAL;
		ret = dwarf_names_get(&state->names, &call, has_scoped_names(&unit->root), &frame->name) ?:
			      vec_push(frames, *frame) ?: locate_call(state, unit, &call, frame);
	}
	return ret;
}

int dwarf_frames_find(struct dwarf_frames *state, Dwarf_Die *root, uint64_t elf_vaddr,
		      struct dwarf_answer *answer)
{
	struct symbol_frame frame = { 0 };
	const struct dwarf_span *span;
	struct parsed_unit *unit;
	uint64_t file_number;
	Dwarf_Die function;
	int ret;

	if (!dwarf_image_load(state->image, root))
		return -EINVAL;
	unit = enter_unit(state, root);
	ret = unit ? unit->functions.status : -ENOMEM;
	if (!ret && (elf_file_has_changed(unit->split.own.file) ||
		     elf_file_has_changed(state->splits.package.file)))
		return -EINVAL;
	if (!ret && dwarf_lines_find(&unit->lines, elf_vaddr, &file_number, &frame.line))
		ret = set_file(state, unit, file_number, &frame);
	if (ret)
		return ret;
	answer->lacks_split = unit->lacks_split;
	span = dwarf_spans_find(&unit->functions.spans, elf_vaddr);
	if (!span)
		return frame.file ? vec_push(answer->frames, frame) : -ENOENT;
	answer->code = (struct code_range){ span->start, span->start + span->size };
	if (!dwarf_offdie(dwarf_cu_getdwarf(unit->root.cu), span->entry_off, &function))
		return -EINVAL;
	ret = add_calls(state, unit, &function, elf_vaddr, &frame, answer->frames);
	/* The symbol table has a better name for the function itself, and it is seldom missing. */
	if (!ret && dwarf_names_get(&state->names, &function, false, &frame.name) == -ENOMEM)
		ret = -ENOMEM;
	return ret ?: vec_push(answer->frames, frame);
}
