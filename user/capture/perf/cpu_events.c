#include "capture/perf/cpu_events.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "base/log.h"

#define ONLINE_PATH "/sys/devices/system/cpu/online"

int cpus_read_online(u32_vec *cpus, struct error *err)
{
	char text[4096];
	int ret = file_read_text(AT_FDCWD, ONLINE_PATH, text, sizeof(text));

	ret = ret ?: parse_cpu_list(text, cpus);
	return ret ? error_sys(err, ret, "cannot read " ONLINE_PATH "; is /sys mounted?") : 0;
}

int cpus_check_online(const u32_vec *cpus, const u32_vec *online, struct error *err)
{
	vec_for_each(cpu, cpus) {
		if (!u32_vec_has(online, *cpu))
			return error_set(
				err, -ENODEV,
				"CPU %u is not online; " ONLINE_PATH " lists those that are", *cpu);
	}
	return 0;
}

static size_t mapped_bytes(const struct cpu_events *events)
{
	return (size_t)getpagesize() + events->plan->sideband_bytes;
}

static struct cpu_event closed_event(void)
{
	struct cpu_event event = { .fd = -1 };

	memset(event.sampler_fds, -1, sizeof(event.sampler_fds));
	return event;
}

static void close_sampler(struct cpu_event *event, enum source_id id)
{
	for (int *fd = event->sampler_fds[id]; fd < event->sampler_fds[id] + SAMPLER_EVENTS_MAX;
	     fd++) {
		/* Closing alone would not stop it while a child of kprof has yet to exec. */
		if (*fd >= 0)
			ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
		close_fd(fd);
	}
}

static void close_event(struct cpu_events *events, struct cpu_event *event)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		close_sampler(event, id);
	if (event->ring.control)
		munmap(event->ring.control, mapped_bytes(events));
	close_fd(&event->fd);
	*event = closed_event();
}

static int open_on_cpu(struct perf_event_attr *attr, uint32_t cpu)
{
	attr->size = sizeof(*attr);
	attr->disabled = 1;
	return (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static int open_sampler(struct cpu_events *events, enum source_id id, uint32_t cpu)
{
	const struct sampler *sampler = events->samplers[id];
	struct cpu_event *event = &events->by_cpu.items[cpu];

	if (!sampler || event->fd < 0 ||
	    (events->sampled->len && !u32_vec_has(events->sampled, cpu)))
		return 0;
	for (size_t i = 0; i < SAMPLER_EVENTS_MAX && (!i || sampler->periods[i]); i++) {
		const struct perf_event_kind *kind =
			i && sampler->second ? sampler->second : sampler->event;
		struct perf_event_attr attr = { .type = kind->type,
						.config = kind->config,
						.freq = !sampler->periods[i],
						.sample_period = sampler->periods[i]
									 ?: sampler->frequency_hz,
						.exclude_idle = sampler->excludes_idle };
		int fd;

		/* It writes to the side band's buffer, and only to say that it is throttled. */
		sideband_describe_times(&attr);
		event->sampler_fds[id][i] = fd = open_on_cpu(&attr, cpu);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, event->fd) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fds[id]) ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			return neg_errno();
	}
	return 0;
}

static int open_event(struct cpu_events *events, uint32_t cpu)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED };
	struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
	struct cpu_event *event = &events->by_cpu.items[cpu];
	void *buffer = MAP_FAILED;
	int ret = 0;

	sideband_describe(&attr, events->plan->sideband_bytes);
	/* New processes and libraries go unprobed until kprof has heard of them. */
	if (events->plan->has_uprobes)
		attr.wakeup_watermark = 1;
	event->fd = open_on_cpu(&attr, cpu);
	if (event->fd >= 0)
		buffer = mmap(NULL, mapped_bytes(events), PROT_READ | PROT_WRITE, MAP_SHARED,
			      event->fd, 0);
	event->ring.control = buffer == MAP_FAILED ? NULL : buffer;
	if (!event->ring.control || epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, event->fd, &watch) ||
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0))
		ret = neg_errno();
	for (enum source_id id = 0; !ret && id < SOURCE_COUNT; id++)
		ret = open_sampler(events, id, cpu);
	if (ret)
		close_event(events, event);
	return ret;
}

int cpu_events_explain(const struct perf_event_kind *kind, uint32_t cpu, int code,
		       struct error *err)
{
	const char *name = kind ? kind->name : "the side band";

	if (kind && perf_event_kind_is_counter(kind) &&
	    (code == -ENOENT || code == -EOPNOTSUPP || code == -EINVAL))
		return error_set(
			err, code,
			"this machine has no hardware counter that can sample %s, as is usual "
			"in a virtual machine; use -e cpu-clock",
			name);
	if (code == -EPERM)
		return error_set(
			err, code,
			"may not open or map the perf event on CPU %u; give kprof CAP_PERFMON "
			"and CAP_IPC_LOCK",
			cpu);
	return error_sys(err, code, "cannot open %s on CPU %u", name, cpu);
}

int cpu_events_open(struct cpu_events *events, const u32_vec *online, struct error *err)
{
	const uint32_t count = MAX(events->plan->settings.cpu_count, *vec_last(online) + 1);

	if (cpus_check_online(events->sampled, online, err))
		return -ENODEV;
	if (vec_resize(&events->by_cpu, count))
		return -ENOMEM;
	vec_for_each(event, &events->by_cpu)
		*event = closed_event();
	vec_for_each(cpu, online) {
		int ret = open_event(events, *cpu);

		/* -ENODEV: it has just gone offline. */
		if (ret && (ret != -ENODEV || cpu == online->items))
			return cpu_events_explain(NULL, *cpu, ret, err);
	}
	return 0;
}

int cpu_events_start_sampler(struct cpu_events *events, enum source_id id,
			     const struct sampler *sampler, int program_fd, struct error *err)
{
	events->samplers[id] = sampler;
	events->program_fds[id] = program_fd;
	for (uint32_t cpu = 0; cpu < events->by_cpu.len; cpu++) {
		const int ret = open_sampler(events, id, cpu);

		if (ret && ret != -ENODEV)
			return cpu_events_explain(sampler->event, cpu, ret, err);
	}
	return 0;
}

void cpu_events_stop_sampler(struct cpu_events *events, enum source_id id)
{
	events->samplers[id] = NULL;
	vec_for_each(event, &events->by_cpu)
		close_sampler(event, id);
}

/* An event stays off once its CPU has been offline, however briefly. Its clock then stands. */
static bool is_alive(struct cpu_event *event)
{
	uint64_t values[2];

	for (int attempt = 0; attempt < 2; attempt++) {
		const uint64_t before_ns = event->enabled_ns;

		if (read(event->fd, values, sizeof(values)) != sizeof(values))
			return false;
		event->enabled_ns = values[1];
		if (event->enabled_ns == before_ns)
			return false;
	}
	return true;
}

bool cpu_events_refresh(struct cpu_events *events)
{
	u32_vec online auto_vec = { 0 };
	bool opened = false;

	if (cpus_read_online(&online, NULL))
		return false;
	vec_for_each(cpu, &online) {
		struct cpu_event *event;

		if (*cpu >= events->by_cpu.len)
			break;
		event = &events->by_cpu.items[*cpu];
		if (event->fd >= 0 && is_alive(event))
			continue;
		if (event->fd >= 0)
			sideband_read(events->sideband, &event->ring);
		close_event(events, event);
		if (!open_event(events, *cpu)) {
			log_debug("CPU %u has come online", *cpu);
			opened = true;
		}
	}
	return opened;
}

void cpu_events_read(struct cpu_events *events)
{
	vec_for_each(event, &events->by_cpu) {
		if (event->fd >= 0)
			sideband_read(events->sideband, &event->ring);
	}
}

void cpu_events_close(struct cpu_events *events)
{
	vec_for_each(event, &events->by_cpu)
		close_event(events, event);
	vec_free(&events->by_cpu);
}
