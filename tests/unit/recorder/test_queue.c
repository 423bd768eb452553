#include <sched.h>

#include "recorder/queue.h"
#include "unit.h"

#define ITEMS 20000

struct reader {
	struct queue *queue;
	uint64_t next, faults;
};

static void check_item(void *ctx, const struct queue_item *item)
{
	struct reader *reader = ctx;
	uint64_t number;

	memcpy(&number, item->data, sizeof(number));
	reader->faults += number != reader->next++ || item->data[item->size - 1] != (char)number;
}

static void *read_all(void *ctx)
{
	struct reader *reader = ctx;

	while (queue_wait(reader->queue))
		queue_consume(reader->queue, check_item, reader);
	queue_consume(reader->queue, check_item, reader);
	return NULL;
}

static int push(struct queue *queue, enum item_kind kind, struct process *process, uint64_t number,
		size_t size)
{
	char data[4096];

	memcpy(data, &number, sizeof(number));
	data[size - 1] = (char)number;
	return queue_push(queue, kind, process, data, size);
}

TEST(items_cross_threads_whole_and_in_order)
{
	struct process *process with_cleanup(process_freep) = process_new(1, 1);
	struct reader reader = { .queue = queue_new(2 * MIB) };
	pthread_t thread;

	REQUIRE(!pthread_create(&thread, NULL, read_all, &reader));
	for (uint64_t number = 0; number < ITEMS; number++) {
		const size_t size = 9 + unit_random_below(4000);

		while (push(reader.queue, ITEM_SAMPLE, process, number, size) == -ENOSPC)
			sched_yield();
		if (queue_is_ripe(reader.queue) || !unit_random_below(50))
			queue_publish(reader.queue, true);
	}
	queue_publish(reader.queue, false);
	queue_close(reader.queue);
	pthread_join(thread, NULL);
	queue_free(reader.queue);
	CHECK_EQ(reader.next, ITEMS);
	CHECK_EQ(reader.faults, 0);
	CHECK_EQ(process->refs, 1);
}

TEST(a_full_queue_refuses_samples_first_and_recovers)
{
	struct reader reader = { .queue = queue_new(MIB) };
	uint64_t count = 0;

	while (!push(reader.queue, ITEM_SAMPLE, NULL, count, 4096))
		count++;
	CHECK_NEAR(count, 256, 4);
	CHECK_OK(push(reader.queue, ITEM_RECORD, NULL, count++, 64));
	queue_publish(reader.queue, false);
	queue_consume(reader.queue, check_item, &reader);
	CHECK_EQ(reader.next, count);
	CHECK_OK(push(reader.queue, ITEM_SAMPLE, NULL, count, 4096));
	queue_free(reader.queue);
}
