/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The budget: a bound on the time that one CPU spends walking and copying stacks.
 *
 * A walk runs inside an interrupt or the scheduler, and its cost is known only afterwards. So each
 * walk is charged as a debt, which the passing of time pays off at one part in BUDGET_SHARE. While
 * the debt is small, every event is walked. Past that, events are thinned: they are taken in blocks
 * of 2^k, and one event of each block, drawn at random, is walked and stands for the whole block.
 *
 * A block's size is fixed before its first event is seen, and each of its events has the same
 * chance. So a costly stack is no less likely to be counted than a cheap one, and the scaled counts
 * are unbiased. Since each block gives exactly one sample, totals are true to within a block.
 *
 * For each event, call budget_admit(). If it is walked, call budget_charge() afterwards. BPF and
 * the unit tests compile the same code, and each defines budget_random().
 */
#pragma once

#include "wire/records.h"

#define BUDGET_INLINE static inline __attribute__((always_inline))

/* With the burst and the reserve, this keeps any second under a tenth. */
#define BUDGET_SHARE 16
#define BUDGET_BURST_NS 16000000ULL  /* of walking that an idle CPU may do without thinning */
#define BUDGET_RESERVE_NS 8000000ULL /* more, for stacks that no other sample can stand for */

/*
 * A walk can seem long because a hypervisor took the CPU away. So one over BUDGET_LONG_NS is
 * charged in full only if it is not the first in BUDGET_LONG_MEMORY_NS, and then only up to a
 * limit.
 */
#define BUDGET_LONG_NS 4000000ULL
#define BUDGET_LONG_MEMORY_NS 4000000000ULL
#define BUDGET_WALK_NS_MAX 100000000ULL

/* The kernel's mean over a counter's interrupts has all but forgotten a walk after this many. */
#define BUDGET_MEAN_EVENTS_MAX 256

#define BUDGET_THINNING_MAX 24
#define BUDGET_SKIP (-1)

/* How one source's events are being thinned on one CPU. */
struct budget_stream {
	__u64 start_ns;	    /* of the block. This and the next move on by the time of its walk. */
	__u64 deadline_ns;  /* when the block is given up, since events have become rare */
	__u64 recent_ns;    /* the length of recent blocks, with older ones weighing less */
	__u64 recent_16ths; /* their events, likewise, in sixteenths */
	__u64 last_walk_ns;
	__u32 seen;	     /* events of the block so far */
	__u32 chosen;	     /* which of them is walked, from 1 */
	__u64 thinning;	     /* the block has 2 to this power of events */
	__u64 long_until_ns; /* until when a long walk is taken at its word */
};

/* One CPU's. All zeros is a budget with no debt. */
struct budget {
	__u64 paid_ns; /* when the walks so far will have been paid for */
	struct budget_stream streams[SOURCE_COUNT];
};

/* What is known of a source beforehand. Either may be 0. */
struct budget_limits {
	__u64 interval_ns; /* its events come no closer together than this, on average */
	__u64 mean_ns_max; /* its walks may take no more than this for each event, on average */
};

BUDGET_INLINE __u32 budget_random(void);

/* Whether a stack that cannot be thinned, such as the first of its kind, may be walked anyway. */
BUDGET_INLINE bool budget_has_reserve(const struct budget *budget, __u64 now_ns)
{
	return budget->paid_ns < now_ns + (BUDGET_BURST_NS + BUDGET_RESERVE_NS) * BUDGET_SHARE;
}

/* Adds the block that has just ended to the estimate of the source's rate. */
BUDGET_INLINE void budget_note_rate(const struct budget *budget, struct budget_stream *stream,
				    __u64 now_ns)
{
	/* If the reserve is gone, the rate has leapt, and older blocks would hide that. */
	const __u64 quarters_kept = budget_has_reserve(budget, now_ns) ? 3 : 0;
	const __u64 length_ns = now_ns > stream->start_ns ? now_ns - stream->start_ns : 0;

	stream->recent_ns = stream->recent_ns / 4 * quarters_kept + length_ns;
	stream->recent_16ths = stream->recent_16ths / 4 * quarters_kept + 16ULL * stream->seen;
}

/* How many events the next block should have at least. */
BUDGET_INLINE __u64 budget_block_events(const struct budget *budget,
					const struct budget_stream *stream,
					struct budget_limits limits, __u64 now_ns)
{
	const __u64 free_until_ns = now_ns + BUDGET_BURST_NS * BUDGET_SHARE;
	__u64 events = 0;

	if (budget->paid_ns > free_until_ns) {
		__u64 interval_ns = stream->recent_ns * 16 / (stream->recent_16ths | 1);

		if (interval_ns <= limits.interval_ns)
			interval_ns = limits.interval_ns ?: 1;
		/* A block pays off half the excess, or up to all of it once it is rounded up. */
		events = (budget->paid_ns - free_until_ns) / 2 / interval_ns + 1;
	}
	if (limits.mean_ns_max) {
		__u64 for_mean = stream->last_walk_ns / limits.mean_ns_max + 1;

		if (for_mean > BUDGET_MEAN_EVENTS_MAX)
			for_mean = BUDGET_MEAN_EVENTS_MAX;
		if (for_mean > events)
			events = for_mean;
	}
	return events;
}

/*
 * A shortcut for ordinary samples: whether the CPU has no debt and no block is open, so that the
 * event is walked as a block of one. If not, ask budget_admit().
 */
BUDGET_INLINE bool budget_admit_at_once(const struct budget *budget, struct budget_stream *stream,
					struct budget_limits limits, __u64 now_ns)
{
	if (budget->paid_ns > now_ns || stream->thinning || limits.mean_ns_max)
		return false;
	stream->start_ns = now_ns;
	return true;
}

/* BUDGET_SKIP, or k if the event is to be walked and stands for 2^k events. */
BUDGET_INLINE int budget_admit(const struct budget *budget, struct budget_stream *stream,
			       struct budget_limits limits, __u64 now_ns)
{
	/*
	 * Giving a block up costs precision. Only a storm of events makes one so large that it
	 * would hide the rare events after it, and a mean for each event holds only for whole
	 * blocks.
	 */
	const bool is_late =
		now_ns >= stream->deadline_ns && !limits.interval_ns && !limits.mean_ns_max;

	if (stream->seen >> stream->thinning || !stream->seen || is_late) {
		__u64 events, thinning = 0;

		budget_note_rate(budget, stream, now_ns);
		events = budget_block_events(budget, stream, limits, now_ns);
		while (thinning < BUDGET_THINNING_MAX && 1ULL << thinning < events)
			thinning++;
		stream->thinning = thinning;
		stream->chosen = thinning ? (budget_random() >> (32 - thinning)) + 1 : 1;
		stream->seen = 0;
		stream->start_ns = now_ns;
		stream->deadline_ns = budget->paid_ns;
	}
	return ++stream->seen == stream->chosen ? (int)stream->thinning : BUDGET_SKIP;
}

/* Accounts for a walk that began at `start_ns`. */
BUDGET_INLINE void budget_charge(struct budget *budget, struct budget_stream *stream,
				 __u64 start_ns, __u64 walk_ns)
{
	const __u64 from_ns = budget->paid_ns > start_ns ? budget->paid_ns : start_ns;

	/* No event can come during a walk, so its time is no part of the block. */
	stream->start_ns += walk_ns;
	stream->deadline_ns += walk_ns;
	if (walk_ns > BUDGET_LONG_NS) {
		const __u64 most_ns =
			start_ns < stream->long_until_ns ? BUDGET_WALK_NS_MAX : BUDGET_LONG_NS;

		stream->long_until_ns = start_ns + BUDGET_LONG_MEMORY_NS;
		walk_ns = walk_ns < most_ns ? walk_ns : most_ns;
	}
	stream->last_walk_ns = walk_ns;
	budget->paid_ns = from_ns + walk_ns * BUDGET_SHARE;
}
