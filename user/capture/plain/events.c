#include "capture/plain/events.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/io/file.h"
#include "capture/perf/cpu_events.h"

#define FORMAT_LOST (1U << 4) /* PERF_FORMAT_LOST, which older headers lack */
#define INHERIT_THREAD_BIT 35 /* of the flags that follow `read_format`; they lack it too */
#define LATEST_ATTACHMENTS_MAX 65536
/* A thread that is new even then has inherited a whole attachment, but for a rare chance. */
#define THREAD_LISTINGS_MAX 4

/* Whom events are opened on, as perf_event_open() takes it. */
struct scope {
	pid_t pid;
	unsigned long flags;
	bool is_task;
	bool is_inherited;
	bool has_samplers, has_side_band;
};

static const struct scope whole_host = { .pid = -1, .has_samplers = true, .has_side_band = true };

static struct perf_event_attr inherited_by_threads(struct perf_event_attr attr)
{
	uint8_t *flags = (uint8_t *)&attr + offsetof(struct perf_event_attr, read_format) +
			 sizeof(attr.read_format);

	attr.inherit = 1;
	flags[INHERIT_THREAD_BIT / 8] |= 1 << INHERIT_THREAD_BIT % 8;
	return attr;
}

static struct perf_event_attr attr_of(const struct plain_events *events, struct scope scope,
				      uint32_t type, uint64_t config)
{
	const bool waits_for_exec = scope.is_task && events->target->from_exec;
	struct perf_event_attr attr = { .type = type,
					.size = sizeof(attr),
					.config = config,
					.disabled = waits_for_exec,
					.enable_on_exec = waits_for_exec,
					.inherit = scope.is_inherited,
					.exclude_kernel = !events->form.has_kernel,
					.exclude_hv = !events->form.has_kernel };

	sideband_describe_times(&attr);
	return scope.is_inherited && events->skips_children ? inherited_by_threads(attr) : attr;
}

static int open_event(struct perf_event_attr *attr, struct scope scope, int cpu)
{
	const long fd = syscall(SYS_perf_event_open, attr, scope.pid, cpu, -1,
				scope.flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? neg_errno() : (int)fd;
}

/* Whether the kernel takes an event with these attributes too. */
static bool can_open(struct perf_event_attr attr)
{
	auto_close int fd = -1;

	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = sizeof(attr);
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = 1;
	fd = open_event(&attr, (struct scope){ 0 }, -1);
	return fd >= 0;
}

void plain_events_init(struct plain_events *events)
{
	events->form.has_cgroup &=
		can_open((struct perf_event_attr){ .sample_type = PERF_SAMPLE_CGROUP });
	events->counts_lost = can_open((struct perf_event_attr){ .read_format = FORMAT_LOST });
	events->skips_children = events->target->no_children &&
				 can_open(inherited_by_threads((struct perf_event_attr){ 0 }));
	events->attached_tids = HASHMAP_INIT(uint32_t, bool);
	events->latest_attachments.max_entries = LATEST_ATTACHMENTS_MAX;
}

void plain_events_close(struct plain_events *events)
{
	vec_for_each(event, &events->all)
		close_fd(&event->fd);
	vec_free(&events->all);
	hashmap_free(&events->attached_tids);
	cache_free(&events->latest_attachments);
}

/* Opens an event and lists it. `output_fd` is negative if it writes nothing. */
static int add_event(struct plain_events *events, struct perf_event_attr *attr, struct scope scope,
		     int cpu, int output_fd, struct plain_event event)
{
	auto_close int fd = open_event(attr, scope, cpu);

	if (fd < 0)
		return fd;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &event.id) ||
	    (output_fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, output_fd)))
		return neg_errno();
	event.fd = fd;
	event.attachment = events->attachments;
	if (vec_push(&events->all, event))
		return -ENOMEM;
	take_fd(fd);
	return 0;
}

/* For a period that the kernel counts itself. It does not go with BPF's counting, or thinning. */
static uint64_t period_of(const struct plain_events *events, enum source_id id, size_t timer)
{
	const struct source_plan *source = &events->plan->sources[id];

	return id == SOURCE_EVENT ? MAX(source->sampler.periods[timer], source->period)
				  : source->sampler.periods[timer];
}

static int add_samplers(struct plain_events *events, struct scope scope,
			const struct cpu_buffers *buffers, enum source_id id, struct error *err)
{
	const struct sampler *sampler = &events->plan->sources[id].sampler;

	for (size_t i = 0; i < SAMPLER_EVENTS_MAX && (!i || sampler->periods[i]); i++) {
		struct perf_event_attr attr =
			attr_of(events, scope, sampler->event->type, sampler->event->config);
		struct plain_event event = { .role = PLAIN_SAMPLER, .source = id };
		struct sample_form form = events->form;
		int ret;

		attr.disabled = 1;
		attr.sample_id_all = 0;
		attr.freq = form.has_period = !sampler->periods[i];
		attr.sample_period = period_of(events, id, i) ?: sampler->frequency_hz;
		attr.exclude_idle = sampler->excludes_idle;
		attr.read_format = events->counts_lost ? FORMAT_LOST : 0;
		plain_sample_describe(&form, &attr);
		event.weight = id == SOURCE_CLOCK ? events->plan->settings.clock_period_ns
						  : period_of(events, id, i);
		ret = add_event(events, &attr, scope, (int)buffers->cpu, buffers->samples_fd,
				event);
		if (ret)
			return cpu_events_explain(sampler->event, buffers->cpu, ret, err);
	}
	return 0;
}

static int add_side_band(struct plain_events *events, struct scope scope,
			 const struct cpu_buffers *buffers, struct error *err)
{
	struct perf_event_attr attr =
		attr_of(events, scope, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int ret;

	sideband_describe(&attr, events->buffers->side_bytes);
	ret = add_event(events, &attr, scope, (int)buffers->cpu, buffers->side_fd,
			(struct plain_event){ .role = PLAIN_SIDE_BAND });
	return ret ? cpu_events_explain(NULL, buffers->cpu, ret, err) : 0;
}

/* The side band of a cgroup is the host's, since tasks can move into it. */
static int attach(struct plain_events *events, struct scope scope, struct error *err)
{
	int ret = 0;

	events->attachments++;
	vec_for_each(buffers, &events->buffers->cpus) {
		if (!ret && scope.has_side_band)
			ret = add_side_band(events, scope.is_task ? scope : whole_host, buffers,
					    err);
		if (!scope.has_samplers ||
		    (events->target->cpus.len && !u32_vec_has(&events->target->cpus, buffers->cpu)))
			continue;
		for (enum source_id id = 0; !ret && id < SOURCE_COUNT; id++) {
			if (events->plan->source_mask & SOURCE_BIT(id))
				ret = add_samplers(events, scope, buffers, id, err);
		}
	}
	return ret;
}

int plain_events_add_host(struct plain_events *events, int cgroup_fd, struct error *err)
{
	struct scope scope = whole_host;

	if (cgroup_fd >= 0) {
		scope.pid = cgroup_fd;
		scope.flags = PERF_FLAG_PID_CGROUP;
	}
	return attach(events, scope, err);
}

/* A thread that has ended is no failure. */
static int attach_thread(struct plain_events *events, struct scope scope, struct error *err)
{
	struct perf_event_attr attr =
		attr_of(events, scope, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
	int ret = scope.has_samplers ? add_event(events, &attr, scope, -1, -1,
						 (struct plain_event){ .role = PLAIN_CPU_TIME })
				     : 0;

	if (ret == -EACCES)
		return error_set(err, ret,
				 "may not sample %d, which is another user's or has privileges: "
				 "run kprof with sudo",
				 scope.pid);
	ret = ret ? error_sys(err, ret, "cannot open a perf event on %d", scope.pid)
		  : attach(events, scope, err);
	return ret == -ESRCH ? 0 : ret;
}

int plain_events_add_thread(struct plain_events *events, uint32_t tid, struct error *err)
{
	if (hashmap_get(&events->attached_tids, &tid))
		return 0;
	return attach_thread(
		events, (struct scope){ .pid = (pid_t)tid, .is_task = true, .has_samplers = true },
		err);
}

static int attach_if_new(struct plain_events *events, uint32_t tid, bool is_sampled,
			 struct error *err)
{
	const struct scope scope = { .pid = (pid_t)tid,
				     .is_task = true,
				     .is_inherited = true,
				     .has_samplers = is_sampled,
				     .has_side_band = true };
	bool is_new = false;

	if (!hashmap_put(&events->attached_tids, &tid, &is_new))
		return -ENOMEM;
	return is_new ? attach_thread(events, scope, err) : 0;
}

int plain_events_add_process(struct plain_events *events, uint32_t pid, bool is_sampled,
			     struct error *err)
{
	size_t known = SIZE_MAX;
	char path[32];

	snprintf(path, sizeof(path), "%u/task", pid);
	for (int i = 0; i < THREAD_LISTINGS_MAX && known != events->attached_tids.len; i++) {
		auto_closedir DIR *tasks = file_open_listing(events->proc_fd, path);
		uint64_t tid;

		known = events->attached_tids.len;
		for (const struct dirent *entry; tasks && (entry = readdir(tasks));) {
			const int ret =
				parse_dec(entry->d_name, &tid)
					? attach_if_new(events, (uint32_t)tid, is_sampled, err)
					: 0;

			if (ret)
				return ret;
		}
	}
	return 0;
}

void plain_events_enable(struct plain_events *events, uint32_t mask)
{
	vec_for_each(event, &events->all) {
		if (event->role == PLAIN_SAMPLER)
			ioctl(event->fd,
			      mask & SOURCE_BIT(event->source) ? PERF_EVENT_IOC_ENABLE
							       : PERF_EVENT_IOC_DISABLE,
			      0);
	}
}

const struct plain_event *plain_events_claim(struct plain_events *events,
					     const struct sample_head *head)
{
	const size_t after = vec_upper_bound(&events->all, id, head->event_id);
	const struct plain_event *event = after ? &events->all.items[after - 1] : NULL;
	struct cache *by_tid = &events->latest_attachments;
	uint32_t *latest;

	if (!event || events->attachments == 1)
		return event;
	latest = cache_get(by_tid, &head->tid, sizeof(head->tid))
			 ?: cache_add(by_tid, &head->tid, sizeof(head->tid), sizeof(*latest));
	if (latest)
		*latest = MAX(*latest, event->attachment);
	return latest && *latest > event->attachment ? NULL : event;
}

void plain_events_forget(struct plain_events *events, uint32_t tid)
{
	cache_remove(&events->latest_attachments, &tid, sizeof(tid));
}

int plain_events_read_cpu(const struct plain_events *events, uint64_t *cpu_ns)
{
	if (events->target->no_children && !events->skips_children)
		return -ENOTSUP;
	*cpu_ns = 0;
	vec_for_each(event, &events->all) {
		uint64_t value;

		if (event->role == PLAIN_CPU_TIME &&
		    read(event->fd, &value, sizeof(value)) == sizeof(value))
			*cpu_ns += value;
	}
	return 0;
}

uint64_t plain_events_count_lost(const struct plain_events *events)
{
	uint64_t lost = 0;

	vec_for_each(event, &events->all) {
		uint64_t values[2];

		if (events->counts_lost && event->role == PLAIN_SAMPLER &&
		    read(event->fd, values, sizeof(values)) == sizeof(values))
			lost += values[1];
	}
	return lost;
}
