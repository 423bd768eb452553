/*
 * The layout of each version, which is the same on x86-64 and arm64.
 * tests/workloads/python/offsets.c holds every number against that version's own headers.
 */
#pragma once

#include "base/io/cursor.h"
#include "wire/python_tables.h"

#define PYTHON_MINOR_MIN 8
#define PYTHON_MINOR_MAX 14

struct python_version {
	struct python_layout layout;
	__u16 runtime_interpreters; /* in _PyRuntime */
	/* In a class, from the end of its header: the keys of its instances' attributes. */
	__u16 type_shared_keys;
};

/* What all versions share, counted from the end of an object's header. */
#define PYTHON_OBJECT_TYPE (-8)
#define PYTHON_TYPE_BASIC_SIZE 16
#define PYTHON_TYPE_FLAGS 152
#define PYTHON_TYPE_DICT_OFFSET 272
#define PYTHON_DICT_KEYS 16
#define PYTHON_DICT_VALUES 24
#define PYTHON_INT_DIGITS 8

/*
 * Of Python 3.`minor`. From 3.13 on, `runtime` must hold the start of _PyRuntime, which is a table
 * of offsets: _Py_DebugOffsets. False if the version is not known, or its table makes no sense.
 */
bool python_version_find(unsigned int minor, struct cursor runtime, struct python_version *version);
