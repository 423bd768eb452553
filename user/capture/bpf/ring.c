#include "capture/bpf/ring.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"

#define WRITER_SPIN_NS (20 * NS_PER_US)
#define WRITER_WAIT_NS NS_PER_SEC

/* The kernel offers the data twice in a row. One record's worth of the second is enough. */
static int map_data(struct ring *ring, size_t record_bytes)
{
	const size_t page = (size_t)getpagesize();
	const size_t spare_bytes =
		MIN(ring->size, ALIGN_UP(record_bytes + BPF_RINGBUF_HDR_SZ, page));
	const size_t bytes = page + ring->size + spare_bytes;
	char *producer = mmap(NULL, bytes, PROT_READ, MAP_SHARED, ring->fd, (off_t)page);

	if (producer == MAP_FAILED)
		return neg_errno();
	if (ring->produced)
		munmap((void *)ring->produced, ring->mapped_bytes);
	ring->produced = (const unsigned long *)producer;
	ring->data = producer + page;
	ring->mapped_bytes = bytes;
	ring->record_bytes = record_bytes;
	return 0;
}

int ring_open(struct ring *ring, int fd, size_t size, size_t record_bytes)
{
	void *consumer =
		mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (consumer == MAP_FAILED)
		return neg_errno();
	*ring = (struct ring){ .consumed = consumer, .size = size, .fd = fd };
	return map_data(ring, record_bytes);
}

void ring_close(struct ring *ring)
{
	if (ring->consumed)
		munmap(ring->consumed, (size_t)getpagesize());
	if (ring->produced)
		munmap((void *)ring->produced, ring->mapped_bytes);
	*ring = (struct ring){ 0 };
}

/*
 * A writer takes microseconds, unless it loses its CPU. The reader must not go on without the
 * records behind its own, or they would be handed over after the record of a later exec.
 */
static uint32_t await_length(const uint32_t *header)
{
	uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
	const uint64_t busy_ns = length & BPF_RINGBUF_BUSY_BIT ? monotonic_ns() : 0;

	while (length & BPF_RINGBUF_BUSY_BIT) {
		const uint64_t waited_ns = monotonic_ns() - busy_ns;

		if (waited_ns > WRITER_WAIT_NS)
			break;
		if (waited_ns > WRITER_SPIN_NS)
			usleep(100);
		length = __atomic_load_n(header, __ATOMIC_ACQUIRE);
	}
	return length;
}

const void *ring_peek(struct ring *ring, size_t *size)
{
	const size_t offset = ring->position & (ring->size - 1);
	uint32_t length;

	if (ring->position == ring->known_end)
		ring->known_end = __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE);
	if (ring->position == ring->known_end)
		return NULL;
	length = await_length((const uint32_t *)(ring->data + offset));
	/* kprof's programs never discard a record. */
	if (length & BPF_RINGBUF_BUSY_BIT)
		return NULL;
	if (offset + length > ring->size + ring->record_bytes && map_data(ring, length))
		return NULL;
	*size = length;
	return ring->data + offset + BPF_RINGBUF_HDR_SZ;
}

void ring_skip(struct ring *ring, size_t size)
{
	ring->position += ALIGN_UP(size + BPF_RINGBUF_HDR_SZ, 8);
	__atomic_store_n(ring->consumed, ring->position, __ATOMIC_RELEASE);
}
