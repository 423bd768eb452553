#include <linux/bpf.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "capture/bpf/ring.h"
#include "unit.h"

struct record {
	uint32_t length, unused;
	uint64_t value;
};

static void *commit_late(void *ctx)
{
	struct record *record = ctx;

	usleep(2000);
	record->value = 7;
	__atomic_store_n(&record->length, sizeof(record->value), __ATOMIC_RELEASE);
	return NULL;
}

TEST(a_slow_writer_hides_no_record_behind_its_own)
{
	struct record records[4] = { { .length = sizeof(uint64_t) | BPF_RINGBUF_BUSY_BIT },
				     { .length = sizeof(uint64_t), .value = 8 } };
	unsigned long consumed = 0, produced = 2 * sizeof(records[0]);
	struct ring ring = { .consumed = &consumed,
			     .produced = &produced,
			     .data = (const char *)records,
			     .size = sizeof(records) };
	const uint64_t *value;
	uint64_t next = 7;
	pthread_t writer;
	size_t size;

	REQUIRE_EQ(pthread_create(&writer, NULL, commit_late, records), 0);
	while ((value = ring_peek(&ring, &size))) {
		CHECK_EQ(*value, next);
		next++;
		ring_skip(&ring, size);
	}
	pthread_join(writer, NULL);
	CHECK_EQ(consumed, produced);
}

TEST(a_record_that_is_larger_than_foreseen_can_be_read_across_the_end)
{
	const off_t page = getpagesize(), size = 8 * page, start = size - 8;
	const uint32_t length = 3 * (uint32_t)page;
	const unsigned long produced = (unsigned long)start + BPF_RINGBUF_HDR_SZ + length;
	auto_close int fd = memfd_create("ring", 0);
	struct ring ring = { 0 };
	const char *record;
	size_t bytes = 0;

	/* As the kernel lays it out: a page for each side's position, and then the data twice. */
	REQUIRE_EQ(ftruncate(fd, 2 * page + 2 * size), 0);
	REQUIRE_EQ(pwrite(fd, &produced, sizeof(produced), page), sizeof(produced));
	REQUIRE_EQ(pwrite(fd, &length, sizeof(length), 2 * page + start), sizeof(length));
	REQUIRE_EQ(pwrite(fd, "z", 1, 2 * page + (off_t)produced - 1), 1);
	REQUIRE_OK(ring_open(&ring, fd, (size_t)size, 64));
	ring.position = ring.known_end = (unsigned long)start;
	record = ring_peek(&ring, &bytes);
	CHECK(record && bytes == length && record[length - 1] == 'z');
	ring_close(&ring);
}
