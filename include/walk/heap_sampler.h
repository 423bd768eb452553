/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Chooses the allocations whose stacks are walked, by their bytes and without bias.
 *
 * The bytes are cut into intervals. One byte of each is drawn at random, and the allocation that
 * holds it stands for the whole interval. An allocation of an interval or more stands for itself.
 * An interval's length is fixed before its byte is drawn, so each allocation's expected weight is
 * its size, and a total is true to within one interval.
 *
 * Allocations are sorted into strata by where they are called from and by their size, and each has
 * intervals of its own. Those grow with the square root of its recent bytes, so that a site with a
 * thousandth of the bytes, as a leak often has, still gets a thirtieth of the samples. They also
 * grow with the backlog: the samples that were taken beyond HEAP_SAMPLES_PER_SECOND.
 *
 * A burst, as at a program's start, would make intervals as long as all that it allocates. So none
 * is longer than a small share of the run's bytes so far. The samples which that adds are few,
 * since each raises the limit, and they join the backlog only if their walks are slow.
 *
 * BPF and the unit tests compile the same code, and each defines heap_random().
 */
#pragma once

#include "wire/heap.h"

#define HEAP_INLINE static inline __attribute__((always_inline))

#define HEAP_STRATA_BITS 10
#define HEAP_SAMPLE_NS (1000000000ULL / HEAP_SAMPLES_PER_SECOND)
#define HEAP_WALK_SHARE 32 /* walks take at most one part in this many of the time */
#define HEAP_PRICE_NS_MAX (12 * HEAP_SAMPLE_NS) /* a walk may seem slow since it was preempted */
#define HEAP_BACKLOG_STEP 12   /* twice this many samples of backlog double the intervals */
#define HEAP_EXACT_BITS 12     /* with no backlog, a stratum's first 2^this bytes are all sampled */
#define HEAP_HALF_LIFE_BITS 30 /* of recent bytes, in nanoseconds */
#define HEAP_INTERVAL_BITS_MAX 48
#define HEAP_LIMIT_BYTES_MIN 16384
#define HEAP_LIMIT_SHARE 256 /* an interval is at most one part in this many of the run's bytes */
#define HEAP_STALE_RATIO 16  /* an interval is given up once it is this many times too long */

/* Of all strata. */
struct heap_pace {
	__u64 paid_ns;	   /* when the samples so far will have been paid for */
	__u64 share_bytes; /* of the run's bytes, by HEAP_LIMIT_SHARE; more if walks are slow */
};

struct heap_stratum {
	__u64 recent_bytes, half_lives;
	__u64 interval, seen; /* the current one's length, and how much of it has passed */
	__u64 chosen;	      /* its byte that was drawn, from 1 */
};

HEAP_INLINE __u64 heap_random(void);

/* Rounded down; 0 for 0. With no branch, it is one path to verify. */
HEAP_INLINE __u64 heap_log2(__u64 value)
{
	__u64 log = 0;

	for (__u64 step = 32; step; step /= 2) {
		__u64 negated = -(value >> step), shift;

		__asm__ volatile("" : "+r"(negated));
		shift = step & (__u64)((__s64)negated >> 63);
		value >>= shift;
		log += shift;
	}
	return log;
}

HEAP_INLINE __u32 heap_stratum_index(__u64 return_addr, __u64 sp, __u64 bytes)
{
	const __u64 golden = 0x9e3779b97f4a7c15ULL;

	/* Threads that are at one depth of one call have the same low bits. */
	return (__u32)(((return_addr * golden + sp % 4096) * golden + heap_log2(bytes)) * golden >>
		       (64 - HEAP_STRATA_BITS));
}

HEAP_INLINE __u64 heap_limit(const struct heap_pace *pace)
{
	return HEAP_LIMIT_BYTES_MIN + pace->share_bytes;
}

/* Counts an allocation as recent, and gives the length for a new interval. */
HEAP_INLINE __u64 heap_interval(struct heap_stratum *stratum, __u64 bytes, __u64 now_ns,
				const struct heap_pace *pace)
{
	const __u64 paid_ns = pace->paid_ns, limit = heap_limit(pace);
	const __u64 half_lives = now_ns >> HEAP_HALF_LIFE_BITS;
	const __u64 age = half_lives - stratum->half_lives;
	const __u64 backlog = paid_ns > now_ns ? (paid_ns - now_ns) / HEAP_SAMPLE_NS : 0;
	__u64 bits, interval;

	stratum->recent_bytes = (age < 64 ? stratum->recent_bytes >> age : 0) + bytes;
	stratum->half_lives = half_lives;
	bits = heap_log2(stratum->recent_bytes) + backlog / HEAP_BACKLOG_STEP;
	bits = bits > HEAP_EXACT_BITS ? (bits - HEAP_EXACT_BITS) / 2 : 0;
	interval = 1ULL << (bits < HEAP_INTERVAL_BITS_MAX ? bits : HEAP_INTERVAL_BITS_MAX);
	return interval < limit ? interval : limit;
}

/* The allocation's weight, or 0 if it is passed over. */
HEAP_INLINE __u64 heap_sample(struct heap_stratum *stratum, __u64 bytes, __u64 interval)
{
	__u64 seen, weight = 0;

	if (bytes >= interval)
		return bytes;
	if (stratum->interval / HEAP_STALE_RATIO >= interval)
		stratum->interval = stratum->seen = stratum->chosen = 0;
	seen = stratum->seen + bytes;
	if (stratum->seen < stratum->chosen && stratum->chosen <= seen)
		weight = stratum->interval;
	if (seen >= stratum->interval) {
		seen -= stratum->interval;
		stratum->interval = interval;
		stratum->chosen = heap_random() % interval + 1;
		weight += stratum->chosen <= seen ? interval : 0;
	}
	stratum->seen = seen;
	return weight;
}

/* Counts a sample. A slow walk costs more. */
HEAP_INLINE void heap_pay(struct heap_pace *pace, __u64 weight, __u64 now_ns, __u64 walk_ns)
{
	__u64 price_ns = walk_ns * HEAP_WALK_SHARE;

	price_ns = price_ns > HEAP_SAMPLE_NS ? price_ns : HEAP_SAMPLE_NS;
	price_ns = price_ns < HEAP_PRICE_NS_MAX ? price_ns : HEAP_PRICE_NS_MAX;
	pace->paid_ns = (pace->paid_ns > now_ns ? pace->paid_ns : now_ns) + price_ns;
	if (weight >= heap_limit(pace) / 2)
		pace->paid_ns -= HEAP_SAMPLE_NS;
	pace->share_bytes += weight * (price_ns / HEAP_SAMPLE_NS) / HEAP_LIMIT_SHARE;
}
