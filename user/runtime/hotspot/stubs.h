/*
 * The names of stubs: the code that the JVM generates for itself.
 *
 * Each blob has a name, but one blob holds many routines, such as those that copy arrays or compute
 * hashes. The JVM lists those too, in a variable that only an unstripped libjvm.so reveals.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/hotspot/jvm.h"

#define JVM_ROUTINE_LIST "_ZN12StubCodeDesc5_listE" /* that variable */
#define JVM_STUB_NAMES_MAX 1024			    /* for all JVMs together */

/* For a frame in the blob whose name is at `blob_name`. NULL if unreadable; it lies in `names`. */
const char *jvm_stub_name(struct cache *names, const struct runtime_sample *sample,
			  uint64_t blob_name, uint64_t runtime_addr);
