/*
 * The pacer: keeps the target's slowdown under --max-overhead, and makes up for what that hides.
 *
 * A trap costs the same whatever its program does, so the only saving is to take the probes off.
 * The target earns credit as it runs, and probes spend it. When it is used up they go off, until
 * the debt is paid; then they are on for a window, and so on. A short run fits in the first credit.
 *
 * A thread does less work in a window than in as much time without probes. So its samples are not
 * scaled by time, but by useful CPU time, which is CPU time less the cost of the probes. That holds
 * both for a thread that runs flat out and for one that serves a fixed load.
 *
 * The probes' cost is known only roughly, so where it is a large part, so is the useful time. The
 * bytes that a thread reads and writes are then a better measure of its progress, if they keep in
 * step with its work, as a server's do. With neither measure, the totals are called rough.
 *
 * It only does sums: the caller takes a reading every PACER_TICK_NS, and switches the probes.
 */
#pragma once

#include "base/clock.h"
#include "base/container/hashmap.h"
#include "capture/probing.h"
#include "wire/uprobes.h"

#define PACER_TICK_NS (25 * NS_PER_MS)
#define PACER_WINDOW_TICKS 2

/* Totals so far. */
struct pacer_reading {
	uint64_t time_ns;
	uint64_t cost_ns;	/* of all hits */
	uint64_t exited_cpu_ns; /* of threads that have ended; 0 if it is not known */
	const struct uprobe_thread *threads;
	size_t thread_count;
};

struct pacer_use {
	uint64_t cpu_ns, cost_ns;
	uint64_t io_bytes, io_calls; /* only of one thread */
};

struct pacer {
	uint64_t limit_percent;
	bool needs_every_call; /* the probes cannot come back once they are off */

	uint64_t delay_ns, off_ns; /* as in struct probing_report */
	uint64_t rough_windows;	   /* after which the totals could be over a tenth off */

	/* Private. */
	bool is_on, has_reading;
	double credit_ns;
	struct pacer_reading last;
	struct hashmap threads;
	uint64_t readings, ticks_on;
	struct pacer_tick {
		uint64_t start_ns, delay_ns;
		struct pacer_use all;
	} recent[PACER_WINDOW_TICKS]; /* the latest first */
	uint64_t window_from_ns, window_to_ns;
	struct pacer_use pool_window; /* of the threads with no factor of their own */
	double filled_ns,
		doubted_ns; /* the cost that the gaps' calls would have had, and its error */
	bool is_window_rough;
};

/* The probes are on at the first reading. */
void pacer_init(struct pacer *pacer, uint64_t limit_percent, bool needs_every_call);
void pacer_free(struct pacer *pacer);

/* While the probes are off it gives a record, which the caller frees; else NULL. */
struct probe_gap_record *pacer_read(struct pacer *pacer, const struct pacer_reading *reading);

bool pacer_wants_probes(const struct pacer *pacer);

/* The probes were switched at the last reading. */
void pacer_switch(struct pacer *pacer, bool is_on);

/* A limit that the slowdown of the last ticks is well within. */
uint64_t pacer_needed_percent(const struct pacer *pacer);
