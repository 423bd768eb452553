#include "runtime/python/lines.h"

/* From 3.11 on: an entry's first byte has the top bit, a form and a length. */
enum location_form {
	FORM_ONE_LINE = 10, /* to 12, for as many lines on; those below stay on the line */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LOCATION = 15,
};

#define NO_LINE_3_10 (-128)

/* A run of instructions, and how far its line is from the last run's. */
struct run {
	int64_t code_bytes, line_delta;
};

/* Six bits a byte, low ones first. The lowest of all is the sign. */
static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 64;

	for (unsigned int shift = 0; byte & 64 && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 63) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static struct run read_location(struct cursor *table)
{
	struct run run = { 0 };
	unsigned int form;
	uint8_t first;

	/* What is left of the last entry is its columns. */
	do
		first = cursor_u8(table);
	while (!(first & 0x80) && !table->failed);
	form = first >> 3 & 15;
	run.code_bytes = ((first & 7) + INT64_C(1)) * PYTHON_CODE_UNIT_BYTES;
	if (form == FORM_NO_COLUMNS || form == FORM_LONG)
		run.line_delta = read_signed(table);
	else if (form >= FORM_ONE_LINE && form != FORM_NO_LOCATION)
		run.line_delta = form - FORM_ONE_LINE;
	return run;
}

static struct run read_pair(struct cursor *table)
{
	const uint8_t code_bytes = cursor_u8(table);
	const int8_t delta = (int8_t)cursor_u8(table);

	return (struct run){ code_bytes, delta == NO_LINE_3_10 ? 0 : delta };
}

/* Before 3.10 a pair tells where the next line starts, and the last line has no end. */
static bool follow_line_starts(struct cursor *table, bool is_whole, int64_t left_bytes,
			       int64_t *line)
{
	while (cursor_left(table) >= 2) {
		left_bytes -= cursor_u8(table);
		if (left_bytes < 0)
			return true;
		*line += (int8_t)cursor_u8(table);
	}
	return is_whole && !table->failed;
}

bool python_find_line(unsigned int minor, struct cursor *table, bool is_whole,
		      const struct python_frame *frame, uint32_t *line)
{
	int64_t left_bytes = (int64_t)frame->instruction * PYTHON_CODE_UNIT_BYTES;
	int64_t found = frame->first_line;

	if (minor < 10 && !follow_line_starts(table, is_whole, left_bytes, &found))
		return false;
	while (minor >= 10 && left_bytes >= 0) {
		const struct run run = minor == 10 ? read_pair(table) : read_location(table);

		if (table->failed)
			return false;
		left_bytes -= run.code_bytes;
		found += run.line_delta;
	}
	*line = found > 0 && found <= INT32_MAX ? (uint32_t)found : 0;
	return true;
}
