#include "runtime/python/versions.h"

#include "base/macros.h"

/* clang-format off */
static const struct python_version versions[] = {
	{ { .minor = 10, .interpreter_next = 0, .interpreter_threads = 8,
	    .thread_next = 8, .thread_id = 176, .thread_cframe = 48, .thread_frame = 24,
	    .cframe_previous = 8,
	    .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	    .frame_generator = 88, .frame_stack_depth = 80, .frame_bytes = 104,
	    .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
	    .code_bytes = 128,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 32 },
	{ { .minor = 11, .interpreter_next = 0, .interpreter_threads = 16,
	    .thread_next = 8, .thread_id = 152, .thread_native_id = 160, .thread_cframe = 56,
	    .cframe_previous = 16, .cframe_frame = 8,
	    .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_is_entry = 68,
	    .frame_owner = 69, .frame_bytes = 72,
	    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
	    .code_first_traceable = 168, .code_bytes = 184,
	    .ascii_bytes = 48, .compact_bytes = 72 },
	  .runtime_interpreters = 40 },
	{ { .minor = 12, .interpreter_next = 0, .interpreter_threads = 72,
	    .thread_next = 8, .thread_id = 136, .thread_native_id = 144, .thread_cframe = 56,
	    .cframe_previous = 8, .cframe_frame = 0,
	    .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	    .frame_bytes = 72,
	    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
	    .code_first_traceable = 176, .code_bytes = 192,
	    .ascii_bytes = 40, .compact_bytes = 56 },
	  .runtime_interpreters = 40 },
	{ .layout = { .minor = 13,
	    .thread_next = 8, .thread_id = 152, .thread_native_id = 160, .thread_frame = 72,
	    .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
	    .frame_bytes = 72,
	    .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 68,
	    .code_first_traceable = 184, .code_bytes = 200,
	    .ascii_bytes = 40, .compact_bytes = 56 } },
};
/* clang-format on */

const struct python_version *python_version_find(unsigned int minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].layout.minor == minor)
			return &versions[i];
	}
	return NULL;
}
