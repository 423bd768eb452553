/*
 * A profile in memory: how often each stack was seen, in the shape of pprof's. The recorder and the
 * readers build one, and every writer, view and comparison starts from one.
 *
 * It is built from the bottom up: strings, then mappings and functions, lists of lines, locations,
 * stacks and sets of labels, and last the samples. Each thing is stored once and referred to by a
 * number, where 0 means none, so memory follows distinct stacks and not samples. Functions that add
 * return 0 or -ENOMEM. Strings are as they were found; writers make them safe.
 *
 * Each sample belongs to one source, such as CPU time or page faults. Values of different sources
 * are never added together. The first source is the main one, which is shown unless another is
 * asked for. Stacks, names and health are shared by all.
 */
#pragma once

#include "base/container/hashmap.h"
#include "base/container/strtab.h"
#include "profile/health.h"
#include "profile/timeline.h"

/* Labels that the recorder gives each sample. Numbers are in decimal. */
#define LABEL_PROCESS "process"
#define LABEL_PID "pid"
#define LABEL_THREAD "thread"
#define LABEL_TID "tid"
#define LABEL_CGROUP "cgroup" /* its path, if asked for */
#define LABEL_STATE "state"   /* with waits only: "running", "blocked" or "runnable" */
#define LABEL_ONE_IN "one_in" /* only if thinned: each stack that was walked counts this often */

/* Labels of a whole run; see profile_run_label(). */
#define LABEL_HOST "host"
#define LABEL_TYPE "profile_type"

/* Leaves room to add two totals, and to round. */
#define PROFILE_MAX_TOTAL (INT64_MAX / 2)

/* The type and unit of a profile that has only counts. Its weights repeat them. */
#define TYPE_SAMPLES "samples"
#define UNIT_COUNT "count"

#define FRAME_NAME_UNKNOWN "[unknown]"
#define FRAME_NAME_TRUNCATED "[truncated]"
#define FRAME_NAME_RUNNABLE "[waiting for CPU]"
#define FRAME_NAME_GIL "[waiting for GIL]"
#define FRAME_NAME_GC "[GC]"
#define FRAME_NAME_JIT "[JIT compiler]"

/* Recordings hold these numbers, and those of enum profile_measure. */
enum frame_kind {
	FRAME_USER,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INTERP, /* an interpreted function; it has no suffix */
	FRAME_MARK,   /* not code, such as "[truncated]" and "[waiting for CPU]" */
};

/* A file, the kernel or a module. It has no runtime addresses, so all processes share it. */
struct profile_mapping {
	uint32_t path, build_id; /* strings; the ID is in hex */
	uint64_t object_id;	 /* tells files apart that have no build ID; else 0 */
	/* A string for the resolver: where the file's code lies. It is no part of the identity. */
	uint32_t segments;
	/*
	 * Strings for advice, if the file is stripped and a package owns it: the ID in its root's
	 * os-release, and the package that has its debug file. No part of the identity either.
	 */
	uint32_t distribution, debug_package;
};

struct profile_function {
	uint32_t name;	      /* demangled; the first three are strings */
	uint32_t system_name; /* the linker's; 0 if the same */
	uint32_t file;
	uint32_t start_line; /* 0 if not known. Go's compiler finds call sites by it */
};

struct profile_line {
	uint32_t function, line;
};

/*
 * A frame. One that is unnamed has a cause, and may have one line whose function is a stand-in such
 * as "[libfoo.so.1+0x1a2b0]"; with no line it is shown as "[unknown]". A user frame with a mapping
 * but neither a line nor a cause has not been resolved yet.
 */
struct profile_location {
	/* In the file, or from _stext or the module's base. It lies within the instruction. */
	uint64_t offset;
	uint32_t mapping;
	uint32_t lines; /* from profile_add_lines() */
	uint32_t kind;	/* enum frame_kind */
	uint32_t cause; /* enum cause */
};

struct profile_label {
	uint32_t key, value; /* strings */
};

struct profile_sample {
	uint32_t stack, labels;
	int64_t count;	 /* of samples */
	int64_t weight;	 /* in its source's unit */
	uint32_t source; /* an index of meta.sources, so 0 is the main one */
};

/* What the numbers in folded text and flame graphs are. */
enum profile_measure {
	MEASURE_COUNT,
	MEASURE_WEIGHT,
	MEASURE_WEIGHT_US, /* a weight in nanoseconds, shown in microseconds */
};

#define PROFILE_SOURCES_MAX 16

/* What was sampled, and what its values mean. */
struct profile_source {
	uint32_t type;	/* a string: "cpu", "off_cpu", "wall", or an event such as "page_faults" */
	uint32_t unit;	/* a string: "nanoseconds", "count", or another tool's */
	uint32_t event; /* a string: the perf event that drove sampling, if any */
	enum profile_measure measure;
	uint64_t frequency_hz; /* 0 with a fixed period */
	uint64_t period;       /* in the unit; 0 if it varies */
};

/* Options that were in force. Recordings hold these bits. */
enum run_option {
	RUN_UNWIND_COPY = 1 << 0,
	RUN_UNWIND_FP = 1 << 1,
	RUN_JVM_ATTACH = 1 << 2,
	RUN_NO_JVM_ATTACH = 1 << 3,
	RUN_DEBUGINFOD = 1 << 4, /* some server was asked for missing files */
};

struct profile_meta {
	/* No two have the same type. Unused ones have no type, as all have in a new profile. */
	struct profile_source sources[PROFILE_SOURCES_MAX];
	uint32_t command, target, host, kernel_release, kernel_build_id; /* strings */
	uint32_t main_mapping;
	uint64_t start_ns; /* since 1970 */
	uint64_t duration_ns;
	uint32_t whole_runs; /* of a command, from its start to its own end; 0 if any part is not */
	/* What advice goes by. Each is 0 if it is not known, or differs among merged runs. */
	uint32_t run_options; /* enum run_option */
	uint32_t max_depth;
	uint64_t profile_bytes_max;
	bool has_health; /* false for another tool's file */
	bool is_partial; /* its file may hold more: skipped lines, or another tool's fields */
	/* For the readers, the writers and merge.c: counts are ten to this too large; 0, 3, 6 or 9.
	 */
	unsigned int decimals;
};

/*
 * Finds a table's items by their contents. Most items are the only one with their main part: a
 * function's name, a location's lines, a sample's stack. Parts are numbered as they come, so an
 * array by that number finds those items without the cache miss of a hash table.
 */
struct profile_index {
	VEC(uint32_t) firsts; /* by the main part: the first item that has it, or 0 */
	struct id_index others;
};

struct profile {
	struct profile_meta meta;
	struct health health;
	struct strtab strings;
	VEC(struct profile_mapping) mappings; /* number N is items[N - 1], here and below */
	VEC(struct profile_function) functions;
	VEC(struct profile_location) locations;
	VEC(struct profile_sample) samples;
	int64_t total_count, total_weight; /* of all sources together */
	uint32_t latest_sample; /* the index of the one that profile_add_sample() added to last */
	struct timeline timeline;

	struct strtab line_lists, stacks, label_sets;
	struct profile_index mapping_index, function_index, location_index, sample_index;
};

/* NULL if out of memory. */
struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free);

/*
 * Gives the index of the source with that type, and adds it if there is none. Its strings are the
 * profile's. -E2BIG past PROFILE_SOURCES_MAX.
 */
int profile_add_source(struct profile *profile, const struct profile_source *source,
		       uint32_t *index);

int profile_add_string(struct profile *profile, const char *text, uint32_t *id);
int profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping,
			uint32_t *id);
int profile_add_function(struct profile *profile, const char *name, const char *system_name,
			 const char *file, uint32_t *id);
int profile_add_function_at(struct profile *profile, const char *name, const char *system_name,
			    const char *file, uint32_t start_line, uint32_t *id);

/* The innermost inlined call comes first, and the function that really holds the code last. */
int profile_add_lines(struct profile *profile, const struct profile_line *lines, size_t count,
		      uint32_t *id);
int profile_add_location(struct profile *profile, const struct profile_location *location,
			 uint32_t *id);

/* Adds a location that the caller knows to be new, with no search. No later search finds it. */
int profile_append_location(struct profile *profile, const struct profile_location *location,
			    uint32_t *id);

/* Locations, leaf first. The process is a label, not a frame. */
int profile_add_stack(struct profile *profile, const uint32_t *locations, size_t count,
		      uint32_t *id);

/* Sorts `labels` in place. */
int profile_add_labels(struct profile *profile, struct profile_label *labels, size_t count,
		       uint32_t *id);

/*
 * Adds to the sample that has the same stack, labels and source, if there is one. -EOVERFLOW if a
 * value is negative, or a total would pass PROFILE_MAX_TOTAL.
 */
int profile_add_sample(struct profile *profile, const struct profile_sample *sample);

/* Names a location that is already in stacks. profile_add_location() finds it no more. */
void profile_name_location(struct profile *profile, uint32_t location, uint32_t lines,
			   enum cause cause);

/* These hold as long as the profile. */
const char *profile_string(const struct profile *profile, uint32_t id);
const struct profile_line *profile_lines(const struct profile *profile, uint32_t id, size_t *count);
const uint32_t *profile_stack(const struct profile *profile, uint32_t id, size_t *count);
const struct profile_label *profile_labels(const struct profile *profile, uint32_t id,
					   size_t *count);

/* About how much memory it takes, beside its timeline, which has a limit of its own. */
size_t profile_size_bytes(const struct profile *profile);

/* At least 1. */
uint32_t profile_source_count(const struct profile *profile);

static inline const struct profile_source *profile_main_source(const struct profile *profile)
{
	return &profile->meta.sources[0];
}

/* The unit in which a source is shown: "samples", "microseconds", "bytes", "page_faults", ... */
const char *profile_shown_unit(const struct profile *profile, const struct profile_source *source);

/* False if its main source has only counts, or no type yet. */
bool profile_has_weights(const struct profile *profile);

/*
 * Whether it has only names and counts, as folded text has: no weights, labels, files or time. The
 * first frame of each stack may then be its process.
 */
bool profile_is_bare(const struct profile *profile);

/* A label's value, or NULL. */
const char *profile_label(const struct profile *profile, uint32_t labels, const char *key);

/* The run's host for LABEL_HOST and main type for LABEL_TYPE; NULL if unknown, or for other keys.
 */
const char *profile_run_label(const struct profile *profile, const char *key);

/* The name of the function that really holds a location's code; "" if it has none. */
const char *profile_location_name(const struct profile *profile,
				  const struct profile_location *location);

/* A sample's count or its weight, whichever its source is measured by. */
static inline int64_t profile_sample_value(const struct profile *profile,
					   const struct profile_sample *sample)
{
	return profile->meta.sources[sample->source].measure == MEASURE_COUNT ? sample->count
									      : sample->weight;
}
