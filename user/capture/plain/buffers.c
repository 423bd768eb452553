#include "capture/plain/buffers.h"

#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "capture/plain/sample.h"

#define SAMPLE_BUFFER_MIN_BYTES (128 * KIB)
#define SAMPLE_BYTES_PER_SIDE_BYTE 16
#define SIDE_BUFFER_MIN_BYTES (32 * KIB)

static size_t mapped_bytes(uint32_t data_bytes)
{
	return (size_t)getpagesize() + data_bytes;
}

static int open_buffer(uint32_t cpu, uint32_t bytes, uint32_t wake_bytes, int epoll_fd, int *fd,
		       struct perf_event_mmap_page **control)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = 1,
					.watermark = 1,
					.wakeup_watermark = wake_bytes };
	struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
	void *mapped;

	sideband_describe_times(&attr);
	*fd = (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (*fd < 0)
		return neg_errno();
	mapped = mmap(NULL, mapped_bytes(bytes), PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (mapped == MAP_FAILED)
		return errno == EPERM ? -ENOMEM : neg_errno();
	*control = mapped;
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, *fd, &watch) ? neg_errno() : 0;
}

static void unmap_all(struct plain_buffers *buffers)
{
	vec_for_each(own, &buffers->cpus) {
		if (own->samples)
			munmap(own->samples, mapped_bytes(buffers->sample_bytes));
		if (own->side.control)
			munmap(own->side.control, mapped_bytes(buffers->side_bytes));
		close_fd(&own->samples_fd);
		close_fd(&own->side_fd);
	}
	buffers->cpus.len = buffers->unread.len = 0;
}

static int map_all(struct plain_buffers *buffers, const u32_vec *cpus,
		   struct plain_buffer_wishes wishes)
{
	vec_for_each(cpu, cpus) {
		struct cpu_buffers *own;
		int ret = vec_push(&buffers->cpus,
				   (struct cpu_buffers){ *cpu, -1, -1, NULL, { 0 }, 0 });

		if (ret)
			return ret;
		own = vec_last(&buffers->cpus);
		ret = open_buffer(*cpu, buffers->sample_bytes, buffers->sample_bytes / 4,
				  wishes.epoll_fd, &own->samples_fd, &own->samples);
		ret = ret
			      ?: open_buffer(*cpu, buffers->side_bytes,
					     wishes.wakes_at_side_event ? 1
									: buffers->side_bytes / 4,
					     wishes.epoll_fd, &own->side_fd, &own->side.control);
		if (ret)
			return ret;
	}
	return 0;
}

int plain_buffers_open(struct plain_buffers *buffers, const u32_vec *cpus,
		       struct plain_buffer_wishes wishes, struct error *err)
{
	uint64_t bytes = SAMPLE_BUFFER_MIN_BYTES;
	int ret = -ENOMEM;

	buffers->joined = malloc(UINT16_MAX);
	if (!buffers->joined || vec_reserve(&buffers->unread, cpus->len))
		return -ENOMEM;
	while (2 * bytes <= wishes.sample_bytes)
		bytes *= 2;
	for (; ret == -ENOMEM && bytes >= SAMPLE_BUFFER_MIN_BYTES; bytes /= 2) {
		unmap_all(buffers);
		buffers->sample_bytes = (uint32_t)bytes;
		buffers->side_bytes = (uint32_t)MAX(
			MAX(bytes / SAMPLE_BYTES_PER_SIDE_BYTE, SIDE_BUFFER_MIN_BYTES),
			(uint64_t)getpagesize());
		ret = map_all(buffers, cpus, wishes);
	}
	if (ret == -ENOMEM)
		return error_set(err, ret,
				 "this user may lock no more memory for perf's buffers; "
				 "other profilers of the same user count against the limit");
	return ret ? error_sys(err, ret, "cannot open perf's buffers") : 0;
}

void plain_buffers_close(struct plain_buffers *buffers)
{
	unmap_all(buffers);
	vec_free(&buffers->cpus);
	vec_free(&buffers->unread);
	free(take_ptr(buffers->joined));
}

void plain_buffers_read_side(struct plain_buffers *buffers, struct sideband *sideband)
{
	vec_for_each(own, &buffers->cpus)
		sideband_read(sideband, &own->side);
}

void plain_buffers_look(struct plain_buffers *buffers)
{
	buffers->unread.len = 0;
	vec_for_each(own, &buffers->cpus) {
		own->head = __atomic_load_n(&own->samples->data_head, __ATOMIC_ACQUIRE);
		if (own->head != own->samples->data_tail)
			buffers->unread.items[buffers->unread.len++] = own;
	}
}

/* Where a byte of the buffer's first record lies. No word of a record wraps around. */
static const unsigned char *byte_of(const struct perf_event_mmap_page *control, size_t offset)
{
	return (const unsigned char *)control + control->data_offset +
	       ((control->data_tail + offset) & (control->data_size - 1));
}

static struct perf_event_header first_header(const struct cpu_buffers *own)
{
	struct perf_event_header header;

	memcpy(&header, byte_of(own->samples, 0), sizeof(header));
	return header;
}

static uint64_t first_time_ns(const struct cpu_buffers *own)
{
	const size_t offset =
		sizeof(struct perf_event_header) + offsetof(struct sample_head, time_ns);
	uint64_t time_ns = 0;

	if (first_header(own).type == PERF_RECORD_SAMPLE)
		memcpy(&time_ns, byte_of(own->samples, offset), sizeof(time_ns));
	return time_ns;
}

static struct cursor first_bytes(struct plain_buffers *buffers, const struct cpu_buffers *own,
				 size_t bytes)
{
	const struct perf_event_mmap_page *control = own->samples;
	const size_t before_wrap = control->data_size - control->data_tail % control->data_size;

	if (bytes <= before_wrap)
		return cursor_over(byte_of(control, 0), bytes);
	memcpy(buffers->joined, byte_of(control, 0), before_wrap);
	memcpy(buffers->joined + before_wrap, byte_of(control, before_wrap), bytes - before_wrap);
	return cursor_over(buffers->joined, bytes);
}

bool plain_buffers_peek(struct plain_buffers *buffers, uint64_t limit_ns,
			struct plain_record *record)
{
	struct cpu_buffers *oldest = NULL;

	vec_for_each(own, &buffers->unread) {
		if ((*own)->samples->data_tail < (*own)->head && first_time_ns(*own) <= limit_ns) {
			oldest = *own;
			limit_ns = first_time_ns(oldest);
		}
	}
	if (!oldest)
		return false;
	*record = (struct plain_record){ .from = oldest, .header = first_header(oldest) };
	record->body = first_bytes(buffers, oldest, record->header.size);
	cursor_skip(&record->body, sizeof(record->header));
	return true;
}

void plain_buffers_drop(const struct plain_record *record)
{
	struct perf_event_mmap_page *control = record->from->samples;

	__atomic_store_n(&control->data_tail, control->data_tail + record->header.size,
			 __ATOMIC_RELEASE);
}
