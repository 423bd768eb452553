/*
 * Holds kprof's numbers for one version of Python against that version's own headers, which it is
 * compiled with. Its input is the start of _PyRuntime, in hex. It prints the numbers that differ,
 * and then how many it checked.
 */
#if __has_include(<internal/pycore_pystate.h>)
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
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

static unsigned int state_bits(const struct python_layout *l, PyASCIIObject string)
{
	unsigned int bits;

	memcpy(&bits, &string.state, sizeof(bits));
	return bits >> l->string_state_shift;
}

static void check_strings(const struct python_layout *l)
{
	SAME(l->ascii_bytes, sizeof(PyASCIIObject));
	SAME(l->compact_bytes, sizeof(PyCompactUnicodeObject));
	AT(l->object_bytes, PyASCIIObject, length);
	AT(l->object_bytes, PyVarObject, ob_size);
	AT(l->object_bytes + PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
	AT(l->object_bytes + PYTHON_STRING_STATE, PyASCIIObject, state);
	SAME(4, PYTHON_STRING_CHAR_BYTES(
			state_bits(l, (PyASCIIObject){ .state.kind = PyUnicode_4BYTE_KIND })));
	SAME(1, PYTHON_STRING_IS_COMPACT(state_bits(l, (PyASCIIObject){ .state.compact = 1 })));
	SAME(1, PYTHON_STRING_IS_ASCII(state_bits(l, (PyASCIIObject){ .state.ascii = 1 })));
}

static void check_objects(const struct python_version *version)
{
	const int header = version->layout.object_bytes;

	AT(header + PYTHON_OBJECT_TYPE, PyObject, ob_type);
	AT(header + PYTHON_TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
	AT(header + PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
	AT(header + PYTHON_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
	AT(header + version->type_shared_keys, PyHeapTypeObject, ht_cached_keys);
	AT(header + PYTHON_DICT_KEYS, PyDictObject, ma_keys);
	AT(header + PYTHON_DICT_VALUES, PyDictObject, ma_values);
#if PY_MINOR_VERSION <= 11
	AT(header + PYTHON_INT_DIGITS, PyLongObject, ob_digit);
#else
	AT(header + PYTHON_INT_DIGITS, PyLongObject, long_value.ob_digit);
#endif
}

static void check_threads(const struct python_version *version)
{
	const struct python_layout *l = &version->layout;

	AT(version->runtime_interpreters, _PyRuntimeState, interpreters.head);
	AT(l->interpreter_next, PyInterpreterState, next);
	IN(l->thread_next, l->thread_id, PyThreadState, next);
	AT(l->thread_id, PyThreadState, thread_id);
#if PY_MINOR_VERSION <= 10
	AT(l->interpreter_threads, PyInterpreterState, tstate_head);
	IN(l->thread_frame, l->thread_id, PyThreadState, frame);
#else
	AT(l->interpreter_threads, PyInterpreterState, threads.head);
	IN(l->thread_native_id, l->thread_id + 16U, PyThreadState, native_thread_id);
#endif
#if PY_MINOR_VERSION >= 13
	IN(l->thread_frame, l->thread_id, PyThreadState, current_frame);
#elif PY_MINOR_VERSION >= 11
	IN(l->thread_cframe, l->thread_id, PyThreadState, cframe);
	AT(l->cframe_previous, _PyCFrame, previous);
	IN(l->cframe_frame, l->cframe_previous, _PyCFrame, current_frame);
#elif PY_MINOR_VERSION == 10
	IN(l->thread_cframe, l->thread_id, PyThreadState, cframe);
	AT(l->cframe_previous, CFrame, previous);
#endif
}

static void check_frames(const struct python_layout *l)
{
#if PY_MINOR_VERSION <= 10
	IN(l->frame_previous, l->frame_bytes, PyFrameObject, f_back);
	IN(l->frame_code, l->frame_bytes, PyFrameObject, f_code);
	IN(l->frame_instruction, l->frame_bytes, PyFrameObject, f_lasti);
	IN(l->frame_generator, l->frame_bytes, PyFrameObject, f_gen);
	AT(l->frame_locals, PyFrameObject, f_localsplus);
#else
	IN(l->frame_previous, l->frame_bytes, _PyInterpreterFrame, previous);
	IN(l->frame_owner, l->frame_bytes, _PyInterpreterFrame, owner);
	AT(l->frame_locals, _PyInterpreterFrame, localsplus);
	SAME(1, l->frame_bytes <= PYTHON_FRAME_BYTES_MAX);
#endif
#if PY_MINOR_VERSION <= 9
	IN(l->frame_is_executing, l->frame_bytes, PyFrameObject, f_executing);
#elif PY_MINOR_VERSION == 10
	IN(l->frame_stack_depth, l->frame_bytes, PyFrameObject, f_stackdepth);
#elif PY_MINOR_VERSION <= 12
	IN(l->frame_code, l->frame_bytes, _PyInterpreterFrame, f_code);
	IN(l->frame_instruction, l->frame_bytes, _PyInterpreterFrame, prev_instr);
#else
	IN(l->frame_code, l->frame_bytes, _PyInterpreterFrame, f_executable);
	IN(l->frame_instruction, l->frame_bytes, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
	SAME(PYTHON_OWNED_BY_GENERATOR, FRAME_OWNED_BY_GENERATOR);
	IN(l->frame_is_entry, l->frame_bytes, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 14
	SAME(PYTHON_OWNED_BY_C_STACK, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
	SAME(PYTHON_OWNED_BY_C_STACK, FRAME_OWNED_BY_CSTACK);
#endif
}

static void check_code(const struct python_layout *l)
{
	SAME(PYTHON_CODE_UNIT_BYTES, sizeof(_Py_CODEUNIT));
	IN(l->code_file, l->code_bytes, PyCodeObject, co_filename);
	IN(l->code_first_line, l->code_bytes, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION <= 9
	IN(l->code_lines, l->code_bytes, PyCodeObject, co_lnotab);
#else
	IN(l->code_lines, l->code_bytes, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
	IN(l->code_name, l->code_bytes, PyCodeObject, co_name);
#else
	IN(l->code_name, l->code_bytes, PyCodeObject, co_qualname);
	IN(l->code_first_traceable, l->code_bytes, PyCodeObject, _co_firsttraceable);
	AT(l->code_bytes, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
	IN(l->frame_copy_index, l->frame_bytes, _PyInterpreterFrame, tlbc_index);
	IN(l->code_copies, l->code_bytes, PyCodeObject, co_tlbc);
	AT(PYTHON_COPIES_ENTRIES, _PyCodeArray, entries);
#else
	SAME(l->code_copies, 0);
#endif
}

int main(void)
{
	unsigned char runtime[1024];
	struct python_version version;
	size_t size = 0;

	while (size < sizeof(runtime) && scanf("%2hhx", &runtime[size]) == 1)
		size++;
	if (!python_version_find(PY_MINOR_VERSION, cursor_over(runtime, size), &version))
		return 1;
	check_strings(&version.layout);
	check_objects(&version);
	check_threads(&version);
	check_frames(&version.layout);
	check_code(&version.layout);
	printf("%d checked\n", checked);
	return 0;
}
#endif
