/*
 * Holds kprof's numbers for one version of Python against that version's own headers, which it is
 * compiled with. It prints those that differ, and then how many it checked.
 */
#if __has_include(<internal/pycore_runtime.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "runtime/python/versions.h"

static int checked;

static void check(const char *name, size_t ours, size_t theirs)
{
	checked++;
	if (ours != theirs)
		printf("%s is %zu, not %zu\n", name, theirs, ours);
}

#define SAME(ours, theirs) check(#theirs, ours, theirs)
#define AT(ours, type, field) check(#type "." #field, ours, offsetof(type, field))
/* The field must also lie within what is read of its structure. */
#define IN(ours, size, type, field)                                                                \
	(AT(ours, type, field), SAME(1, (ours) + sizeof(((type *)0)->field) <= (size)))

static unsigned int state_bits(PyASCIIObject string)
{
	unsigned int bits;

	memcpy(&bits, &string.state, sizeof(bits));
	return bits;
}

static void check_strings(const struct python_layout *l)
{
	SAME(l->ascii_bytes, sizeof(PyASCIIObject));
	SAME(l->compact_bytes, sizeof(PyCompactUnicodeObject));
	AT(PYTHON_OBJECT_SIZE, PyASCIIObject, length);
	AT(PYTHON_OBJECT_SIZE, PyVarObject, ob_size);
	AT(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
	AT(PYTHON_STRING_STATE, PyASCIIObject, state);
	SAME(4, PYTHON_STRING_CHAR_BYTES(
			state_bits((PyASCIIObject){ .state.kind = PyUnicode_4BYTE_KIND })));
	SAME(1, PYTHON_STRING_IS_COMPACT(state_bits((PyASCIIObject){ .state.compact = 1 })));
	SAME(1, PYTHON_STRING_IS_ASCII(state_bits((PyASCIIObject){ .state.ascii = 1 })));
}

static void check_threads(const struct python_version *version)
{
	const struct python_layout *l = &version->layout;

	IN(l->thread_next, l->thread_id, PyThreadState, next);
	AT(l->thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION >= 11
	IN(l->thread_native_id, l->thread_id + 16U, PyThreadState, native_thread_id);
#endif
#if PY_MINOR_VERSION <= 12
	AT(version->runtime_interpreters, _PyRuntimeState, interpreters.head);
	AT(l->interpreter_next, PyInterpreterState, next);
	IN(l->thread_cframe, l->thread_id, PyThreadState, cframe);
#else
	AT(0, _PyRuntimeState, debug_offsets.cookie);
	SAME(0, strcmp(PYTHON_TABLE_COOKIE, _Py_Debug_Cookie) != 0);
	AT(PYTHON_TABLE_FREE_THREADED, _Py_DebugOffsets, free_threaded);
	AT(PYTHON_TABLE_RUNTIME_INTERPRETERS, _Py_DebugOffsets, runtime_state.interpreters_head);
	AT(PYTHON_TABLE_INTERPRETER_NEXT, _Py_DebugOffsets, interpreter_state.next);
	AT(PYTHON_TABLE_INTERPRETER_THREADS, _Py_DebugOffsets, interpreter_state.threads_head);
	IN(l->thread_frame, l->thread_id, PyThreadState, current_frame);
#endif
#if PY_MINOR_VERSION == 10
	AT(l->interpreter_threads, PyInterpreterState, tstate_head);
	IN(l->thread_frame, l->thread_id, PyThreadState, frame);
	AT(l->cframe_previous, CFrame, previous);
#elif PY_MINOR_VERSION <= 12
	AT(l->interpreter_threads, PyInterpreterState, threads.head);
	AT(l->cframe_previous, _PyCFrame, previous);
	IN(l->cframe_frame, l->cframe_previous, _PyCFrame, current_frame);
#endif
}

static void check_frames(const struct python_layout *l)
{
#if PY_MINOR_VERSION == 10
	IN(l->frame_previous, l->frame_bytes, PyFrameObject, f_back);
	IN(l->frame_code, l->frame_bytes, PyFrameObject, f_code);
	IN(l->frame_instruction, l->frame_bytes, PyFrameObject, f_lasti);
	IN(l->frame_generator, l->frame_bytes, PyFrameObject, f_gen);
	IN(l->frame_stack_depth, l->frame_bytes, PyFrameObject, f_stackdepth);
#elif PY_MINOR_VERSION <= 12
	IN(l->frame_previous, l->frame_bytes, _PyInterpreterFrame, previous);
	IN(l->frame_code, l->frame_bytes, _PyInterpreterFrame, f_code);
	IN(l->frame_instruction, l->frame_bytes, _PyInterpreterFrame, prev_instr);
#else
	IN(l->frame_previous, l->frame_bytes, _PyInterpreterFrame, previous);
	IN(l->frame_code, l->frame_bytes, _PyInterpreterFrame, f_executable);
	IN(l->frame_instruction, l->frame_bytes, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 11
	IN(l->frame_owner, l->frame_bytes, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION == 11
	SAME(PYTHON_OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
	IN(l->frame_is_entry, l->frame_bytes, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
	SAME(PYTHON_OWNED_BY_C_STACK, FRAME_OWNED_BY_CSTACK);
#endif
}

static void check_code(const struct python_layout *l)
{
	SAME(PYTHON_CODE_UNIT_BYTES, sizeof(_Py_CODEUNIT));
	IN(l->code_file, l->code_bytes, PyCodeObject, co_filename);
	IN(l->code_lines, l->code_bytes, PyCodeObject, co_linetable);
	IN(l->code_first_line, l->code_bytes, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 10
	IN(l->code_name, l->code_bytes, PyCodeObject, co_name);
#else
	IN(l->code_name, l->code_bytes, PyCodeObject, co_qualname);
	IN(l->code_first_traceable, l->code_bytes, PyCodeObject, _co_firsttraceable);
	AT(l->code_bytes, PyCodeObject, co_code_adaptive);
#endif
}

int main(void)
{
	const struct python_version *version = python_version_find(PY_MINOR_VERSION);

	check_strings(&version->layout);
	check_threads(version);
	check_frames(&version->layout);
	check_code(&version->layout);
	printf("%d checked\n", checked);
	return 0;
}
#endif
