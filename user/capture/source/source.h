/*
 * A source: one reason to take a sample, such as a timer or a thread leaving its CPU.
 *
 * Each has a number (enum source_id), BPF programs in bpf/source/, and a struct source here, which
 * sources.def lists. All that follows a sample's capture is common to them. A run may use several
 * at once; those that measure the same thing, as the clock and waits do under --wall, add up in
 * one of the profile's sources, and the others each get their own.
 *
 * capture_plan_make() calls is_wanted() and plan(). The other functions are called by a source set
 * (source_set.h), and may be NULL. A source that a perf event drives needs none of them.
 */
#pragma once

#include "base/clock.h"
#include "capture/plan.h"

/* The scratch space that a source adds to the spares if its programs can be preempted. */
#define SOURCE_SPARE_SLOTS 8

struct uprobe_file;
struct uprobe_forecast;

/* The parts of a capture that its sources work with. All borrowed. */
struct source_context {
	const struct capture_options *options;
	const struct capture_plan *plan;
	const struct clock *clock;
	struct programs *programs;
	/* Hands over what is in the rings, for a source that could otherwise fill them. */
	void (*read_records)(void *ctx);
	void *ctx;
};

struct source {
	/*
	 * Its BPF programs by name, and then NULL. They are loaded only if the source is wanted,
	 * and attached only while it is. If it plans a sampler, that runs the first. NULL if they
	 * depend on the run, and plan() lists them.
	 */
	const char *const *programs;

	/* The maps that only its programs use, and then NULL; or NULL. Other runs make none. */
	const char *const *maps;

	bool (*is_wanted)(const struct capture_options *options);

	/* Fills in `own`, and whatever settings its programs read. It asks the host nothing. */
	int (*plan)(struct capture_plan *plan, struct source_plan *own,
		    const struct capture_options *options, const struct capture_setup *setup,
		    struct error *err);

	/* Before the programs load. */
	void (*size_maps)(const struct source_context *context);

	/* Attaches its programs, if their SEC() names no hook. On failure, stop() follows. */
	int (*attach)(const struct source_context *context, struct error *err);

	/* Once its programs are attached: samples may be taken from now on. */
	void (*start)(const struct source_context *context);

	/*
	 * Its periodic work, first right after start(). With `is_flush` it must also send what it
	 * has held back. Returns when it is next due.
	 */
	uint64_t (*tend)(const struct source_context *context, bool is_flush);

	/* It begins no further sample. A flush follows. */
	void (*stop)(const struct source_context *context);

	/* Once its programs are detached: drops the state that they can no longer keep true. */
	void (*forget)(const struct source_context *context);

	/*
	 * The rest is for a source whose plan `is_probed` (capture/uprobe/uprobes.h), and any may
	 * be NULL. These are the programs that its sites name, and then NULL.
	 */
	const char *const *uprobe_programs;

	/* Adds the files that the user has named, to be probed before they are mapped. */
	void (*expect_files)(const struct source_context *context,
			     struct uprobe_forecast *forecast);

	/* Once for each file of the target (capture/uprobe/file.h), on any thread. */
	int (*choose_sites)(const struct source_context *context, struct uprobe_file *file);

	/* With the files offered at the start, before any is probed. A failure ends the run. */
	int (*check_sites)(const struct source_context *context, struct uprobe_file *const *files,
			   size_t count, struct error *err);
};

#define SOURCE(id, name) extern const struct source name;
#include "capture/source/sources.def"
#undef SOURCE

/* For any number up to SOURCE_PROBE, which stands for the further probes too. */
static inline const struct source *source_of(enum source_id id)
{
	static const struct source *const sources[SOURCE_PROBE + 1] = {
#define SOURCE(id, name) [id] = &(name),
#include "capture/source/sources.def"
#undef SOURCE
	};

	return sources[id];
}
