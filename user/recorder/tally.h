/*
 * Counts walked samples in a profile. Kernel and JIT frames are named at once, since their
 * addresses are used again. Frames in files stay offsets, and the files stay open, for the
 * resolver.
 */
#pragma once

#include "proc/cgroup.h"
#include "profile/profile.h"
#include "recorder/walk.h"
#include "symbols/kernel.h"

/* All borrowed. */
struct tally_context {
	struct kernel_symbols *kernel;
	struct cgroup_names *cgroups; /* NULL for no such label */
	bool task_labels, state_label;
	uint32_t main_pid; /* whose program is the profile's main mapping; may be 0 */
};

/* A frame of generated code that had no name yet. */
struct jit_miss {
	struct jit_source *source;
	uint64_t runtime_addr, time_ns;
	uint32_t location;
};

#define TALLY_RECENT_FRAMES 256

/* Most frames were in a sample just before, and this finds them without hashing. */
struct recent_frame {
	uint64_t file_off;
	uint32_t mapping, location;
};

struct tally {
	struct profile *profile;
	VEC(struct object *) objects; /* as resolver_run() takes them */
	VEC(struct jit_miss) misses;

	/* The rest is its own. */
	const struct tally_context *context;
	struct hashmap mappings, kernel_frames, label_sets;
	uint64_t kernel_generation;
	VEC(uint32_t) stack;
	struct jit_symbol symbol;
	struct recent_frame recent[TALLY_RECENT_FRAMES];
};

/* NULL if out of memory. */
struct tally *tally_new(const struct tally_context *context);
void tally_free(struct tally *tally);
DEFINE_CLEANUP(struct tally *, tally_free);

/* Adds `count` samples and `weight` to the walk's stack. Health is the caller's to count. */
int tally_add(struct tally *tally, const struct walk *walk, enum thread_state state, int64_t count,
	      int64_t weight);

/* How many of its files no process maps any more, where `tallies` in all may hold each. */
size_t tally_count_orphans(const struct tally *tally, unsigned int tallies);

/* Asks for the missing JIT names a last time, which may wait for a JVM. Nothing is added after. */
int tally_finish(struct tally *tally);
