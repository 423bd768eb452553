/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A sample while it is put together. Its parts are appended in the order of records.h. */
#pragma once

#include "ring.h"

struct draft {
	__u32 used_bytes; /* of the tail */
	__u32 urgent;	  /* wake the reader for it */
	struct sample_record sample;
	char tail[]; /* settings.tail_bytes */
};

/*
 * A per-CPU map's values are too small, so this is a plain array, which userspace sizes. A timer
 * can interrupt the other programs, so each has slots of its own: one for each CPU, the same again
 * for the scheduler's tracepoint, and one for the scan.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct draft));
} drafts SEC(".maps");

#define DRAFT_SLOT_EVENT (bpf_get_smp_processor_id())
#define DRAFT_SLOT_SWITCH (settings.cpu_count + bpf_get_smp_processor_id())
#define DRAFT_SLOT_SCAN (2 * settings.cpu_count)

static __always_inline struct draft *draft_at(__u32 slot)
{
	return bpf_map_lookup_elem(&drafts, &slot);
}

/* Room for a constant `size` at the end, or NULL. The caller adds what it wrote to used_bytes. */
static __always_inline void *draft_room(struct draft *draft, const __u64 size)
{
	__u64 used = draft->used_bytes;

	/* The barriers keep the compiler from checking one register and using another. */
	barrier_var(used);
	if (used + size > settings.tail_bytes || used > settings.tail_bytes - size)
		return NULL;
	barrier_var(used);
	return draft->tail + used;
}

/* Whether it was sent. Either way it is counted. */
__noinline int draft_send(__u32 slot)
{
	struct draft *draft = draft_at(slot);
	bool sent = false;
	__u64 used;

	COUNT(taken, 1);
	if (draft) {
		used = draft->used_bytes;
		barrier_var(used);
		if (used <= settings.tail_bytes)
			sent = ring_send(&draft->sample, sizeof(draft->sample) + used,
					 draft->sample.time_ns, draft->urgent);
		COUNT(bpf_ns, bpf_ktime_get_ns() - draft->sample.time_ns);
	}
	if (!sent)
		COUNT(ring_full, 1);
	return sent;
}
