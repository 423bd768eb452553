/*
 * The layout of each version, which is the same on x86-64 and arm64.
 * tests/workloads/python/offsets.c holds every number against that version's own headers.
 */
#pragma once

#include "wire/python_tables.h"

struct python_version {
	struct python_layout layout;
	__u16 runtime_interpreters; /* in _PyRuntime */
};

/*
 * From 3.13 on, the large structures differ between builds, and _PyRuntime starts with a table of
 * their offsets. These are positions in that table.
 */
#define PYTHON_TABLE_COOKIE "xdebugpy"
#define PYTHON_TABLE_FREE_THREADED 16
#define PYTHON_TABLE_RUNTIME_INTERPRETERS 40
#define PYTHON_TABLE_INTERPRETER_NEXT 64
#define PYTHON_TABLE_INTERPRETER_THREADS 72

/* Of Python 3.`minor`; NULL if it is not known. */
const struct python_version *python_version_find(unsigned int minor);
