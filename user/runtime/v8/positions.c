#include "runtime/v8/positions.h"

#define FUNCTION_ENTRY (-1) /* the offset at which a table starts */
#define PREFIX_COUNT 4	    /* Wide, ExtraWide, and the debugger's forms of them */

struct v8_position v8_position_of(uint64_t packed)
{
	/* The lowest bit marks a line of V8's own source. */
	if (packed & 1)
		return (struct v8_position){ .value = -1, .inlining = V8_NOT_INLINED };
	return (struct v8_position){ .value = (int32_t)(packed >> 1 & 0x3fffffff) - 1,
				     .inlining = (int32_t)(packed >> 31 & 0xffff) - 1 };
}

/* Each entry is two differences from the one before. Flags take the lowest bits of the first. */
bool v8_positions_decode(const struct v8_version *version, struct cursor table, v8_positions *rows)
{
	int64_t offset = FUNCTION_ENTRY;
	uint64_t packed = 0;

	while (cursor_left(&table)) {
		const uint64_t distance =
			cursor_uleb(&table) >> (version->positions_have_flag_bits ? 2 : 1);
		const uint64_t zigzag = cursor_uleb(&table);
		struct v8_position row;

		if (table.failed || distance > INT32_MAX || offset + (int64_t)distance > INT32_MAX)
			return false;
		offset += (int64_t)distance;
		packed += zigzag >> 1 ^ -(zigzag & 1);
		row = v8_position_of(packed);
		row.offset = (int32_t)offset;
		if (vec_push(rows, row))
			return false;
	}
	return true;
}

static void skip_bytecode(const struct v8_build *build, struct cursor *bytecode)
{
	uint8_t opcode = cursor_u8(bytecode), scale = 0;

	if (opcode < PREFIX_COUNT) {
		scale = 1 + opcode % 2;
		opcode = cursor_u8(bytecode);
	}
	/* A length of zero, which no bytecode has, fails the cursor. */
	cursor_skip(bytecode, (uint64_t)build->bytecode_bytes[scale][opcode] - 1);
}

bool v8_positions_decode_baseline(const struct v8_build *build, struct cursor table,
				  struct cursor bytecode, v8_positions *rows)
{
	struct v8_position row = { 0, FUNCTION_ENTRY, V8_NOT_INLINED };

	while (!bytecode.failed && !vec_push(rows, row)) {
		const uint64_t code_bytes = cursor_uleb(&table);

		if (table.failed || code_bytes > V8_TABLE_BYTES_MAX - (uint64_t)row.offset)
			return false;
		if (!cursor_left(&table))
			return !cursor_left(&bytecode);
		row.offset += (int32_t)code_bytes;
		row.value = (int32_t)bytecode.pos;
		skip_bytecode(build, &bytecode);
	}
	return false;
}

const struct v8_position *v8_positions_find(const v8_positions *rows, int32_t code_off)
{
	const size_t after = vec_upper_bound(rows, offset, code_off);

	return after ? &rows->items[after - 1] : NULL;
}
