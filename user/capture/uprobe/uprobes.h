/*
 * The uprobes of one capture, for all sources that use them.
 *
 * A probe is attached to each process of the target by itself, so that no other process pays for a
 * shared library's. A thread of its own follows the target's forks, execs and new libraries
 * (attacher.h), and takes the probes off for part of the time if they cost too much (pacer.h).
 * Attaching and closing can each take long, and so would keep the drain from its rings.
 *
 * The calls here are the capture's thread's, except where one says otherwise.
 */
#pragma once

#include "capture/perf/sideband.h"
#include "capture/probing.h"
#include "capture/source/source.h"

struct uprobes;

/* Before the programs load: chooses and sizes what the plan's probed sources need. */
void uprobes_prepare(const struct source_context *context);

/* When it returns, the target's processes are probed. The arguments are borrowed. */
int uprobes_start(const struct source_context *context, const struct capture_setup *setup,
		  struct uprobes **uprobes, struct error *err);

/* Looks at the events that are new since the last call. Call it as soon as they have been read. */
void uprobes_hear(struct uprobes *uprobes, const struct sideband *sideband);

/* The oldest record, if it is no later than `time_ns`; else NULL. The caller frees it. */
struct probe_gap_record *uprobes_take_gap(struct uprobes *uprobes, uint64_t time_ns);

/* No call counts from now on, and the probes are on their way out. */
void uprobes_stop(struct uprobes *uprobes);

/* Waits until they are gone. */
void uprobes_free(struct uprobes *uprobes);

/* Any thread may call these two. */
void uprobes_report(struct uprobes *uprobes, struct probing_report *report);

/* Whether calls of the process went unseen for any reason but the pacer. */
bool uprobes_lost_sight(struct uprobes *uprobes, uint32_t pid);
