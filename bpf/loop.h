/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Loops that are too long to verify turn by turn:
 *
 *	static long next(__u32 index, struct state *state);	returns 1 to end the loop, else 0
 *	DEFINE_LOOP(next, struct state, most, batch);
 *	LOOP(next, slot, count, &state);			with count <= most
 *
 * This is bpf_loop(), which came with Linux 5.17. The build for old kernels runs `batch` turns in a
 * function that is verified once, and calls that `most / batch` times. Such a function takes only
 * numbers, so the state passes through a map, by the sample's slot, and can hold no pointer to
 * BPF's own memory. The verifier follows `next` through each turn of a batch, so a batch is large
 * only if `next` just calls functions that take numbers.
 */
#pragma once

#include "common.h"

#if OLD_KERNEL

struct loop_state {
	__u64 words[8];
};

/* One for each slot of scratch space. A batch works on a copy, so loops can nest. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct loop_state);
} loop_states SEC(".maps");

#define DEFINE_LOOP(next, type, most, batch)                                                       \
	__noinline int next##_batch(__u32 slot, __u32 first, __u32 count)                          \
	{                                                                                          \
		__typeof__(type) state, *kept = bpf_map_lookup_elem(&loop_states, &slot);          \
		long has_ended = 0;                                                                \
                                                                                                   \
		if (!kept)                                                                         \
			return 1;                                                                  \
		state = *kept;                                                                     \
		_Pragma("nounroll") for (__u32 turn = 0; turn < (batch) && !has_ended; turn++)     \
			has_ended = first + turn >= count || next(first + turn, &state);           \
		*kept = state;                                                                     \
		return has_ended != 0;                                                             \
	}                                                                                          \
                                                                                                   \
	static __always_inline void next##_loop(__u32 slot, __u32 count, __typeof__(type) *state)  \
	{                                                                                          \
		__typeof__(type) *kept = bpf_map_lookup_elem(&loop_states, &slot);                 \
                                                                                                   \
		if (!kept)                                                                         \
			return;                                                                    \
		*kept = *state;                                                                    \
		_Pragma("nounroll") for (__u32 first = 0; first < (most); first += (batch))        \
		{                                                                                  \
			if (next##_batch(slot, first, count))                                      \
				break;                                                             \
		}                                                                                  \
		*state = *kept;                                                                    \
	}                                                                                          \
	_Static_assert(sizeof(type) <= sizeof(struct loop_state), "the state does not fit")

#define LOOP(next, slot, count, state) next##_loop(slot, count, state)

#else

#define DEFINE_LOOP(next, type, most, batch) struct swallow_semicolon
#define LOOP(next, slot, count, state) bpf_loop(count, next, state, 0)

#endif

#define LOOP_BATCH_LARGE 64
#define LOOP_BATCH_SMALL 4
