/*
 * Runs the walk of walk/python/walk.h from outside a live process, without stopping it. This serves
 * a thread that was already waiting when BPF saw it, and strings that were not in memory then.
 */
#pragma once

#include "runtime/python/probe.h"
#include "runtime/side_live.h"

#include "walk/python/walk.h"

/* Zeroed is ready. */
struct python_live {
	struct side_live host;
	struct python_walker walker;
	__u64 hints[PYTHON_HINTS];
};

/* A side stack like the one that BPF makes. It holds until the next call, as does the text below.
 */
struct cursor python_live_walk(struct python_live *live, const struct runtime_sample *sample,
			       uint32_t max_depth);

/* A struct python_text and its bytes, for the object at `addr`. Failed if it is no such object. */
struct cursor python_live_text(struct python_live *live, const struct runtime_sample *sample,
			       uint64_t addr, enum python_tag tag);

SIDE_INLINE struct python_walker *python_walker_of(side_handle host)
{
	return &((struct python_live *)host)->walker;
}

SIDE_INLINE __u64 *python_hint(side_handle host, __u32 index)
{
	return &((struct python_live *)host)->hints[index];
}

SIDE_INLINE __u32 python_own_tid(side_handle host UNUSED)
{
	return 0;
}
