/*
 * The whole names of Ruby's threads. Ruby gives the kernel the first 15 bytes of a name, and keeps
 * the string in the thread's struct, at an offset that differs between builds. So the name is the
 * one string there that starts with the kernel's, and it is read just after a sample.
 */
#pragma once

#include "base/container/cache.h"
#include "runtime/ruby/live.h"

#define RUBY_NAMED_THREADS_MAX 4096

struct ruby_thread_names {
	struct cache threads;
	struct ruby_live live;
};

void ruby_thread_names_init(struct ruby_thread_names *names);
void ruby_thread_names_free(struct ruby_thread_names *names);

/* Tells which rb_thread_t is the sampled thread's. */
void ruby_thread_names_learn(struct ruby_thread_names *names, const struct runtime_sample *sample,
			     uint64_t thread_addr);

/* As the runtime's name_thread(). */
const char *ruby_thread_names_get(struct ruby_thread_names *names,
				  const struct runtime_sample *sample);
