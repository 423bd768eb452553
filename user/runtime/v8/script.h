/*
 * A script: its file's name, and what a position in its source means. V8 works out lines only when
 * it needs them, so the source itself is read, once, and only an index of it is kept.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/v8/classes.h"
#include "runtime/v8/heap.h"

#define V8_SOURCE_UNITS_MAX (64 * MIB) /* a longer script has no lines and no classes */

struct v8_script {
	char *file;
	int32_t line_offset;
	VEC(struct { uint32_t start; }) lines; /* empty if the source could not be read */
	class_spans classes;
};

void v8_scripts_init(struct cache *scripts);

/* What the Script at this address says, or NULL. It holds until the next call. */
const struct v8_script *v8_script_find(struct cache *scripts, const struct v8_heap *heap,
				       uint64_t object);

/* Counted from 1; 0 if it is not known. */
uint32_t v8_script_line(const struct v8_script *script, int32_t position);

/* Appends the name of the class that has a member at this position. False if there is none. */
bool v8_script_append_class(const struct v8_script *script, const struct v8_heap *heap,
			    uint64_t object, int32_t position, struct buf *text);
