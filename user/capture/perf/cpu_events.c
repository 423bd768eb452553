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

static bool has_cpu(const u32_vec *cpus, uint32_t cpu)
{
	vec_for_each(listed, cpus) {
		if (*listed == cpu)
			return true;
	}
	return false;
}

static bool is_sampled(const struct cpu_events *events, uint32_t cpu)
{
	return events->plan->event && (!events->sampled->len || has_cpu(events->sampled, cpu));
}

static struct perf_event_attr describe(const struct capture_plan *plan, bool sampled)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
					.disabled = 1 };

	sideband_describe(&attr, plan->sideband_bytes);
	if (!sampled)
		return attr;
	attr.type = plan->event->type;
	attr.config = plan->event->config;
	attr.freq = !plan->kernel_period;
	attr.sample_period = plan->kernel_period ?: plan->frequency_hz;
	attr.exclude_idle = plan->event->is_clock && !plan->settings.idle;
	return attr;
}

static size_t mapped_bytes(const struct cpu_events *events)
{
	return (size_t)getpagesize() + events->plan->sideband_bytes;
}

static void close_event(struct cpu_events *events, struct cpu_event *event)
{
	if (event->ring.control)
		munmap(event->ring.control, mapped_bytes(events));
	close_fd(&event->fd);
	close_fd(&event->second_fd);
	*event = (struct cpu_event){ .fd = -1, .second_fd = -1 };
}

static int open_second_timer(struct cpu_events *events, uint32_t cpu,
			     const struct perf_event_attr *first)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = first->type,
					.config = first->config,
					.sample_period = events->plan->second_period,
					.exclude_idle = first->exclude_idle };
	const int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	events->by_cpu.items[cpu].second_fd = fd;
	return fd < 0 ? -1 : ioctl(fd, PERF_EVENT_IOC_SET_BPF, events->program_fd);
}

static int open_event(struct cpu_events *events, uint32_t cpu)
{
	const bool sampled = is_sampled(events, cpu);
	struct perf_event_attr attr = describe(events->plan, sampled);
	struct epoll_event watch = { .events = EPOLLIN | EPOLLET };
	struct cpu_event *event = &events->by_cpu.items[cpu];
	void *buffer = MAP_FAILED;
	int ret = 0;

	event->fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (event->fd >= 0)
		buffer = mmap(NULL, mapped_bytes(events), PROT_READ | PROT_WRITE, MAP_SHARED,
			      event->fd, 0);
	event->ring.control = buffer == MAP_FAILED ? NULL : buffer;
	if (!event->ring.control ||
	    (sampled && ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, events->program_fd)) ||
	    (sampled && events->plan->second_period && open_second_timer(events, cpu, &attr)) ||
	    epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, event->fd, &watch) ||
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0)) {
		ret = neg_errno();
		close_event(events, event);
	}
	return ret;
}

static int explain(const struct capture_plan *plan, uint32_t cpu, int code, struct error *err)
{
	const char *name = plan->event ? plan->event->name : "the side band";

	if (plan->event && plan->event->type != PERF_TYPE_SOFTWARE &&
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

	vec_for_each(cpu, events->sampled) {
		if (!has_cpu(online, *cpu))
			return error_set(
				err, -ENODEV,
				"CPU %u is not online; " ONLINE_PATH " lists those that are", *cpu);
	}
	if (vec_resize(&events->by_cpu, count))
		return -ENOMEM;
	vec_for_each(event, &events->by_cpu)
		event->fd = event->second_fd = -1;
	vec_for_each(cpu, online) {
		int ret = open_event(events, *cpu);

		/* -ENODEV: it has just gone offline. */
		if (ret && (ret != -ENODEV || cpu == online->items))
			return explain(events->plan, *cpu, ret, err);
	}
	return 0;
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

void cpu_events_stop(struct cpu_events *events)
{
	vec_for_each(event, &events->by_cpu) {
		if (event->fd >= 0)
			ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (event->second_fd >= 0)
			ioctl(event->second_fd, PERF_EVENT_IOC_DISABLE, 0);
	}
}

void cpu_events_close(struct cpu_events *events)
{
	vec_for_each(event, &events->by_cpu)
		close_event(events, event);
	vec_free(&events->by_cpu);
}
