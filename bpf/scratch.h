/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Scratch space, where a sample is put together. A sample is far larger than BPF's stack, and its
 * size is not known until it is complete, so it cannot be written straight into the ring.
 *
 * A program can be interrupted or preempted by another on the same CPU, so each claims a slot:
 *
 *	slot = scratch_claim(ctx, thinning);
 *	sample_begin(scratch_at(slot), ...);
 *	scratch_begin_part(); scratch_room() and fill it, any number of times; scratch_end_part();
 *	scratch_send(slot);	which also gives the slot back
 *
 * Functions that are verified on their own need arguments of a fixed size, so they take the slot.
 * Other state that a walk needs lies in arrays that are indexed by the same slot.
 */
#pragma once

#include "ring.h"
#include "thinning.h"
#include "try_lock.h"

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

/* The `index`th slot that this CPU may use: first its own, then the spares that all CPUs share. */
static __always_inline __u32 scratch_candidate(__u32 index)
{
	const __u32 cpu = index < settings.scratch_per_cpu ? bpf_get_smp_processor_id()
							   : settings.cpu_count - 1;

	return cpu * settings.scratch_per_cpu + index;
}

#define SCRATCH_CANDIDATES (settings.scratch_per_cpu + settings.scratch_spares)

#if OLD_KERNEL

static __always_inline bool scratch_try_lock(struct scratch *scratch)
{
	return try_lock(&scratch->state.lock);
}

static __always_inline void scratch_release(struct scratch *scratch)
{
	*(volatile __u64 *)&scratch->state.owner = 0;
	try_lock_release(&scratch->state.lock);
}

#else

static __always_inline bool scratch_try_lock(struct scratch *scratch)
{
	return !__sync_val_compare_and_swap(&scratch->state.owner, 0, 1);
}

static __always_inline void scratch_release(struct scratch *scratch)
{
	barrier();
#ifdef ARCH_X86_64
	*(volatile __u64 *)&scratch->state.owner = 0; /* stores keep their order here */
#else
	__sync_lock_test_and_set(&scratch->state.owner, 0);
#endif
}

#endif

__noinline __u32 scratch_take_free(__u32 thinning)
{
	for (__u32 index = 0; index < SCRATCH_CANDIDATES; index++) {
		const __u32 slot = scratch_candidate(index);
		struct scratch *scratch = scratch_at(slot);

		if (scratch && scratch_try_lock(scratch))
			return slot;
	}
	COUNT(taken, 1ULL << thinning % 64);
	COUNT(no_scratch, 1ULL << thinning % 64);
	return SCRATCH_NONE;
}

/* A slot for the program that was called with `ctx`, or SCRATCH_NONE: the sample is then lost. */
static __always_inline __u32 scratch_claim(const void *ctx, __u32 thinning)
{
	const __u32 slot = scratch_take_free(thinning);
	struct scratch *scratch = scratch_at(slot);

	if (scratch)
		scratch->state.owner = (__u64)ctx;
	return slot;
}

/* For a program that is entered by a tail call, and so has only `ctx`: its caller's slot. */
static __always_inline __u32 scratch_find(const void *ctx)
{
	for (__u32 index = 0; index < SCRATCH_CANDIDATES; index++) {
		const __u32 slot = scratch_candidate(index);
		const struct scratch *scratch = scratch_at(slot);

		if (scratch && scratch->state.owner == (__u64)ctx)
			return slot;
	}
	return SCRATCH_NONE;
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

/* Whether a walk must stop before its `step`th step, for want of time. It marks the sample so. */
static __always_inline bool scratch_is_late(__u32 slot, __u32 step)
{
	struct scratch *scratch = settings.walk_ns_max && step % 16 == 15 ? scratch_at(slot) : NULL;

	if (!scratch || bpf_ktime_get_ns() - scratch->sample.header.time_ns < settings.walk_ns_max)
		return false;
	scratch->sample.flags |= SAMPLE_OUT_OF_TIME;
	return true;
}

#define LOCKED_RING_ATTEMPTS 8

enum resend_result {
	RESEND_DONE,
	RESEND_FULL,
	RESEND_LOCKED,
};

__noinline int scratch_resend_once(__u32 slot)
{
	struct scratch *scratch = settings.has_event ? scratch_at(slot) : NULL;
	void *ring = own_ring();
	__u64 bytes;

	if (!scratch)
		return RESEND_FULL;
	/* The ring adds 8 bytes to a record, and never fills its last ones. */
	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + scratch->sample.header.bytes + 8 >=
	    settings.ring_bytes)
		return RESEND_FULL;
	bytes = scratch->sample.header.bytes;
	barrier_var(bytes);
	if (bytes > sizeof(scratch->sample) + settings.tail_bytes)
		return RESEND_FULL;
	return RING_LOCKING(bpf_ringbuf_output(ring, &scratch->sample, bytes, BPF_RB_FORCE_WAKEUP))
		       ? RESEND_LOCKED
		       : RESEND_DONE;
}

/*
 * For a sample that the ring refused. In an NMI the kernel does not wait for the ring's lock, and
 * reports a full ring. Another CPU holds the lock for a moment; the interrupted code holds it until
 * the NMI is over.
 */
static __always_inline enum resend_result scratch_resend(__u32 slot)
{
	int result = RESEND_LOCKED;

	for (int attempt = 0; attempt < LOCKED_RING_ATTEMPTS && result == RESEND_LOCKED; attempt++)
		result = scratch_resend_once(slot);
	return result;
}

/* As scratch_send(), for a sample that may be in the ring already. */
__noinline int scratch_finish(__u32 slot, int sent)
{
	struct counters *count = only_value(&counters);
	struct scratch *scratch = scratch_at(slot);
	struct sample_record *sample;
	__u64 used, walk_ns;

	if (!scratch || !count)
		return false;
	sample = &scratch->sample;
	ATOMIC_ADD(&count->taken, sample_count(sample));
	used = scratch->state.used_bytes;
	barrier_var(used);
	if (!sent && used <= settings.tail_bytes)
		sent = ring_send(&sample->header, sizeof(*sample) + used, scratch->state.is_urgent);
	if (!sent && settings.has_event) {
		const enum resend_result result = scratch_resend(slot);

		sent = result == RESEND_DONE;
		if (result == RESEND_LOCKED)
			ATOMIC_ADD(&count->ring_locked, sample_count(sample));
	}
	if (!sent)
		ATOMIC_ADD(&count->ring_full, sample_count(sample));
	walk_ns = bpf_ktime_get_ns() - sample->header.time_ns;
	/* These only describe the run, so a rare lost update does no harm. */
	count->walks++;
	if (sample->header.source == SOURCE_CLOCK)
		count->clock_taken += sample_count(sample);
	count->bpf_ns += walk_ns;
	/* The scan runs on kprof's own time, and the heap's samples have a bound of their own. */
	if (!(sample->flags & SAMPLE_STILL_BLOCKED) && sample->header.source != SOURCE_ALLOC &&
	    sample->header.source != SOURCE_LEAKS)
		thinning_charge(sample->header.source, sample->header.time_ns, walk_ns);
	scratch_release(scratch);
	return sent;
}

/* Sends the sample and gives the slot back. Returns whether it fitted; either way it is counted. */
static __always_inline bool scratch_send(__u32 slot)
{
	return scratch_finish(slot, false);
}
