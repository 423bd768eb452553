#include "capture/perf/sideband.h"

#include <limits.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/io/cursor.h"

#define RECORD_MAX_BYTES (PATH_MAX + 256)

void sideband_describe_times(struct perf_event_attr *attr)
{
	attr->sample_id_all = 1;
	attr->sample_type = PERF_SAMPLE_TIME;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

void sideband_describe(struct perf_event_attr *attr, uint32_t buffer_bytes)
{
	attr->mmap = attr->mmap2 = 1;
	attr->comm = attr->comm_exec = 1;
	attr->task = 1;
	attr->ksymbol = 1;
	sideband_describe_times(attr);
	/* BPF wakes the reader when a sample needs these records. */
	attr->watermark = 1;
	attr->wakeup_watermark = buffer_bytes / 4;
}

static void add(struct sideband *sideband, const struct side_event *fields, const char *name)
{
	const size_t name_bytes = strlen(name) + 1;
	struct side_event *event = malloc(sizeof(*event) + name_bytes);

	if (sideband->first && sideband->first >= sideband->events.len / 2) {
		vec_remove(&sideband->events, 0, sideband->first);
		sideband->first = 0;
	}
	if (!event || vec_push(&sideband->events, event)) {
		free(event);
		sideband->dropped = true;
		return;
	}
	*event = *fields;
	event->order = sideband->count++;
	memcpy(event->name, name, name_bytes);
	if (sideband->events.len - sideband->first > 1 &&
	    vec_last(&sideband->events)[-1]->time_ns > event->time_ns)
		sideband->is_unsorted = true;
}

void sideband_add_loss(struct sideband *sideband, uint64_t time_ns)
{
	add(sideband, &(struct side_event){ .kind = SIDE_LOST, .time_ns = time_ns }, "");
}

static void parse_mmap(struct cursor *body, struct side_event *event, const char **name)
{
	uint32_t major;

	event->kind = SIDE_MMAP;
	event->pid = cursor_u32(body);
	event->tid = cursor_u32(body);
	event->addr = cursor_u64(body);
	event->size = cursor_u64(body);
	event->file_off = cursor_u64(body);
	major = cursor_u32(body);
	event->device = makedev(major, cursor_u32(body));
	event->inode = cursor_u64(body);
	event->generation = cursor_u64(body);
	cursor_skip(body, 2 * sizeof(uint32_t)); /* protection and flags */
	*name = cursor_str(body);
}

/* Whether it is of interest. A task outside kprof's PID namespace has the PID 0. */
static bool parse(const struct perf_event_header *header, struct cursor *body,
		  struct side_event *event, const char **name)
{
	switch (header->type) {
	case PERF_RECORD_MMAP2:
		parse_mmap(body, event, name);
		return event->pid;
	case PERF_RECORD_COMM:
		event->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? SIDE_EXEC : SIDE_NAME;
		event->pid = cursor_u32(body);
		event->tid = cursor_u32(body);
		*name = cursor_str(body);
		return event->pid;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->pid = cursor_u32(body);
		event->parent_pid = cursor_u32(body);
		event->tid = cursor_u32(body);
		event->parent_tid = cursor_u32(body);
		event->kind = header->type == PERF_RECORD_EXIT ? SIDE_EXIT
			      : event->tid == event->pid       ? SIDE_FORK
							       : SIDE_THREAD;
		return event->pid;
	case PERF_RECORD_KSYMBOL:
		event->kind = SIDE_KSYMBOL;
		event->addr = cursor_u64(body);
		event->size = cursor_u32(body);
		cursor_skip(body, sizeof(uint16_t)); /* its type */
		event->removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		*name = cursor_str(body);
		return true;
	case PERF_RECORD_THROTTLE:
		event->kind = SIDE_THROTTLED;
		return true;
	default:
		return false;
	}
}

static void take_record(struct sideband *sideband, struct side_ring *ring, struct cursor record)
{
	struct side_event event = { 0 };
	struct perf_event_header header;
	const char *name = "";
	struct cursor body;

	cursor_read(&record, &header, sizeof(header));
	body = cursor_take(&record, cursor_left(&record) - sizeof(event.time_ns));
	event.time_ns = cursor_u64(&record);
	if (header.type == PERF_RECORD_LOST) {
		if (!ring->overflowed)
			sideband_add_loss(sideband, ring->last_ns);
		ring->overflowed = false;
	} else if (parse(&header, &body, &event, &name) && !body.failed &&
		   (sideband->tells_of_threads ||
		    (event.kind != SIDE_THREAD && event.kind != SIDE_NAME))) {
		add(sideband, &event, name);
	}
	ring->last_ns = MAX(ring->last_ns, event.time_ns);
}

void sideband_read(struct sideband *sideband, struct side_ring *ring)
{
	struct perf_event_mmap_page *control = ring->control;
	const uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
	const char *data = (const char *)control + control->data_offset;
	const size_t size = control->data_size;
	uint64_t tail = control->data_tail;
	const bool is_full = head - tail + RECORD_MAX_BYTES > size;
	char record[RECORD_MAX_BYTES];

	if (tail == head)
		return;
	while (tail < head) {
		const size_t at = tail & (size - 1);
		const size_t bytes = ((const struct perf_event_header *)(data + at))->size;
		const size_t before_wrap = MIN(bytes, size - at);

		if (bytes <= sizeof(record)) {
			memcpy(record, data + at, before_wrap);
			memcpy(record + before_wrap, data, bytes - before_wrap);
			take_record(sideband, ring, cursor_over(record, bytes));
		}
		tail += bytes ?: head - tail;
	}
	__atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
	/* perf tells of a loss only with this CPU's next event, which may be long in coming. */
	if (is_full) {
		sideband_add_loss(sideband, ring->last_ns);
		ring->overflowed = true;
	}
}

static int by_time(const void *a, const void *b)
{
	const struct side_event *left = *(struct side_event *const *)a;
	const struct side_event *right = *(struct side_event *const *)b;

	return COMPARE(left->time_ns, right->time_ns) ?: COMPARE(left->order, right->order);
}

struct side_event *sideband_take(struct sideband *sideband, uint64_t time_ns)
{
	struct side_event **events;

	if (sideband->dropped) {
		sideband->dropped = false;
		sideband_add_loss(sideband, time_ns);
	}
	if (sideband_is_empty(sideband))
		return NULL;
	events = sideband->events.items + sideband->first;
	if (sideband->is_unsorted)
		qsort(events, sideband->events.len - sideband->first, sizeof(*events), by_time);
	sideband->is_unsorted = false;
	if (events[0]->time_ns > time_ns)
		return NULL;
	sideband->first++;
	return events[0];
}

void sideband_visit(const struct sideband *sideband, uint32_t pid, side_visit_fn *visit, void *ctx)
{
	for (size_t i = sideband->first; i < sideband->events.len; i++) {
		if (sideband->events.items[i]->pid == pid)
			visit(ctx, sideband->events.items[i]);
	}
}

void sideband_free(struct sideband *sideband)
{
	for (size_t i = sideband->first; i < sideband->events.len; i++)
		free(sideband->events.items[i]);
	vec_free(&sideband->events);
	*sideband = (struct sideband){ 0 };
}
