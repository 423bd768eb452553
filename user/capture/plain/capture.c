#include "capture/plain/capture.h"

#include <sys/epoll.h>

#include "base/io/file.h"
#include "base/log.h"
#include "capture/host/host.h"
#include "capture/perf/cpu_events.h"
#include "capture/plain/events.h"
#include "capture/source/source.h"

/* A sample takes all its room in a buffer, however little of the stack there is. */
#define SAMPLES_PER_BUFFER_MIN 16
#define BUFFERED_SECONDS 0.5
#define BUFFER_BYTES_MIN (2 * MIB)
#define BUFFER_BYTES_MAX (16 * MIB)
#define ALL_BUFFERS_BYTES_MAX (256 * MIB)

#define SAMPLED_PIDS_MAX 65536

struct plain_capture {
	struct capture base;
	const struct capture_target *target;
	const struct clock *clock;
	struct capture_handlers handlers;
	const u32_vec *named_processes; /* and those of the named threads */
	struct plain_buffers buffers;
	struct plain_events events;
	struct sideband sideband;
	struct hashmap added_pids;
	struct cache sampled_pids; /* of a cgroup */
	int epoll_fd;
	bool is_started;
	struct sample_record *sample;
	uint64_t reported_lost; /* by the buffers' own records */
	_Atomic(uint64_t) kept, clock_kept, lost;
};

const char *capture_by_perf_lacks(const struct capture_options *options)
{
	if (capture_times_waits(options))
		return options->mode == CAPTURE_WALL ? "--wall" : "--off-cpu";
	for (enum source_id id = 0; id <= SOURCE_PROBE; id++) {
		if (id != SOURCE_CLOCK && id != SOURCE_EVENT && source_of(id)->is_wanted(options))
			return "a profile of memory or of calls";
	}
	return NULL;
}

static bool follows_tasks(const struct capture_target *target)
{
	return !target->all && !target->cgroup;
}

static int attach_process(struct plain_capture *capture, uint32_t pid, struct error *err)
{
	if (!hashmap_put(&capture->added_pids, &pid, NULL))
		return -ENOMEM;
	return plain_events_add_process(&capture->events, pid, true, err);
}

static void add_process(struct capture *base, uint32_t pid)
{
	struct error err = { 0 };
	const int ret = attach_process((struct plain_capture *)base, pid, &err);

	if (ret)
		log_warn("a descendant of the target is left out: %s", error_text(&err, ret));
}

static int watch(struct capture *base, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(((struct plain_capture *)base)->epoll_fd, EPOLL_CTL_ADD, fd, &event)
		       ? neg_errno()
		       : 0;
}

static int use_sources(struct capture *base, uint32_t mask, struct error *err UNUSED)
{
	plain_events_enable(&((struct plain_capture *)base)->events, mask);
	return 0;
}

/*
 * Named threads come after the processes, which may hold them. Any thread of their own processes
 * can map code. A held command's exec turns its events on.
 */
static int start(struct capture *base, struct error *err)
{
	struct plain_capture *capture = (struct plain_capture *)base;
	int ret = 0;

	vec_for_each(tid, &capture->target->tids)
		ret = ret ?: plain_events_add_thread(&capture->events, *tid, err);
	vec_for_each(pid, capture->named_processes)
		ret = ret ?: plain_events_add_process(&capture->events, *pid, false, err);
	if (ret)
		return ret;
	capture->is_started = true;
	return capture->target->from_exec ? 0 : use_sources(base, base->plan.source_mask, err);
}

static void wait_for_records(struct capture *base, uint64_t timeout_ns)
{
	struct epoll_event events[64];

	epoll_wait(((struct plain_capture *)base)->epoll_fd, events, ARRAY_SIZE(events),
		   (int)((timeout_ns + NS_PER_MS - 1) / NS_PER_MS));
}

static void hand_over_side_events(struct plain_capture *capture, uint64_t time_ns)
{
	for (struct side_event *event; (event = sideband_take(&capture->sideband, time_ns));) {
		if (event->kind == SIDE_FORK || event->kind == SIDE_EXEC ||
		    event->kind == SIDE_THREAD)
			plain_events_forget(&capture->events, event->tid);
		capture->handlers.side(capture->handlers.ctx, event);
		free(event);
	}
}

/* Before Linux 5.13 a child inherits events also where it is no target. */
static bool is_of_target(const struct plain_capture *capture, const struct sample_head *head)
{
	const struct capture_target *target = capture->target;

	if (!follows_tasks(target))
		return capture->handlers.selects(capture->handlers.ctx, head->pid, head->tid,
						 head->time_ns);
	return !target->no_children || u32_vec_has(&target->pids, head->pid) ||
	       u32_vec_has(&target->tids, head->tid);
}

static void hand_over_sample(struct plain_capture *capture, const struct plain_record *record)
{
	const struct capture_handlers *handlers = &capture->handlers;
	struct sample_record *sample = capture->sample;
	struct sample_form form = capture->events.form;
	struct cursor body = record->body;
	const struct plain_event *event;
	struct sample_head head;

	cursor_read(&body, &head, sizeof(head));
	hand_over_side_events(capture, head.time_ns);
	event = is_of_target(capture, &head) ? plain_events_claim(&capture->events, &head) : NULL;
	if (!event)
		return;
	capture->kept++;
	capture->clock_kept += event->source == SOURCE_CLOCK;
	form.has_period = !event->weight;
	/* One that is not handed over is counted as undelivered. */
	if (!plain_sample_convert(&form, record->header, record->body, sample))
		return;
	sample->header.cpu = (uint16_t)record->from->cpu;
	sample->header.source = event->source;
	sample->weight = event->weight ?: sample->weight;
	if (capture->target->cgroup &&
	    !cache_get(&capture->sampled_pids, &head.pid, sizeof(head.pid)))
		cache_add(&capture->sampled_pids, &head.pid, sizeof(head.pid), 0);
	handlers->identify(handlers->ctx, sample);
	handlers->record(handlers->ctx, &sample->header);
}

static void take_record(struct plain_capture *capture, struct plain_record record)
{
	switch (record.header.type) {
	case PERF_RECORD_SAMPLE:
		hand_over_sample(capture, &record);
		break;
	case PERF_RECORD_LOST:
		cursor_skip(&record.body, sizeof(uint64_t)); /* the event's ID */
		capture->reported_lost += cursor_u64(&record.body);
		capture->lost = MAX(capture->lost, capture->reported_lost);
		break;
	case PERF_RECORD_THROTTLE:
		capture->handlers.side(capture->handlers.ctx,
				       &(struct side_event){ .kind = SIDE_THROTTLED });
		break;
	default:
		break;
	}
}

/* The side band is read first, so it holds every mmap and exec that came before the samples. */
static uint64_t read_records(struct capture *base)
{
	struct plain_capture *capture = (struct plain_capture *)base;
	const uint64_t now_ns = clock_monotonic_ns(capture->clock);
	struct plain_record record;

	plain_buffers_read_side(&capture->buffers, &capture->sideband);
	plain_buffers_look(&capture->buffers);
	while (plain_buffers_peek(&capture->buffers, now_ns, &record)) {
		take_record(capture, record);
		plain_buffers_drop(&record);
	}
	hand_over_side_events(capture, now_ns - SIDE_HOLD_BACK_NS);
	return now_ns - SIDE_HOLD_BACK_NS;
}

static void flush(struct capture *base)
{
	read_records(base);
}

/* A buffer tells of a loss only with its next record, and none will come. */
static void stop(struct capture *base)
{
	struct plain_capture *capture = (struct plain_capture *)base;

	plain_events_enable(&capture->events, 0);
	read_records(base);
	hand_over_side_events(capture, UINT64_MAX);
	capture->lost = MAX(capture->lost, plain_events_count_lost(&capture->events));
	plain_buffers_close(&capture->buffers);
}

static void close_all(struct capture *base)
{
	struct plain_capture *capture = (struct plain_capture *)base;

	plain_events_close(&capture->events);
	plain_buffers_close(&capture->buffers);
	sideband_free(&capture->sideband);
	hashmap_free(&capture->added_pids);
	cache_free(&capture->sampled_pids);
	close_fd(&capture->epoll_fd);
	free(capture->sample);
	free(capture);
}

static void look_ahead(struct capture *base, uint32_t pid, side_visit_fn *visit, void *ctx)
{
	struct plain_capture *capture = (struct plain_capture *)base;

	plain_buffers_read_side(&capture->buffers, &capture->sideband);
	sideband_visit(&capture->sideband, pid, visit, ctx);
}

/* Events on tasks tell only of those tasks and their descendants. */
static bool wants(const struct capture *base, uint32_t pid)
{
	const struct plain_capture *capture = (const struct plain_capture *)base;

	if (capture->target->cgroup)
		return cache_peek(&capture->sampled_pids, &pid, sizeof(pid));
	return capture->target->all || hashmap_get(&capture->added_pids, &pid) ||
	       (capture->is_started && !capture->target->no_children);
}

static int read_target_cpu(struct capture *base, uint64_t *cpu_ns)
{
	return plain_events_read_cpu(&((struct plain_capture *)base)->events, cpu_ns);
}

/* A lost sample's source is not known, and most are the clock's. */
static int read_counters(const struct capture *base, struct counters *counters)
{
	const struct plain_capture *capture = (const struct plain_capture *)base;
	const uint64_t lost = capture->lost, taken = capture->kept + lost;

	*counters = (struct counters){ .taken = taken,
				       .walks = taken,
				       .ring_full = lost,
				       .clock_taken = capture->clock_kept + lost };
	return 0;
}

static bool wait_lasts(const struct capture *base UNUSED, const struct sample_record *sample UNUSED)
{
	return false;
}

static const struct capture_ops ops = {
	.add_process = add_process,
	.watch = watch,
	.start = start,
	.use_sources = use_sources,
	.wait = wait_for_records,
	.read = read_records,
	.flush = flush,
	.stop = stop,
	.close = close_all,
	.look_ahead = look_ahead,
	.wants = wants,
	.read_target_cpu = read_target_cpu,
	.read_counters = read_counters,
	.wait_lasts = wait_lasts,
};

/* A profile of user code alone would say that the target did none of these. */
static int check_needs_no_kernel(const struct capture_options *options, struct error *err)
{
	const bool counts_kernel =
		options->event &&
		perf_event_kind_is_of_kernel(perf_event_kind_by_name(options->event));

	if (!counts_kernel && !options->kernel_only)
		return 0;
	return error_set(err, -EPERM,
			 "%s needs samples in the kernel, which this user may not take: "
			 "run kprof with sudo",
			 counts_kernel ? options->event : "-K");
}

static int make_plan(struct capture_plan *plan, const struct capture_request *request,
		     u32_vec *online, struct error *err)
{
	const char *lacking = capture_by_perf_lacks(request->options);
	const struct capture_target *target = &request->options->target;
	struct capture_setup setup = request->setup;
	struct host host;
	int ret;

	if (lacking)
		return error_set(err, -ENOTSUP, "%s needs BPF", lacking);
	if (target->name && !host_may_trace_all())
		return error_set(err, -EPERM,
				 "--name has to see the program of every process: run kprof with "
				 "sudo, or for your own that run now, use -p "
				 "$(pgrep -d, -u $USER -x %.15s)",
				 target->name);
	if (target->cgroup && setup.cgroup_fd < 0 && !setup.cgroup_has_path)
		return error_set(
			err, -ENOTSUP,
			"%s needs BPF, since its hierarchy lacks the perf_event controller "
			"and kprof is in another cgroup namespace",
			target->cgroup);
	host_read(&host);
	setup.walk = false;
	ret = host_check_perf_events(&host, !follows_tasks(target), err);
	if (!ret && !host.can_sample_kernel)
		ret = check_needs_no_kernel(request->options, err);
	ret = ret ?: cpus_read_online(online, err);
	ret = ret ?: cpus_check_online(&target->cpus, online, err);
	ret = ret
		      ?: capture_plan_make(plan, request->options, &setup, (uint32_t)online->len,
					   *vec_last(online) + 1, err);
	for (enum source_id id = 0; !ret && id < SOURCE_COUNT; id++)
		ret = host_check_frequency(plan->sources[id].sampler.frequency_hz, err);
	plan->is_without_bpf = true;
	plan->skips_kernel = !host.can_sample_kernel;
	return ret;
}

static int open_buffers(struct plain_capture *capture, const u32_vec *online, uint64_t bytes_max,
			struct error *err)
{
	double bytes = 0;

	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		bytes += (double)capture->base.plan.sources[id].rate_hz * BUFFERED_SECONDS *
			 SAMPLE_PERF_STACK_BYTES_MAX;
	bytes_max = MIN(bytes_max ?: UINT64_MAX, ALL_BUFFERS_BYTES_MAX) / online->len;
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (capture->epoll_fd < 0)
		return error_sys(err, neg_errno(), "cannot open perf's buffers");
	/* A process's files should be opened while it lives, but a host's side band never rests. */
	return plain_buffers_open(
		&capture->buffers, online,
		(struct plain_buffer_wishes){ .sample_bytes =
						      MIN(MAX((uint64_t)bytes, BUFFER_BYTES_MIN),
							  MIN(bytes_max, BUFFER_BYTES_MAX)),
					      .wakes_at_side_event = follows_tasks(capture->target),
					      .epoll_fd = capture->epoll_fd },
		err);
}

static int open_events(struct plain_capture *capture, const struct capture_setup *setup,
		       struct error *err)
{
	const uint64_t stack_bytes = capture->buffers.sample_bytes / SAMPLES_PER_BUFFER_MIN;
	int ret = 0;

	capture->events = (struct plain_events){
		.plan = &capture->base.plan,
		.target = capture->target,
		.buffers = &capture->buffers,
		.proc_fd = setup->proc_fd,
		.form = { .stack_bytes = (uint32_t)MIN(stack_bytes, SAMPLE_PERF_STACK_BYTES_MAX),
			  .has_kernel = !capture->base.plan.skips_kernel,
			  .has_cgroup = setup->v2_has_perf_event },
	};
	plain_events_init(&capture->events);
	if (!follows_tasks(capture->target))
		return plain_events_add_host(&capture->events, setup->cgroup_fd, err);
	vec_for_each(pid, &capture->target->pids)
		ret = ret ?: attach_process(capture, *pid, err);
	return ret;
}

static int open_plain(const struct capture_method *method UNUSED,
		      const struct capture_request *request, struct capture **capture,
		      struct error *err)
{
	struct plain_capture *made = malloc(sizeof(*made));
	u32_vec online auto_vec = { 0 };
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct plain_capture){ .base.ops = &ops,
					.target = &request->options->target,
					.clock = request->clock,
					.handlers = request->handlers,
					.named_processes = request->setup.named_processes,
					.sideband.tells_of_threads = true,
					.added_pids = HASHMAP_INIT(uint32_t, bool),
					.sampled_pids.max_entries = SAMPLED_PIDS_MAX,
					.epoll_fd = -1,
					.sample = malloc(PLAIN_SAMPLE_BYTES_MAX) };
	ret = made->sample ? make_plan(&made->base.plan, request, &online, err) : -ENOMEM;
	ret = ret ?: open_buffers(made, &online, request->setup.buffer_bytes_max, err);
	ret = ret ?: open_events(made, &request->setup, err);
	if (ret) {
		close_all(&made->base);
		return ret;
	}
	log_info("Sampling without BPF: %sPython, Ruby, PHP and Perl frames are left out.",
		 !made->base.plan.skips_kernel ? ""
		 : request->options->event     ? "time and events in the kernel, and "
					       : "time in the kernel, and ");
	*capture = &made->base;
	return 0;
}

const struct capture_method capture_by_perf = { open_plain };
