/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A record that is too large for scratch space, and is filled piece by piece:
 *
 *	far_record_open(&record, ring, room);
 *	far_record_piece(&record, offset) and fill it, any number of times;
 *	far_record_send(&record, ring, scratch, bytes, part);
 *
 * It lies in the ring itself. Before Linux 5.19 only a constant size can be reserved there, so the
 * build for old kernels fills one of a few large buffers, and copies that into the ring.
 */
#pragma once

#include "scratch.h"

#define FAR_PIECE_ROOM (sizeof(struct far_piece) + STACK_PIECE_BYTES)

#if OLD_KERNEL

#define FAR_BUFFER_ATTEMPTS 4

struct far_record {
	__u32 buffer;
};

struct far_buffer {
	__u64 lock;
	char data[]; /* settings.far_buffer_bytes */
};

/* Userspace sizes it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct far_buffer));
} far_buffers SEC(".maps");

static __always_inline struct far_buffer *far_buffer_of(const struct far_record *record)
{
	const __u32 index = record->buffer;

	return bpf_map_lookup_elem(&far_buffers, &index);
}

static __always_inline bool far_record_open(struct far_record *record, void *ring, __u64 room)
{
	for (__u32 attempt = 0; room <= settings.far_buffer_bytes && attempt < FAR_BUFFER_ATTEMPTS;
	     attempt++) {
		struct far_buffer *buffer;

		record->buffer = (bpf_get_smp_processor_id() + attempt) % settings.far_buffers;
		buffer = far_buffer_of(record);
		if (buffer && try_lock(&buffer->lock))
			return true;
	}
	return false;
}

/* Room for a constant `size`, or NULL. */
static __always_inline void *far_buffer_room(struct far_buffer *buffer, __u64 offset,
					     const __u64 size)
{
	barrier_var(offset);
	if (!buffer || offset > settings.far_buffer_bytes - size)
		return NULL;
	barrier_var(offset);
	return buffer->data + offset;
}

static __always_inline struct far_piece *far_record_piece(struct far_record *record, __u32 offset)
{
	return far_buffer_room(far_buffer_of(record), offset, FAR_PIECE_ROOM);
}

static __always_inline bool far_record_send(struct far_record *record, void *ring,
					    struct scratch *scratch, __u64 bytes,
					    struct part_header *part)
{
	struct far_buffer *buffer = far_buffer_of(record);
	struct part_header *room = far_buffer_room(buffer, bytes, sizeof(*part));
	__u64 all_bytes = scratch->sample.header.bytes;
	bool is_sent = false;

	if (!buffer)
		return false;
	barrier_var(all_bytes);
	if (room && all_bytes <= settings.far_buffer_bytes) {
		bpf_probe_read_kernel(buffer->data, bytes, &scratch->sample);
		*room = *part;
		is_sent = !RING_LOCKING(
			bpf_ringbuf_output(ring, buffer->data, all_bytes,
					   ring_wake_flags(ring, scratch->sample.header.time_ns,
							   scratch->state.is_urgent)));
	}
	try_lock_release(&buffer->lock);
	return is_sent;
}

#else

struct far_record {
	struct bpf_dynptr reserved;
};

static __always_inline bool far_record_open(struct far_record *record, void *ring, __u64 room)
{
	if (!RING_LOCKING(bpf_ringbuf_reserve_dynptr(ring, room, 0, &record->reserved)))
		return true;
	bpf_ringbuf_discard_dynptr(&record->reserved, 0); /* nothing was reserved */
	return false;
}

/* FAR_PIECE_ROOM at an offset in the record, or NULL. */
static __always_inline struct far_piece *far_record_piece(struct far_record *record, __u32 offset)
{
	return bpf_dynptr_data(&record->reserved, offset, FAR_PIECE_ROOM);
}

/* Puts the first `bytes` of the sample and then `part` before the pieces. Returns if it fitted. */
static __always_inline bool far_record_send(struct far_record *record, void *ring,
					    struct scratch *scratch, __u64 bytes,
					    struct part_header *part)
{
	bpf_dynptr_write(&record->reserved, 0, &scratch->sample, bytes, 0);
	bpf_dynptr_write(&record->reserved, bytes, part, sizeof(*part), 0);
	bpf_ringbuf_submit_dynptr(
		&record->reserved,
		ring_wake_flags(ring, scratch->sample.header.time_ns, scratch->state.is_urgent));
	return true;
}

#endif
