#include <linux/bpf.h>
#include <pthread.h>
#include <unistd.h>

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
