/*
 * The whole names of Java's threads. The kernel has 15 bytes of each, and from Java 8 none.
 *
 * The JVM's list of threads tells which has a sample's stack, and its java.lang.Thread has the
 * name. That object may be moving, so a name counts only if the object points back to the thread,
 * and if the name agrees with the kernel's.
 */
#pragma once

#include "runtime/hotspot/jvm.h"

/* NULL if the JVM does not describe its threads, or without memory. */
struct jvm_threads *jvm_threads_new(struct vm_structs *structs, uint32_t release);
void jvm_threads_free(struct jvm_threads *threads);

/* NULL if the kernel's name has to do. The name holds until the next call. */
const char *jvm_thread_name(const struct runtime_sample *sample);
