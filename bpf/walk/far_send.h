/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends a sample with its PART_FAR_MEMORY: the ranges that far_memory.h has chosen.
 *
 * They can be far larger than scratch space, so they are read straight into the ring. They never
 * fill it beyond half, so no other sample is lost for their sake.
 */
#pragma once

#include "scratch.h"
#include "walk/user_memory.h"

#define FAR_PIECE_ROOM (sizeof(struct far_piece) + STACK_PIECE_BYTES)

struct far_writer {
	struct bpf_dynptr record;
	struct user_mapping mapping;
	struct scratch_state *state;
	__u64 deadline_ns; /* 0 if there is none */
	__u32 used_bytes;
};

/* The most that a range takes in a record. Each piece has a header, and ends with its page. */
static __always_inline __u64 far_range_room(__u64 bytes)
{
	return bytes + (bytes / STACK_PIECE_BYTES + 2) * sizeof(struct far_piece);
}

/* Takes one piece off the last range. A piece that cannot be read is left out. */
static long far_write_piece(__u32 index, struct far_writer *writer)
{
	struct scratch_state *state = writer->state;
	struct far_piece *range, *piece;
	__u64 last = state->far_count - 1, size;

	barrier_var(last);
	if (last >= FAR_RANGES_MAX ||
	    (settings.walk_ns_max && bpf_ktime_get_ns() > writer->deadline_ns))
		return 1;
	range = &state->far[last];
	piece = bpf_dynptr_data(&writer->record, writer->used_bytes, FAR_PIECE_ROOM);
	size = STACK_PIECE_BYTES - range->addr % STACK_PIECE_BYTES;
	if (size >= range->bytes) {
		size = range->bytes;
		state->far_count--;
	}
	barrier_var(size);
	if (!piece || size > STACK_PIECE_BYTES)
		return 1;
	*piece = (struct far_piece){ range->addr, size };
	if (user_read(&writer->mapping, piece + 1, size, range->addr))
		writer->used_bytes += sizeof(*piece) + piece->bytes;
	range->addr += size;
	range->bytes -= size;
	return 0;
}

/* Returns whether it sent the sample, whose other parts end at `bytes`. It uses the ranges up. */
static __always_inline bool far_send(struct scratch_state *state, struct sample_record *sample,
				     __u64 bytes)
{
	struct far_writer writer = { .state = state,
				     .deadline_ns = sample->header.time_ns + settings.walk_ns_max,
				     .used_bytes = bytes + sizeof(struct part_header) };
	/* A piece is given the room of a whole page, however small it is. */
	const __u64 room = writer.used_bytes + state->far_room + FAR_PIECE_ROOM;
	void *ring = own_ring();
	struct part_header part;

	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + room > settings.ring_bytes / 2)
		return false;
	if (RING_LOCKING(bpf_ringbuf_reserve_dynptr(ring, room, 0, &writer.record))) {
		bpf_ringbuf_discard_dynptr(&writer.record, 0); /* nothing was reserved */
		return false;
	}
	bpf_loop(SAMPLE_FAR_BYTES_MAX / sizeof(struct far_piece), far_write_piece, &writer, 0);
	part = (struct part_header){ PART_FAR_MEMORY, writer.used_bytes - bytes - sizeof(part) };
	if (state->far_count)
		sample->flags |= SAMPLE_OUT_OF_TIME;
	ring_stamp(&sample->header, writer.used_bytes);
	bpf_dynptr_write(&writer.record, 0, sample, bytes, 0);
	bpf_dynptr_write(&writer.record, bytes, &part, sizeof(part), 0);
	bpf_ringbuf_submit_dynptr(&writer.record,
				  ring_wake_flags(ring, sample->header.time_ns, state->is_urgent));
	return true;
}

__noinline int far_send_sample(__u32 slot)
{
	struct scratch *scratch = settings.walk ? scratch_at(slot) : NULL;
	__u64 used;

	if (!scratch)
		return false;
	used = scratch->state.used_bytes;
	barrier_var(used);
	return used <= settings.tail_bytes &&
	       far_send(&scratch->state, &scratch->sample, sizeof(scratch->sample) + used);
}

/* As scratch_send(), for a sample with a user stack. */
static __always_inline bool scratch_send_with_far_memory(const struct scratch *scratch, __u32 slot)
{
	return scratch_finish(slot, scratch->state.far_count && far_send_sample(slot));
}
