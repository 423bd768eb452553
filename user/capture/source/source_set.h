/*
 * The sources of one BPF capture, at run time: which are attached, and when each is next due.
 *
 * source_set_prepare() comes before the programs load. After that, any source of the plan can be
 * attached and detached, any number of times, while the others go on. A detached source costs the
 * host nothing. Sources are named by a mask of SOURCE_BIT(); those outside the plan are ignored.
 */
#pragma once

#include "capture/perf/cpu_events.h"
#include "capture/source/source.h"

/* The first two are set before the first call, and the rest starts as zeros. */
struct source_set {
	struct source_context context;
	struct cpu_events *cpus; /* borrowed; open by the first source_set_attach() */

	uint32_t attached;
	uint64_t due_ns[SOURCE_COUNT];
};

/* Chooses the sources' programs, and sizes their maps. */
void source_set_prepare(struct source_set *set);

/* The sources start together. On failure, those that were not attached before are not now. */
int source_set_attach(struct source_set *set, uint32_t mask, struct error *err);

/* Stops the sources, has them send what they held back, and takes their programs off the kernel. */
void source_set_detach(struct source_set *set, uint32_t mask);

/*
 * Only stops them all, at the end of a run. Their programs stay until the capture closes, since the
 * worker still asks whether a wait lasts.
 */
void source_set_stop(struct source_set *set);

/* Does the work that is due; with `is_flush`, all of it. */
void source_set_tend(struct source_set *set, bool is_flush);

/* When some work is next due; UINT64_MAX for never. */
uint64_t source_set_due_ns(const struct source_set *set);
