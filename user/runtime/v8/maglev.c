#include "runtime/v8/maglev.h"

#include "runtime/v8/instructions.h"

#define EXITS_MAX 16384
#define CALLS_MAX 512
#define OPERATIONS_MAX (4 * MIB) /* in all of one code's translations */
#define OPERATION_COST_BYTES 32
#define OPERANDS_MAX 6

/* The translations come first in the deoptimisation data, and a row for each exit last. */
#define EXITS_AFTER_SHARED 5
#define SAFEPOINT_HEADER_BYTES 16

/* The first opcodes are frames of JavaScript: two of bytecode, and two of builtins. */
#define OPCODES_OF_BYTECODE 2
#define OPCODES_OF_JAVASCRIPT 4

struct exit_row {
	uint64_t bytecode_offset, translation, code_offset; /* small integers */
};

/* Where the code calls the deoptimiser, and the innermost frame there. */
struct exit {
	int32_t code_offset;
	struct v8_position frame;
};

struct maglev {
	const struct v8_version *version;
	struct v8_code *code;
	VEC(struct exit) exits;
	v8_positions points; /* each at the last byte of its instruction */
	size_t operations_left;
};

struct operation {
	uint8_t opcode;
	uint32_t operands[OPERANDS_MAX];
};

static int32_t signed_operand(uint32_t bits)
{
	return bits & 1 ? -(int32_t)(bits >> 1) : (int32_t)(bits >> 1);
}

static struct operation read_operation(const struct maglev *maglev, struct cursor *bytes)
{
	const char *counts = maglev->version->translation_operands;
	struct operation operation = { .opcode = cursor_u8(bytes) };

	for (int i = 0; operation.opcode < strlen(counts) && i < counts[operation.opcode] - '0';
	     i++)
		operation.operands[i] = (uint32_t)cursor_uleb(bytes);
	return operation;
}

/* How many operations are to be taken from the basis. The last opcode, and any beyond, say that. */
static uint32_t count_repeated(const struct maglev *maglev, const struct operation *operation)
{
	const size_t opcode_count = strlen(maglev->version->translation_operands);

	if (operation->opcode >= opcode_count)
		return (uint32_t)(operation->opcode - opcode_count);
	return operation->opcode == opcode_count - 1 ? operation->operands[0] : 0;
}

/* Makes `frame` that of a call from it. The outermost is the owner's. */
static bool enter(struct v8_code *code, const struct operation *operation, bool is_outermost,
		  struct v8_position *frame)
{
	const struct v8_call call = { .literal = signed_operand(operation->operands[1]),
				      .caller = frame->inlining,
				      .caller_line = (uint32_t)frame->value };
	size_t index = 1;

	frame->value = signed_operand(operation->operands[0]);
	if (is_outermost)
		return true;
	while (index < code->calls.len &&
	       memcmp(&code->calls.items[index], &call, sizeof(call)) != 0)
		index++;
	frame->inlining = (int32_t)index - 1;
	return index < code->calls.len || (index < CALLS_MAX && !vec_push(&code->calls, call));
}

/* A translation may repeat what an earlier one, its basis, has in the same places. */
static bool read_translation(struct maglev *maglev, struct cursor bytes, struct v8_position *frame)
{
	const size_t start = bytes.pos;
	const struct operation begin = read_operation(maglev, &bytes);
	struct cursor basis = cursor_at(bytes, start - begin.operands[0]);
	uint32_t frames_left = (uint32_t)signed_operand(begin.operands[2]), repeated = 0;
	bool is_outermost = true;

	*frame = (struct v8_position){ .inlining = V8_NOT_INLINED };
	read_operation(maglev, &basis);
	while (frames_left && maglev->operations_left) {
		struct operation operation = { 0 }, in_basis = read_operation(maglev, &basis);

		maglev->operations_left--;
		if (!repeated) {
			operation = read_operation(maglev, &bytes);
			repeated = count_repeated(maglev, &operation);
		}
		if (bytes.failed || (repeated && basis.failed))
			return false;
		if (repeated) {
			operation = in_basis;
			repeated--;
		}
		frames_left -= operation.opcode < OPCODES_OF_JAVASCRIPT;
		if (operation.opcode >= OPCODES_OF_BYTECODE)
			continue;
		if (!enter(maglev->code, &operation, is_outermost, frame))
			return false;
		is_outermost = false;
	}
	return !frames_left && !is_outermost;
}

static bool read_exits(struct maglev *maglev, const struct v8_heap *heap)
{
	const uint64_t data = maglev->code->data;
	const int64_t first = maglev->version->deopt_shared + EXITS_AFTER_SHARED;
	const int64_t bytes = 8 * (v8_small_integer(v8_field(heap, data, V8_ARRAY_LENGTH)) - first);
	auto_buf struct buf translations = { 0 };
	auto_buf struct buf table = { 0 };
	struct exit_row row;

	if (bytes > (int64_t)(EXITS_MAX * sizeof(row)) || bytes % (int64_t)sizeof(row) ||
	    !v8_copy_byte_array(heap, v8_element(heap, data, 0), &translations) ||
	    !v8_copy_memory(heap, v8_field_addr(data, V8_ARRAY_DATA + 8 * (uint64_t)first), bytes,
			    &table))
		return false;
	for (struct cursor rows = cursor_over(table.data, table.len); cursor_left(&rows);) {
		struct exit exit;

		cursor_read(&rows, &row, sizeof(row));
		exit.code_offset = v8_small_integer(row.code_offset);
		if (!read_translation(maglev,
				      cursor_at(cursor_over(translations.data, translations.len),
						(uint32_t)v8_small_integer(row.translation)),
				      &exit.frame) ||
		    vec_push(&maglev->exits, exit))
			return false;
	}
	return true;
}

static bool add_point(struct maglev *maglev, uint64_t end, const struct exit *exit)
{
	struct v8_position point = exit->frame;

	point.offset = (int32_t)end - 1;
	return end <= maglev->code->instructions.len && !vec_push(&maglev->points, point);
}

/* The table of safepoints follows the instructions. A row gives a return address its exit. */
static bool add_calls(struct maglev *maglev, const struct v8_heap *heap)
{
	const uint64_t addr = maglev->code->start + maglev->code->instructions.len;
	uint32_t header[SAFEPOINT_HEADER_BYTES / sizeof(uint32_t)];
	size_t offset_bytes, index_bytes, row_bytes;
	auto_buf struct buf table = { 0 };
	uint32_t count, form;

	if (!v8_read_memory(heap, addr, header, sizeof(header)))
		return false;
	count = header[maglev->version->safepoint_count_word];
	form = header[maglev->version->safepoint_count_word + 1];
	if (!(form & 1))
		return true; /* none has an exit */
	offset_bytes = form >> 4 & 7;
	index_bytes = form >> 7 & 7;
	row_bytes = 2 * offset_bytes + index_bytes + 1 + (form >> 1 & 7);
	if (count > EXITS_MAX ||
	    !v8_copy_memory(heap, addr + sizeof(header), (int64_t)(count * row_bytes), &table))
		return false;
	for (struct cursor rows = cursor_over(table.data, table.len); cursor_left(&rows);) {
		struct cursor row = cursor_take(&rows, row_bytes);
		const uint64_t end = cursor_uint(&row, offset_bytes);
		const uint64_t number = cursor_uint(&row, index_bytes); /* from 1; 0 for none */

		if (number > maglev->exits.len ||
		    (number && !add_point(maglev, end, &maglev->exits.items[number - 1])))
			return false;
	}
	return true;
}

/* A check is a branch to an exit. The exits lie in order, after all other instructions. */
static bool add_checks(struct maglev *maglev)
{
	const struct buf *instructions = &maglev->code->instructions;
	struct cursor code = cursor_over(instructions->data, instructions->len);
	size_t target;

	while (v8_next_branch(&code, &target)) {
		const size_t after = vec_upper_bound(&maglev->exits, code_offset, (int32_t)target);
		const struct exit *exit = after ? &maglev->exits.items[after - 1] : NULL;

		if (exit && (size_t)exit->code_offset == target &&
		    !add_point(maglev, code.pos, exit))
			return false;
	}
	return true;
}

/* The position of `frame` in the innermost call that `other` lies in too. */
static struct v8_position common_frame(const struct v8_code *code, struct v8_position frame,
				       int32_t other)
{
	while (frame.inlining != other) {
		const struct v8_call *inner = &code->calls.items[MAX(frame.inlining, other) + 1];

		if (other > frame.inlining) {
			other = inner->caller;
		} else {
			frame.value = (int32_t)inner->caller_line;
			frame.inlining = inner->caller;
		}
	}
	return frame;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_position *)a)->offset,
		       ((const struct v8_position *)b)->offset);
}

static bool make_rows(struct maglev *maglev)
{
	vec_sort(&maglev->points, compare_offsets);
	vec_for_each(point, &maglev->points) {
		struct v8_position beyond = common_frame(
			maglev->code, *point,
			point == vec_last(&maglev->points) ? V8_NOT_INLINED : point[1].inlining);

		beyond.offset++;
		if (vec_push(&maglev->code->rows, *point) || vec_push(&maglev->code->rows, beyond))
			return false;
	}
	return true;
}

bool v8_maglev_read(const struct v8_heap *heap, struct v8_code *code)
{
	struct maglev maglev = { .version = heap->build->version,
				 .code = code,
				 .operations_left = OPERATIONS_MAX };
	const bool is_read = maglev.version->translation_operands && !vec_resize(&code->calls, 1) &&
			     read_exits(&maglev, heap) && add_calls(&maglev, heap) &&
			     add_checks(&maglev) && make_rows(&maglev);

	vec_free(&maglev.exits);
	vec_free(&maglev.points);
	return read_budget_spend(heap->budget, (OPERATIONS_MAX - maglev.operations_left) *
						       OPERATION_COST_BYTES) &&
	       is_read;
}
