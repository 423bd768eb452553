/*
 * The names that Python's `threading` gives its threads. Before 3.14 the kernel never learns them,
 * and since then only their first 15 bytes.
 *
 * Such a thread's outermost frame is Thread._bootstrap(self), so a sample holds the address of its
 * Thread. The name is read from there afterwards. By then another Thread may have that address, so
 * it counts only if the object has the sampled thread's ID.
 */
#pragma once

#include "runtime/python/decode.h"

#define PYTHON_NAMED_THREADS_MAX 4096

struct python_thread_names {
	struct python_decoder *decoder;
	struct cache threads;
};

void python_thread_names_init(struct python_thread_names *names, struct python_decoder *decoder);
void python_thread_names_free(struct python_thread_names *names);

/* Follows the decoder's success with this sample and list. */
void python_thread_names_learn(struct python_thread_names *names,
			       const struct runtime_sample *sample, const struct frame_list *list);

/* As name_thread() in struct runtime. */
const char *python_thread_names_get(struct python_thread_names *names,
				    const struct runtime_sample *sample);
