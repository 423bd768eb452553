/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Scratch space, where a sample is put together. A sample is far larger than BPF's stack, and its
 * size is not known until it is complete, so it cannot be written straight into the ring.
 *
 * A program can be interrupted or preempted by another on the same CPU, so each claims a slot:
 *
 *	slot = scratch_claim();
 *	sample_begin(scratch_at(slot), ...);
 *	scratch_begin_part(); scratch_room() and fill it, any number of times; scratch_end_part();
 *	scratch_send(slot);	which also gives the slot back
 *
 * Functions that are verified on their own cannot take a pointer into a map, so they take the slot.
 * Other state that a walk needs lies in arrays that are indexed by the same slot.
 */
#pragma once

#include "ring.h"

#define SCRATCH_NONE 0xffffffffU /* scratch_at() gives NULL for it */

struct scratch {
	struct scratch_state state;
	struct sample_record sample;
	char tail[]; /* settings.tail_bytes, for the sample's parts */
};

/* A per-CPU map's values are too small, so this is a plain array, which userspace sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

static __always_inline struct scratch *scratch_at(__u32 slot)
{
	return bpf_map_lookup_elem(&scratches, &slot);
}

static __always_inline bool scratch_try_claim(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);

	return scratch && !__sync_lock_test_and_set(&scratch->state.is_claimed, true);
}

/* A free slot: one of this CPU's own, or else a spare that all CPUs share. Or SCRATCH_NONE. */
__noinline __u32 scratch_claim(void)
{
	const __u32 first_own = bpf_get_smp_processor_id() * settings.scratch_per_cpu;
	const __u32 first_spare = settings.cpu_count * settings.scratch_per_cpu;

	for (__u32 i = 0; i < settings.scratch_per_cpu; i++) {
		if (scratch_try_claim(first_own + i))
			return first_own + i;
	}
	for (__u32 i = 0; i < settings.scratch_spares; i++) {
		if (scratch_try_claim(first_spare + i))
			return first_spare + i;
	}
	return SCRATCH_NONE;
}

static __always_inline void scratch_release(struct scratch *scratch)
{
	barrier();
#ifdef ARCH_X86_64
	*(volatile __u64 *)&scratch->state.is_claimed = false; /* stores keep their order here */
#else
	__sync_lock_test_and_set(&scratch->state.is_claimed, false);
#endif
}

/* Room for a constant `size` at `offset` in the tail, or NULL. */
static __always_inline void *scratch_room_at(struct scratch *scratch, __u64 offset,
					     const __u64 size)
{
	/* The barriers keep the compiler from checking one register and using another. */
	barrier_var(offset);
	if (offset + size > settings.tail_bytes || offset > settings.tail_bytes - size)
		return NULL;
	barrier_var(offset);
	return scratch->tail + offset;
}

/* The same at the end of the open part. The caller passes what it wrote to scratch_commit(). */
static __always_inline void *scratch_room(struct scratch *scratch, const __u64 size)
{
	return scratch_room_at(scratch, scratch->state.used_bytes, size);
}

static __always_inline void scratch_commit(struct scratch *scratch, __u32 size)
{
	scratch->state.used_bytes += size;
}

static __always_inline void scratch_begin_part(struct scratch *scratch)
{
	scratch->state.part_offset = scratch->state.used_bytes;
	scratch_commit(scratch, sizeof(struct part_header));
}

/* How much data the open part has so far. */
static __always_inline __u32 scratch_part_bytes(const struct scratch *scratch)
{
	return scratch->state.used_bytes - scratch->state.part_offset - sizeof(struct part_header);
}

/* Gives the open part its tag, or drops it if it is empty. Returns the size of its data. */
static __always_inline __u32 scratch_end_part(struct scratch *scratch, enum part_tag tag)
{
	struct part_header *part =
		scratch_room_at(scratch, scratch->state.part_offset, sizeof(*part));
	const __u32 bytes = scratch_part_bytes(scratch);

	if (part && bytes)
		*part = (struct part_header){ tag, bytes };
	else
		scratch->state.used_bytes = scratch->state.part_offset;
	return bytes;
}

/* Sends the sample and gives the slot back. Returns whether it fitted; either way it is counted. */
__noinline int scratch_send(__u32 slot)
{
	struct scratch *scratch = scratch_at(slot);
	bool sent = false;
	__u64 used;

	COUNT(taken, 1);
	if (scratch) {
		used = scratch->state.used_bytes;
		barrier_var(used);
		if (used <= settings.tail_bytes)
			sent = ring_send(&scratch->sample.header, sizeof(scratch->sample) + used,
					 scratch->state.is_urgent);
		COUNT(bpf_ns, bpf_ktime_get_ns() - scratch->sample.header.time_ns);
		scratch_release(scratch);
	}
	if (!sent)
		COUNT(ring_full, 1);
	return sent;
}
