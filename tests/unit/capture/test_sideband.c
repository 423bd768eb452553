/* The buffers here are laid out as perf_event_open(2) describes. */
#include "capture/perf/sideband.h"
#include "unit.h"

#define DATA_BYTES 8192

struct buffer {
	struct perf_event_mmap_page control;
	char data[DATA_BYTES];
};

struct task_record {
	struct perf_event_header header;
	uint32_t pid, ppid, tid, ptid;
	uint64_t time, sample_time;
};

static struct side_ring ring_over(struct buffer *buffer, uint64_t position)
{
	buffer->control =
		(struct perf_event_mmap_page){ .data_head = position,
					       .data_tail = position,
					       .data_offset = offsetof(struct buffer, data),
					       .data_size = DATA_BYTES };
	return (struct side_ring){ .control = &buffer->control };
}

static void put(struct buffer *buffer, uint32_t type, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	const struct task_record record = {
		{ type, 0, sizeof(record) }, pid, 1, tid, 1, time_ns, time_ns
	};

	for (size_t i = 0; i < sizeof(record); i++)
		memcpy(&buffer->data[buffer->control.data_head++ % DATA_BYTES],
		       (const char *)&record + i, 1);
}

/* Such as "F10 X20 L20": forks, exits and losses, with their times. */
static const char *take_until(struct sideband *sideband, uint64_t time_ns)
{
	const char *text = "";
	struct side_event *event;

	while ((event = sideband_take(sideband, time_ns))) {
		text = unit_format("%s %c%d", text,
				   event->kind == SIDE_LOST   ? 'L'
				   : event->kind == SIDE_FORK ? 'F'
							      : 'X',
				   (int)event->time_ns);
		free(event);
	}
	return text + (*text == ' ');
}

TEST(cpus_are_merged_by_time_across_the_wrap_without_threads_or_strangers)
{
	struct sideband sideband with_cleanup(sideband_free) = { 0 };
	struct buffer first, second;
	struct side_ring rings[] = { ring_over(&first, DATA_BYTES - 16), ring_over(&second, 0) };

	put(&first, PERF_RECORD_FORK, 7, 7, 20);
	put(&first, PERF_RECORD_FORK, 7, 8, 25);
	put(&first, PERF_RECORD_EXIT, 7, 7, 40);
	put(&second, PERF_RECORD_FORK, 6, 6, 10);
	put(&second, PERF_RECORD_FORK, 0, 0, 15);
	put(&second, PERF_RECORD_EXIT, 7, 8, 30);
	sideband_read(&sideband, &rings[0]);
	sideband_read(&sideband, &rings[1]);
	CHECK_STR(take_until(&sideband, 30), "F10 F20 X30");
	CHECK(!sideband_is_empty(&sideband));
	CHECK_STR(take_until(&sideband, 99), "X40");
	CHECK_EQ(first.control.data_tail, first.control.data_head);
}

TEST(a_loss_is_told_once_from_the_last_event_before_it)
{
	struct sideband sideband with_cleanup(sideband_free) = { 0 };
	struct buffer buffer;
	struct side_ring ring = ring_over(&buffer, 0);

	put(&buffer, PERF_RECORD_FORK, 7, 7, 10);
	put(&buffer, PERF_RECORD_LOST, 0, 0, 50);
	sideband_read(&sideband, &ring);
	CHECK_STR(take_until(&sideband, 99), "F10 L10");
	for (size_t i = 0; i < DATA_BYTES / sizeof(struct task_record); i++)
		put(&buffer, PERF_RECORD_FORK, 7, 8, 60);
	sideband_read(&sideband, &ring);
	CHECK_STR(take_until(&sideband, 99), "L60");
	put(&buffer, PERF_RECORD_LOST, 0, 0, 70);
	sideband_read(&sideband, &ring);
	CHECK_STR(take_until(&sideband, 99), "");
}

TEST(an_event_without_memory_becomes_a_loss)
{
	FOR_EACH_ALLOC_FAILURE {
		struct sideband sideband with_cleanup(sideband_free) = { 0 };
		struct side_event *event;
		struct buffer buffer;
		struct side_ring ring = ring_over(&buffer, 0);

		put(&buffer, PERF_RECORD_FORK, 7, 7, 10);
		sideband_read(&sideband, &ring);
		event = sideband_take(&sideband, 99);
		REQUIRE(event);
		CHECK_EQ(event->kind, unit_alloc_failed() ? SIDE_LOST : SIDE_FORK);
		free(event);
	}
}
