#include "runtime/python/versions.h"

#include "base/macros.h"

#define TABLE_COOKIE "xdebugpy"
#define TABLE_FREE_THREADED 16
#define TABLE_MINOR_MIN 13

/* clang-format off */
static const struct python_version fixed[TABLE_MINOR_MIN - PYTHON_MINOR_MIN] = {
	{ { .minor = 8, .object_bytes = 16, .interpreter_next = 0, .interpreter_threads = 8,
	    .thread_next = 8, .thread_id = 176, .thread_frame = 24,
	    .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
	    .frame_generator = 96, .frame_is_executing = 116, .frame_bytes = 120,
	    .frame_locals = 360,
	    .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
	    .code_bytes = 128,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 32, .type_shared_keys = 856 },
	{ { .minor = 9, .object_bytes = 16, .interpreter_next = 0, .interpreter_threads = 8,
	    .thread_next = 8, .thread_id = 176, .thread_frame = 24,
	    .frame_previous = 24, .frame_code = 32, .frame_instruction = 104,
	    .frame_generator = 96, .frame_is_executing = 116, .frame_bytes = 120,
	    .frame_locals = 360,
	    .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
	    .code_bytes = 128,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 32, .type_shared_keys = 848 },
	{ { .minor = 10, .object_bytes = 16, .interpreter_next = 0, .interpreter_threads = 8,
	    .thread_next = 8, .thread_id = 176, .thread_cframe = 48, .thread_frame = 24,
	    .cframe_previous = 8,
	    .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	    .frame_generator = 88, .frame_stack_depth = 80, .frame_bytes = 104, .frame_locals = 352,
	    .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
	    .code_bytes = 128,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 32, .type_shared_keys = 856 },
	{ { .minor = 11, .object_bytes = 16, .interpreter_next = 0, .interpreter_threads = 16,
	    .thread_next = 8, .thread_id = 152, .thread_native_id = 160, .thread_cframe = 56,
	    .cframe_previous = 16, .cframe_frame = 8,
	    .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_is_entry = 68,
	    .frame_owner = 69, .frame_bytes = 72, .frame_locals = 72,
	    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
	    .code_first_traceable = 168, .code_bytes = 184,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 40, .type_shared_keys = 856 },
	{ { .minor = 12, .object_bytes = 16, .interpreter_next = 0, .interpreter_threads = 72,
	    .thread_next = 8, .thread_id = 136, .thread_native_id = 144, .thread_cframe = 56,
	    .cframe_previous = 8, .cframe_frame = 0,
	    .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	    .frame_bytes = 72, .frame_locals = 72,
	    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
	    .code_first_traceable = 176, .code_bytes = 192,
	    .ascii_bytes = 40, .compact_bytes = 56 },
	  .runtime_interpreters = 40, .type_shared_keys = 864 },
};

#define FIELD(member) offsetof(struct python_version, member), \
		      sizeof(((struct python_version *)0)->member)

/* Where each version's table has a number; 0 if it has none. */
static const struct table_entry {
	size_t offset, size;
	uint16_t positions[PYTHON_MINOR_MAX - TABLE_MINOR_MIN + 1];
} entries[] = {
	{ FIELD(runtime_interpreters),		{  40,  40 } },
	{ FIELD(layout.interpreter_next),	{  64,  64 } },
	{ FIELD(layout.interpreter_threads),	{  72,  72 } },
	{ FIELD(layout.thread_next),		{ 168, 192 } },
	{ FIELD(layout.thread_frame),		{ 184, 208 } },
	{ FIELD(layout.thread_id),		{ 192, 216 } },
	{ FIELD(layout.thread_native_id),	{ 200, 224 } },
	{ FIELD(layout.frame_previous),		{ 232, 256 } },
	{ FIELD(layout.frame_code),		{ 240, 264 } },
	{ FIELD(layout.frame_instruction),	{ 248, 272 } },
	{ FIELD(layout.frame_locals),		{ 256, 280 } },
	{ FIELD(layout.frame_owner),		{ 264, 288 } },
	{ FIELD(layout.frame_copy_index),	{   0, 304 } },
	{ FIELD(layout.code_file),		{ 280, 320 } },
	{ FIELD(layout.code_name),		{ 296, 336 } },
	{ FIELD(layout.code_lines),		{ 304, 344 } },
	{ FIELD(layout.code_first_line),	{ 312, 352 } },
	{ FIELD(layout.code_bytes),		{ 344, 384 } },
	{ FIELD(layout.code_copies),		{   0, 392 } },
	{ FIELD(layout.object_bytes),		{ 352, 400 } },
	{ FIELD(layout.ascii_bytes),		{ 560, 640 } },
};
/* clang-format on */

static uint64_t table_number(struct cursor *table, size_t position)
{
	cursor_seek(table, position);
	return cursor_u64(table);
}

/* Adds what the table leaves out. False unless each field lies in what the walk reads. */
static bool complete(struct python_version *version, bool is_free_threaded)
{
	struct python_layout *layout = &version->layout;

	version->type_shared_keys = 864;
	layout->frame_bytes = (__u8)layout->frame_locals;
	layout->code_first_traceable = (__u8)((layout->code_copies ?: layout->code_bytes) - 16);
	layout->compact_bytes = (__u8)(layout->ascii_bytes + 16);
	/* There the first of a string's bit fields is a whole byte. */
	layout->string_state_shift = is_free_threaded && layout->minor >= 14 ? 6 : 0;
	return layout->frame_locals <= PYTHON_FRAME_BYTES_MAX &&
	       layout->frame_owner < layout->frame_bytes && layout->thread_frame &&
	       layout->thread_frame < layout->thread_id &&
	       layout->code_lines < layout->code_bytes &&
	       layout->ascii_bytes == layout->object_bytes + PYTHON_STRING_STATE + 8;
}

static bool read_table(unsigned int minor, struct cursor table, struct python_version *version)
{
	const void *cookie = cursor_bytes(&table, strlen(TABLE_COOKIE));

	if (!cookie || memcmp(cookie, TABLE_COOKIE, strlen(TABLE_COOKIE)) != 0)
		return false;
	*version = (struct python_version){ .layout.minor = (__u8)minor };
	for (const struct table_entry *entry = entries; entry < entries + ARRAY_SIZE(entries);
	     entry++) {
		const size_t position = entry->positions[minor - TABLE_MINOR_MIN];
		const uint64_t number = position ? table_number(&table, position) : 0;

		if (number >> 8 * entry->size)
			return false;
		memcpy((char *)version + entry->offset, &number, entry->size);
	}
	return !table.failed && complete(version, table_number(&table, TABLE_FREE_THREADED));
}

bool python_version_find(unsigned int minor, struct cursor runtime, struct python_version *version)
{
	if (minor < PYTHON_MINOR_MIN || minor > PYTHON_MINOR_MAX)
		return false;
	if (minor >= TABLE_MINOR_MIN)
		return read_table(minor, runtime, version);
	*version = fixed[minor - PYTHON_MINOR_MIN];
	return true;
}
