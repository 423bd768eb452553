/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sends a sample with its PART_FAR_MEMORY: the ranges that far_memory.h has chosen.
 *
 * They can be far larger than scratch space, so they are read straight into the ring. They never
 * fill it beyond half, so no other sample is lost for their sake.
 */
#pragma once

#include "loop.h"
#include "walk/far_record.h"
#include "walk/user_memory.h"

/* A range can begin and end within a page. */
#define FAR_PIECES_MAX (SAMPLE_FAR_BYTES_MAX / STACK_PIECE_BYTES + 2 * FAR_RANGES_MAX)

struct far_writer {
	struct far_record record;
	struct user_mapping mapping;
	struct scratch *scratch; /* of no use on old kernels (loop.h) */
	__u64 deadline_ns;	 /* 0 if there is none */
	__u32 used_bytes, slot;
};

/* The most that a range takes in a record. Each piece has a header, and ends with its page. */
static __always_inline __u64 far_range_room(__u64 bytes)
{
	return bytes + (bytes / STACK_PIECE_BYTES + 2) * sizeof(struct far_piece);
}

/* Takes one piece off the last range. A piece that cannot be read is left out. */
static long far_write_piece(__u32 index, struct far_writer *writer)
{
	struct scratch *scratch = OLD_KERNEL ? scratch_at(writer->slot) : writer->scratch;
	struct far_piece *range, *piece;
	__u64 last, size;

	if (!scratch)
		return 1;
	last = scratch->state.far_count - 1;
	barrier_var(last);
	if (last >= FAR_RANGES_MAX ||
	    (settings.walk_ns_max && bpf_ktime_get_ns() > writer->deadline_ns))
		return 1;
	range = &scratch->state.far[last];
	piece = far_record_piece(&writer->record, writer->used_bytes);
	size = STACK_PIECE_BYTES - range->addr % STACK_PIECE_BYTES;
	if (size >= range->bytes) {
		size = range->bytes;
		scratch->state.far_count--;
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
DEFINE_LOOP(far_write_piece, struct far_writer, FAR_PIECES_MAX, LOOP_BATCH_SMALL);

/* Returns whether it sent the sample, whose other parts end at `bytes`. It uses the ranges up. */
static __always_inline bool far_send(struct scratch *scratch, __u32 slot, __u64 bytes)
{
	struct sample_record *sample = &scratch->sample;
	struct far_writer writer = { .scratch = scratch,
				     .slot = slot,
				     .deadline_ns = sample->header.time_ns + settings.walk_ns_max,
				     .used_bytes = bytes + sizeof(struct part_header) };
	/* A piece is given the room of a whole page, however small it is. */
	const __u64 room = writer.used_bytes + scratch->state.far_room + FAR_PIECE_ROOM;
	void *ring = own_ring();
	struct part_header part;

	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + room > settings.ring_bytes / 2 ||
	    !far_record_open(&writer.record, ring, room))
		return false;
	LOOP(far_write_piece, slot, FAR_PIECES_MAX, &writer);
	part = (struct part_header){ PART_FAR_MEMORY, writer.used_bytes - bytes - sizeof(part) };
	if (scratch->state.far_count)
		sample->flags |= SAMPLE_OUT_OF_TIME;
	ring_stamp(&sample->header, writer.used_bytes);
	return far_record_send(&writer.record, ring, scratch, bytes, &part);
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
	       far_send(scratch, slot, sizeof(scratch->sample) + used);
}

/* As scratch_send(), for a sample with a user stack. */
static __always_inline bool scratch_send_with_far_memory(const struct scratch *scratch, __u32 slot)
{
	return scratch_finish(slot, scratch->state.far_count && far_send_sample(slot));
}
