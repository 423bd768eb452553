#include "runtime/v8/naming.h"

#include "base/stub_file.h"
#include "runtime/v8/instructions.h"

#define PAGE_BYTES_MAX (64 * KIB)
#define NO_OFFSET INT32_MIN /* in bytecode; it has no line */

#define NAME_OF_REGEXP "[RegExp]"
#define NAME_OF_STUB "wrapper"
#define NAME_OF_GAP "[unknown]"

struct reading {
	struct v8_process *v8;
	struct v8_codes *codes;
	struct v8_heap heap;
	const struct v8_note *note;
	uint64_t object_id; /* of V8's file */
	uint64_t time_ns;
	struct frame_list *list;
	bool lacks_memory;
};

/* What lies at an address of code. If nothing is set, that is not known. */
struct place {
	const struct v8_builtin *builtin;
	struct v8_code *code; /* it holds until the next place is found */
	bool is_wasm;
	uint64_t start; /* of the builtin or the code */
	int32_t offset; /* from there */
};

static bool has_flag(const struct reading *reading, enum v8_note_flag flag)
{
	return reading->note->flags & flag;
}

static bool add(struct reading *reading, const char *function, const char *file, uint32_t line)
{
	reading->lacks_memory |= frame_list_add(reading->list, function, file, line) != 0;
	return true;
}

/* Takes the native frame away. */
static bool fold(struct reading *reading)
{
	reading->lacks_memory |= frame_list_fold(reading->list) != 0;
	return true;
}

static bool add_builtin(struct reading *reading, const struct v8_builtin *builtin)
{
	return add(reading, reading->v8->builtins.names.data + builtin->name, FRAME_FILE_STUB, 0);
}

static const struct v8_function *find_function(struct reading *reading, struct v8_function_key key)
{
	return v8_function_find(&reading->codes->functions, &reading->heap, key, reading->time_ns);
}

/* The frame's function: certain if BPF has resolved it, and else what its JSFunction says now. */
static struct v8_function_key likely_function(const struct reading *reading)
{
	const struct v8_note *note = reading->note;

	if (!has_flag(reading, V8_NOTE_JAVASCRIPT))
		return (struct v8_function_key){ 0 };
	if (has_flag(reading, V8_NOTE_RESOLVED))
		return (struct v8_function_key){ note->object, note->cookie };
	return v8_function_key_of(&reading->heap, v8_field(&reading->heap, note->object,
							   reading->v8->layout.function_shared));
}

/* The same, but zero unless it is certain. */
static struct v8_function_key sure_function(const struct reading *reading)
{
	if (has_flag(reading, V8_NOTE_JAVASCRIPT) && !has_flag(reading, V8_NOTE_RESOLVED))
		return v8_function_of_stale_frame(&reading->codes->functions, &reading->heap,
						  reading->note);
	return likely_function(reading);
}

/* Where V8 cannot map its file again, it copies the builtins. */
static bool is_copy_of_builtins(struct reading *reading, const struct mapping *mapping)
{
	const struct v8_builtins *builtins = &reading->v8->builtins;
	uint64_t head[ARRAY_SIZE(builtins->block_head)];

	if (mapping->end - mapping->start - builtins->block_bytes >= PAGE_BYTES_MAX)
		return false;
	if (mapping->start != reading->v8->builtins_copy &&
	    (!v8_read_memory(&reading->heap, mapping->start, head, sizeof(head)) ||
	     memcmp(head, builtins->block_head, sizeof(head)) != 0))
		return false;
	reading->v8->builtins_copy = mapping->start;
	return true;
}

static struct place place_in_builtins(const struct reading *reading, uint64_t runtime_addr,
				      uint64_t block_off)
{
	struct place place = { .builtin = v8_builtin_at(&reading->v8->builtins, block_off) };

	if (place.builtin) {
		place.offset = (int32_t)(block_off - place.builtin->start);
		place.start = runtime_addr - (uint64_t)place.offset;
	}
	return place;
}

static bool is_wasm_frame(const struct reading *reading)
{
	for (size_t i = V8_MARKER_WASM_FIRST; reading->note->marker && i <= V8_MARKER_WASM_LAST;
	     i++) {
		if (reading->v8->build.constants[i] == reading->note->marker)
			return true;
	}
	return false;
}

/* WebAssembly lies outside V8's heap, in mappings of its own. Only its frames give it away. */
static struct place find_place(struct reading *reading, const struct mapping *mapping,
			       uint64_t runtime_addr, bool is_sampled_addr)
{
	struct v8_code_query query = { .runtime_addr = runtime_addr };
	struct v8_process *v8 = reading->v8;
	const bool is_in_wasm = is_sampled_addr && reading->note->marker &&
				reading->note->marker == v8->build.constants[V8_MARKER_WASM_FIRST];
	struct v8_code *code;

	if (!mapping || (!mapping_is_jit(mapping) && mapping->object->id != reading->object_id))
		return (struct place){ 0 };
	if (!mapping_is_jit(mapping))
		return place_in_builtins(reading, runtime_addr,
					 mapping_file_off(mapping, runtime_addr) -
						 v8_builtins_file_off(v8));
	if (is_copy_of_builtins(reading, mapping))
		return place_in_builtins(reading, runtime_addr, runtime_addr - mapping->start);
	if (is_in_wasm &&
	    (mapping->start == v8->wasm_mapping || !has_flag(reading, V8_NOTE_INTERRUPTED))) {
		v8->wasm_mapping = mapping->start;
		return (struct place){ .is_wasm = true };
	}
	query.mapping_start = mapping->start;
	query.function = likely_function(reading);
	if (is_sampled_addr && has_flag(reading, V8_NOTE_CODE_HASHED)) {
		query.hashed = reading->note;
		query.ip = runtime_addr + !has_flag(reading, V8_NOTE_INTERRUPTED);
	}
	code = v8_code_find(reading->codes, &v8->code_index, &reading->heap, &query);
	if (code)
		return (struct place){ .code = code,
				       .start = code->start,
				       .offset = (int32_t)(runtime_addr - code->start) };
	if (is_in_wasm)
		v8->wasm_mapping = mapping->start;
	return (struct place){ .is_wasm = mapping->start == v8->wasm_mapping ||
					  (is_sampled_addr && is_wasm_frame(reading)) };
}

/* Asks something of the instruction at or just after a place. `otherwise` if it cannot be read. */
static bool ask_instructions(const struct reading *reading, const struct place *place, size_t ahead,
			     bool (*ask)(struct cursor), bool otherwise)
{
	auto_buf struct buf copy = { 0 };
	const struct buf *bytes = place->code ? &place->code->instructions : &copy;

	if (!place->code && (!place->builtin || !v8_copy_memory(&reading->heap, place->start,
								place->builtin->bytes, &copy)))
		return otherwise;
	return ask(cursor_at(cursor_over(bytes->data, bytes->len), (size_t)place->offset + ahead));
}

static bool is_return_addr(const struct reading *reading, const struct place *place)
{
	return ask_instructions(reading, place, 1, v8_follows_call, true);
}

static bool has_role(const struct place *place, enum v8_builtin_role role)
{
	return place->builtin && place->builtin->role == role;
}

static bool has_kind(const struct place *place, enum v8_code_kind kind)
{
	return place->code && place->code->kind == kind;
}

static bool is_interpreter(const struct place *place)
{
	return has_role(place, V8_BUILTIN_INTERPRETER) || has_kind(place, V8_CODE_INTERPRETER);
}

/* Whether the frame is of the kind, and of the function, that the code at a place would build. */
static bool fits_frame(struct reading *reading, const struct place *place)
{
	const bool is_javascript = has_flag(reading, V8_NOTE_JAVASCRIPT);
	const struct v8_function *function;

	if (has_kind(place, V8_CODE_BASELINE) || has_kind(place, V8_CODE_OPTIMISED)) {
		if (!is_javascript || !place->code->owner.shared)
			return false;
		if (v8_function_is(place->code->owner, likely_function(reading)))
			return true;
		/* The JSFunction may have moved. Other code would seldom have a call just here. */
		return !has_flag(reading, V8_NOTE_RESOLVED) &&
		       place->code->kind == V8_CODE_OPTIMISED && is_return_addr(reading, place);
	}
	if (!is_javascript)
		return place->builtin || place->code || place->is_wasm;
	if (is_interpreter(place))
		return true;
	if (!has_role(place, V8_BUILTIN_PLAIN))
		return false;
	if (!has_flag(reading, V8_NOTE_RESOLVED))
		return true;
	function = find_function(reading, likely_function(reading));
	return !function || !function->name;
}

static bool add_function(struct reading *reading, struct v8_function_key key, int32_t bytecode_off)
{
	const struct v8_function *function = find_function(reading, key);
	const struct v8_builtin *builtin;
	const struct v8_position *row;

	if (!function)
		return false;
	if (!function->name) {
		builtin = v8_builtin_numbered(&reading->v8->builtins, function->builtin);
		return builtin && add_builtin(reading, builtin);
	}
	row = v8_positions_find(&function->lines, bytecode_off);
	return add(reading, function->name, function->file, row ? (uint32_t)row->value : 0);
}

/* The frame keeps its offset from the tagged pointer to the bytecode's array. */
static bool add_interpreted(struct reading *reading)
{
	const int64_t offset = (int64_t)reading->note->bytecode_offset + 1 -
			       reading->v8->build.constants[V8_BYTECODE_HEADER_BYTES];

	return add_function(reading, sure_function(reading),
			    offset <= INT32_MAX ? (int32_t)offset : NO_OFFSET);
}

static bool add_optimised(struct reading *reading, const struct v8_code *code, int32_t offset)
{
	const struct v8_position *row = v8_positions_find(&code->rows, offset);
	uint32_t line = row ? (uint32_t)row->value : 0;

	for (int32_t inlining = row ? row->inlining : V8_NOT_INLINED;;) {
		const struct v8_call *call = &code->calls.items[inlining + 1];

		add(reading, code->text.data + call->name, code->text.data + call->file, line);
		if (inlining == V8_NOT_INLINED)
			return true;
		line = call->caller_line;
		inlining = call->caller;
	}
}

/* Names the code at a place by itself. False if it cannot. */
static bool add_place(struct reading *reading, const struct place *place)
{
	const struct v8_code *code = place->code;
	const struct v8_position *row;

	if (place->builtin)
		return add_builtin(reading, place->builtin);
	if (!code)
		return place->is_wasm && add(reading, V8_NAME_OF_WASM, "", 0);
	switch (code->kind) {
	case V8_CODE_OPTIMISED:
		return add_optimised(reading, code, place->offset);
	case V8_CODE_BASELINE:
		row = v8_positions_find(&code->rows, place->offset);
		return add_function(reading, code->owner, row ? row->value : NO_OFFSET);
	case V8_CODE_REGEXP:
		return add(reading, code->text.len ? code->text.data : NAME_OF_REGEXP, "", 0);
	default:
		return add(reading, NAME_OF_STUB, FRAME_FILE_STUB, 0);
	}
}

/* Names the frame, given the code that owns it. */
static bool add_owner(struct reading *reading, const struct place *place)
{
	if (is_interpreter(place) && has_flag(reading, V8_NOTE_JAVASCRIPT))
		return add_interpreted(reading);
	/* The next frame is the function that the handler works for. */
	if (has_role(place, V8_BUILTIN_HANDLER))
		return fold(reading);
	if (has_kind(place, V8_CODE_REGEXP) && !place->code->text.len)
		v8_code_learn_pattern(&reading->heap, place->code, reading->note->object);
	return add_place(reading, place);
}

/* Names a frame whose owner is not known, as far as the frame itself tells. */
static bool add_orphan(struct reading *reading)
{
	if (!has_flag(reading, V8_NOTE_JAVASCRIPT))
		return true;
	reading->list->lacks_line = true;
	return add_function(reading, sure_function(reading), NO_OFFSET);
}

static bool add_caller_of_frameless(struct reading *reading)
{
	const uint64_t addr = (uint64_t)reading->note->return_addr - 1;
	const struct place caller = find_place(
		reading, address_space_find(&reading->heap.process->mappings, addr), addr, false);

	return fits_frame(reading, &caller) && (!caller.code || is_return_addr(reading, &caller))
		       ? add_owner(reading, &caller)
		       : add_orphan(reading);
}

/*
 * Whether the noted return address lies in the interrupted code itself. It is then left over from a
 * call that this code has made, or is that of a recursion: either way the frame is this code's.
 */
static bool returns_to_itself(const struct reading *reading, const struct place *place)
{
	return place->code &&
	       (uint64_t)reading->note->return_addr - place->start < place->code->instructions.len;
}

static bool name_interrupted(struct reading *reading, const struct place *place)
{
	if (has_flag(reading, V8_NOTE_FRAMELESS))
		return has_role(place, V8_BUILTIN_HANDLER) ? fold(reading)
							   : add_place(reading, place);
	if (has_role(place, V8_BUILTIN_HANDLER) && has_flag(reading, V8_NOTE_JAVASCRIPT))
		return add_interpreted(reading);
	if ((fits_frame(reading, place) || returns_to_itself(reading, place)) &&
	    ask_instructions(reading, place, 0, v8_has_frame_at, true))
		return add_owner(reading, place);
	if (!add_place(reading, place)) {
		/* A perf map may know it, unless the frame has more to tell. */
		if (!has_flag(reading, V8_NOTE_JAVASCRIPT))
			return false;
		add(reading, NAME_OF_GAP, "", 0);
	}
	return add_caller_of_frameless(reading) || add(reading, NAME_OF_GAP, "", 0);
}

static bool name_caller(struct reading *reading, const struct place *place)
{
	if (fits_frame(reading, place))
		return add_owner(reading, place);
	/* A few builtins make calls without a frame. */
	if (place->builtin)
		add_builtin(reading, place->builtin);
	return has_flag(reading, V8_NOTE_JAVASCRIPT) && add_orphan(reading);
}

/* The step in userspace leaves the function unresolved, but BPF may have seen it. */
static struct v8_note resolved_note(const struct runtime_sample *sample,
				    const struct frame_note *words)
{
	struct v8_note note = *(const struct v8_note *)words;
	struct v8_resolution found;

	if ((note.flags & (V8_NOTE_JAVASCRIPT | V8_NOTE_RESOLVED)) != V8_NOTE_JAVASCRIPT)
		return note;
	for (struct cursor items = runtime_side_notes(sample); cursor_left(&items);) {
		cursor_read(&items, &found, sizeof(found));
		if (found.function == note.object) {
			v8_note_resolve(&note, &found);
			break;
		}
	}
	return note;
}

enum cause v8_name_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
			 const struct frame_note *note, struct frame_list *list)
{
	struct v8_process *v8 = sample->instance->data;
	const size_t old_count = list->frames.len;
	const struct v8_note resolved = resolved_note(sample, note);
	struct reading reading = { .v8 = v8,
				   .codes = sample->instance->shared,
				   .heap = { sample->process, &v8->build, &v8->budget },
				   .note = &resolved,
				   .object_id = sample->instance->object_id,
				   .time_ns = sample->record->header.time_ns,
				   .list = list };
	struct place place;
	bool is_named;

	read_budget_refill(&v8->budget, reading.time_ns);
	place = find_place(&reading, frame->mapping, frame->runtime_addr, true);
	is_named = has_flag(&reading, V8_NOTE_INTERRUPTED) ? name_interrupted(&reading, &place)
							   : name_caller(&reading, &place);
	if (is_named && !reading.lacks_memory)
		return CAUSE_NONE;
	/* Generated code that stays without a name is counted as that. */
	return mapping_is_jit(frame->mapping) && list->frames.len == old_count
		       ? CAUSE_NONE
		       : CAUSE_INTERP_UNREADABLE;
}
