/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The ring buffers that carry records (wire/records.h) to userspace. A ring has one lock, so the
 * CPUs are spread over a few. Sending seldom wakes the reader, which also comes by itself.
 */
#pragma once

#include "common.h"

/* A wake-up costs more than a sample, so each CPU asks for at most one in this time. */
#define WAKE_INTERVAL_NS 500000

/* A map of maps would serve too, but filling one waits for an RCU grace period for each entry. */
struct ring_map {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
};

struct ring_map ring0 SEC(".maps");
struct ring_map ring1 SEC(".maps");
struct ring_map ring2 SEC(".maps");
struct ring_map ring3 SEC(".maps");
struct ring_map ring4 SEC(".maps");
struct ring_map ring5 SEC(".maps");
struct ring_map ring6 SEC(".maps");
struct ring_map ring7 SEC(".maps");

struct wake_state {
	__u64 last_ns; /* when this CPU last woke the reader */
	__u32 senders; /* programs on this CPU that may hold a ring's lock */
	bool is_owed;  /* an urgent record came too soon after that wake-up */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wake_state);
} wakes SEC(".maps");

static __always_inline void *own_ring(void)
{
	const __u32 index = bpf_get_smp_processor_id() & (settings.ring_count - 1);

	if (index & 4) {
		if (index & 2)
			return index & 1 ? &ring7 : &ring6;
		return index & 1 ? &ring5 : &ring4;
	}
	if (index & 2)
		return index & 1 ? &ring3 : &ring2;
	return index & 1 ? &ring1 : &ring0;
}

/* Functions that are not static are verified once, however many paths lead to them. */
__noinline int ring_is_half_full(void)
{
	return bpf_ringbuf_query(own_ring(), BPF_RB_AVAIL_DATA) > settings.ring_bytes / 2;
}

static __always_inline void ring_stamp(struct record_header *record, __u64 size)
{
	record->bytes = size;
	record->cpu = bpf_get_smp_processor_id();
}

/* For a record of this time. The reader is woken if it is urgent, or when a quarter is full. */
static __always_inline __u64 ring_wake_flags(void *ring, __u64 now_ns, bool urgent)
{
	struct wake_state *wake = only_value(&wakes);

	if (!wake)
		return BPF_RB_NO_WAKEUP;
	wake->is_owed |= urgent;
	if (now_ns - wake->last_ns <= WAKE_INTERVAL_NS ||
	    (!wake->is_owed &&
	     bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) <= settings.ring_bytes / 4))
		return BPF_RB_NO_WAKEUP;
	wake->last_ns = now_ns;
	wake->is_owed = false;
	return BPF_RB_FORCE_WAKEUP;
}

/* Makes a call that takes a ring's lock, and marks that for ring_is_entered(). */
#define RING_LOCKING(call)                                                                         \
	({                                                                                         \
		struct wake_state *wake_ = settings.probes_kernel ? only_value(&wakes) : NULL;     \
		long result_;                                                                      \
                                                                                                   \
		if (wake_)                                                                         \
			ATOMIC_ADD(&wake_->senders, 1);                                            \
		result_ = (call);                                                                  \
		if (wake_)                                                                         \
			ATOMIC_ADD(&wake_->senders, -1);                                           \
		result_;                                                                           \
	})

/* Whether the current program may have interrupted one that holds a ring's lock. */
static __always_inline bool ring_is_entered(void)
{
	const struct wake_state *wake = only_value(&wakes);

	return wake && wake->senders;
}

/* Whether it fitted. */
static __always_inline bool ring_send(struct record_header *record, __u64 size, bool urgent)
{
	void *ring = own_ring();

	ring_stamp(record, size);
	return !RING_LOCKING(bpf_ringbuf_output(ring, record, size,
						ring_wake_flags(ring, record->time_ns, urgent)));
}

/* The header of a record that is written now. ring_send() fills in the rest. */
static __always_inline struct record_header record_header_now(enum record_kind kind,
							      enum source_id source)
{
	return (struct record_header){ .time_ns = bpf_ktime_get_ns(),
				       .kind = kind,
				       .source = source };
}
