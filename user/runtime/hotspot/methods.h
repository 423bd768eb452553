/*
 * Java methods: the name, the source file and the lines of each, read once and then remembered.
 *
 * A method is known by its address and its cookie (walk/hotspot/walker.h). So one whose class has
 * been unloaded has the name that was read in time, or none, and never its successor's.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/hotspot/jvm.h"

#define JAVA_METHODS_BYTES_MAX (5 * MIB) /* for all JVMs together */

struct java_method {
	uint64_t cookie;
	uint32_t file, lines, lines_end; /* offsets in `data`, which starts with the name */
	char data[];
};

/* All that is needed to read one JVM's names, with the caches that all JVMs share. */
struct jvm_reader {
	struct jvm *jvm;
	const struct process *process;
	uint64_t time_ns; /* of the sample */
	struct cache *methods, *nmethods;
};

/* It holds until the next call. A `cookie` of 0 takes whichever method is at the address now. */
const struct java_method *java_method_find(const struct jvm_reader *reader, uint64_t addr,
					   uint64_t cookie);

/* Appends the method's frame, at the line of a bytecode index; at none for UINT32_MAX. */
int java_method_add_frame(const struct jvm_reader *reader, const struct java_method *method,
			  uint32_t bytecode_index, struct frame_list *list);
