/*
 * Compiled methods, which HotSpot calls nmethods: the calls that are inlined at each address.
 *
 * The JVM keeps a scope (a method, a bytecode index and the calling scope) for each call and each
 * safepoint in the code. Other instructions count towards the next of those. An nmethod is known by
 * its address and the number of its compilation, which is never used again.
 */
#pragma once

#include "runtime/hotspot/methods.h"

#define JAVA_NMETHODS_BYTES_MAX (5 * MIB) /* for all JVMs together */

/* Appends the frames at a position in the code, innermost first. False if any cannot be read. */
bool java_nmethod_add_frames(const struct jvm_reader *reader, uint64_t addr, uint64_t compile_id,
			     uint32_t position, struct frame_list *list);
