#include "capture/bpf/capture.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "capture/bpf/programs.h"
#include "capture/bpf/ring.h"
#include "capture/host/hazard.h"
#include "capture/host/host.h"
#include "capture/source/source_set.h"
#include "capture/uprobe/uprobes.h"

#define CPU_CHECK_INTERVAL_NS (10 * NS_PER_SEC) /* in case no uevent arrives */
#define UEVENT_TAG 1

struct bpf_capture {
	struct capture base;
	const struct capture_target *target;
	const struct clock *clock;
	u32_vec online; /* the CPUs at the start */
	struct capture_handlers handlers;
	struct programs *programs;
	struct ring rings[RINGS_MAX];
	struct sideband sideband;
	struct cpu_events cpus;
	struct source_set sources;
	struct capture_setup setup;
	struct uprobes *uprobes; /* NULL unless the plan has them */
	int epoll_fd, uevent_fd;
	uint64_t samples_read;
	uint64_t cpu_check_due_ns;
};

static int watch(struct bpf_capture *capture, int fd, uint64_t tag)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = tag };

	return epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? neg_errno() : 0;
}

static int watch_fd(struct capture *base, int fd)
{
	return watch((struct bpf_capture *)base, fd, 0);
}

static void listen_for_cpus(struct bpf_capture *capture)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	capture->uevent_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				    NETLINK_KOBJECT_UEVENT);
	if (capture->uevent_fd < 0 ||
	    bind(capture->uevent_fd, (const struct sockaddr *)&kernel, sizeof(kernel)) ||
	    watch(capture, capture->uevent_fd, UEVENT_TAG))
		close_fd(&capture->uevent_fd);
}

static bool hears_of_cpu(struct bpf_capture *capture)
{
	char text[64] = { 0 };
	bool heard = false;

	while (recv(capture->uevent_fd, text, sizeof(text) - 1, 0) > 0 || errno == ENOBUFS)
		heard |= starts_with(text, "online@/devices/system/cpu/");
	return heard;
}

static int open_rings(struct bpf_capture *capture, struct error *err)
{
	const struct settings *settings = &capture->base.plan.settings;
	int ret;

	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	ret = capture->epoll_fd < 0 ? neg_errno() : 0;
	for (unsigned int i = 0; !ret && i < settings->ring_count; i++) {
		const int fd = programs_ring_fd(capture->programs, i);

		ret = ring_open(&capture->rings[i], fd, settings->ring_bytes,
				sizeof(struct sample_record) + settings->tail_bytes);
		ret = ret ?: watch(capture, fd, 0);
	}
	return ret ? error_sys(err, ret, "cannot map the buffer for samples") : 0;
}

static int make_plan(struct bpf_capture *capture, const struct capture_options *options,
		     const struct capture_setup *setup, u32_vec *online, struct error *err)
{
	struct capture_setup on_host = *setup;
	int ret = cpus_read_online(online, err);
	const int possible = ret ? 0 : libbpf_num_possible_cpus();
	struct host host;

	if (possible < 0)
		return error_sys(err, possible, "cannot read /sys/devices/system/cpu/possible");
	on_host.threads_count_rss = options->resident && kernel_version_running() < LINUX(6, 2, 0);
	ret = ret
		      ?: capture_plan_make(&capture->base.plan, options, &on_host,
					   (uint32_t)online->len, (uint32_t)possible, err);
	capture->base.plan.may_trace_all = host_may_trace_all();
	host_read(&host);
	ret = ret ?: host_check_bpf(&host, err);
	for (enum source_id id = 0; !ret && id < SOURCE_COUNT; id++)
		ret = host_check_frequency(capture->base.plan.sources[id].sampler.frequency_hz,
					   err);
	return ret;
}

static void add_process(struct capture *base, uint32_t pid)
{
	programs_set_add(((struct bpf_capture *)base)->programs, PID_SET_TARGET_PIDS, pid);
}

static int start(struct capture *base, struct error *err)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	int ret;

	listen_for_cpus(capture);
	capture->cpus = (struct cpu_events){ .plan = &base->plan,
					     .sampled = &capture->target->cpus,
					     .sideband = &capture->sideband,
					     .epoll_fd = capture->epoll_fd };
	capture->cpu_check_due_ns = clock_monotonic_ns(capture->clock) + CPU_CHECK_INTERVAL_NS;
	ret = cpu_events_open(&capture->cpus, &capture->online, err);
	if (!ret && base->plan.has_uprobes)
		ret = uprobes_start(&capture->sources.context, &capture->setup, &capture->uprobes,
				    err);
	return ret ?: source_set_attach(&capture->sources, base->plan.source_mask, err);
}

static int use_sources(struct capture *base, uint32_t mask, struct error *err)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	source_set_detach(&capture->sources, ~mask);
	return source_set_attach(&capture->sources, mask, err);
}

static void unmap_buffers(struct bpf_capture *capture)
{
	cpu_events_close(&capture->cpus);
	sideband_free(&capture->sideband);
	for (size_t i = 0; i < RINGS_MAX; i++)
		ring_close(&capture->rings[i]);
}

static void close_all(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	uprobes_free(capture->uprobes);
	unmap_buffers(capture);
	programs_free(capture->programs);
	close_fd(&capture->uevent_fd);
	close_fd(&capture->epoll_fd);
	vec_free(&capture->online);
	free(capture);
}

static int read_counters(const struct capture *base, struct counters *counters)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	return programs_read_counters(capture->programs, counters);
}

static bool wait_lasts(const struct capture *base, const struct sample_record *sample)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	return programs_wait_lasts(capture->programs, sample->tid, sample->header.time_ns);
}

static void read_probing(const struct capture *base, struct probing_report *report)
{
	uprobes_report(((const struct bpf_capture *)base)->uprobes, report);
}

static bool block_lives(const struct capture *base, const struct heap_block *block,
			uint64_t time_ns)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;
	uint64_t sample_ns;

	if (uprobes_lost_sight(capture->uprobes, block->key.pid))
		return false;
	return block->mapped_bytes ||
	       (!bpf_map_lookup_elem(programs_map_fd(capture->programs, "heap_blocks"), &block->key,
				     &sample_ns) &&
		sample_ns == time_ns);
}

static void forget_block(const struct capture *base, const struct heap_block *block)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	if (!block->mapped_bytes)
		bpf_map_delete_elem(programs_map_fd(capture->programs, "heap_blocks"), &block->key);
}

static void wait_for_records(struct capture *base, uint64_t timeout_ns)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	const uint64_t now_ns = clock_monotonic_ns(capture->clock);
	const uint64_t wait_ns =
		MIN(timeout_ns, MAX(now_ns, source_set_due_ns(&capture->sources)) - now_ns);
	struct epoll_event events[64];
	const int count = epoll_wait(capture->epoll_fd, events, ARRAY_SIZE(events),
				     (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));

	for (int i = 0; i < count; i++) {
		if (events[i].data.u64 == UEVENT_TAG && hears_of_cpu(capture))
			capture->cpu_check_due_ns = 0;
	}
}

static void hand_over_side_events(struct bpf_capture *capture, uint64_t time_ns)
{
	struct side_event *event;

	while ((event = sideband_take(&capture->sideband, time_ns))) {
		capture->handlers.side(capture->handlers.ctx, event);
		free(event);
	}
}

static void hand_over_gaps(struct bpf_capture *capture, uint64_t time_ns)
{
	struct probe_gap_record *gap;

	while (capture->uprobes && (gap = uprobes_take_gap(capture->uprobes, time_ns))) {
		capture->handlers.record(capture->handlers.ctx, &gap->header);
		free(gap);
	}
}

static void read_side_band(struct bpf_capture *capture)
{
	cpu_events_read(&capture->cpus);
	if (capture->uprobes)
		uprobes_hear(capture->uprobes, &capture->sideband);
}

/* The oldest record of all rings, if it is no later than `limit_ns`. */
static const struct record_header *peek_oldest(struct bpf_capture *capture, uint64_t limit_ns,
					       struct ring **ring, size_t *size)
{
	const struct record_header *oldest = NULL;

	for (unsigned int i = 0; i < capture->base.plan.settings.ring_count; i++) {
		size_t bytes;
		const struct record_header *record = ring_peek(&capture->rings[i], &bytes);

		if (record && record->time_ns <= limit_ns) {
			oldest = record;
			limit_ns = record->time_ns;
			*ring = &capture->rings[i];
			*size = bytes;
		}
	}
	return oldest;
}

/*
 * Hands over the records that are older than this call. The side band is read first, so it holds
 * every mmap and exec that came before them.
 */
static uint64_t read_streams(struct bpf_capture *capture)
{
	const struct capture_handlers *handlers = &capture->handlers;
	const uint64_t now_ns = clock_monotonic_ns(capture->clock);
	struct ring *ring = NULL;
	const struct record_header *record;
	size_t size = 0;

	read_side_band(capture);
	while ((record = peek_oldest(capture, now_ns, &ring, &size))) {
		hand_over_side_events(capture, record->time_ns);
		hand_over_gaps(capture, record->time_ns);
		if (record->kind == RECORD_SAMPLE)
			capture->samples_read += sample_count((const void *)record);
		handlers->record(handlers->ctx, record);
		ring_skip(ring, size);
	}
	hand_over_side_events(capture, now_ns - SIDE_HOLD_BACK_NS);
	hand_over_gaps(capture, now_ns);
	return now_ns - SIDE_HOLD_BACK_NS;
}

static void read_for_source(void *ctx)
{
	read_streams(ctx);
}

static uint64_t read_records(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	const uint64_t now_ns = clock_monotonic_ns(capture->clock);

	if (now_ns >= capture->cpu_check_due_ns) {
		capture->cpu_check_due_ns = now_ns + CPU_CHECK_INTERVAL_NS;
		if (cpu_events_refresh(&capture->cpus))
			sideband_add_loss(&capture->sideband, now_ns);
	}
	source_set_tend(&capture->sources, false);
	return read_streams(capture);
}

static void flush(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	source_set_tend(&capture->sources, true);
	read_streams(capture);
}

static void stop(struct capture *base)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;
	struct counters counters;

	source_set_stop(&capture->sources);
	if (capture->uprobes)
		uprobes_stop(capture->uprobes);
	flush(base);
	/* Another CPU may still be building a sample. */
	for (int attempt = 0; attempt < 100; attempt++) {
		if (read_counters(base, &counters) ||
		    counters.taken - counters.ring_full - counters.no_scratch ==
			    capture->samples_read)
			break;
		usleep(1000);
		read_streams(capture);
	}
	hand_over_side_events(capture, UINT64_MAX);
	/* Naming comes next, and needs the memory. */
	unmap_buffers(capture);
}

static void look_ahead(struct capture *base, uint32_t pid, side_visit_fn *visit, void *ctx)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	read_side_band(capture);
	sideband_visit(&capture->sideband, pid, visit, ctx);
}

static bool wants(const struct capture *base, uint32_t pid)
{
	const struct bpf_capture *capture = (const struct bpf_capture *)base;

	return capture->base.plan.settings.all ||
	       programs_set_has(capture->programs, PID_SET_TARGET_PIDS, pid) ||
	       programs_set_has(capture->programs, PID_SET_CGROUP_PIDS, pid);
}

static int read_target_cpu(struct capture *base, uint64_t *cpu_ns)
{
	struct bpf_capture *capture = (struct bpf_capture *)base;

	return programs_read_target_cpu(capture->programs, cpu_ns);
}

static const struct capture_ops ops = {
	.add_process = add_process,
	.watch = watch_fd,
	.start = start,
	.use_sources = use_sources,
	.close = close_all,
	.read_counters = read_counters,
	.wait_lasts = wait_lasts,
	.read_probing = read_probing,
	.block_lives = block_lives,
	.forget_block = forget_block,
	.wait = wait_for_records,
	.read = read_records,
	.flush = flush,
	.stop = stop,
	.look_ahead = look_ahead,
	.wants = wants,
	.read_target_cpu = read_target_cpu,
};

static int load_programs(struct bpf_capture *capture, const struct capture_request *request,
			 struct error *err)
{
	int ret = programs_open(&capture->base.plan, request->options, &capture->programs, err);

	if (ret)
		return ret;
	capture->sources = (struct source_set){ .context = { .options = request->options,
							     .plan = &capture->base.plan,
							     .clock = capture->clock,
							     .programs = capture->programs,
							     .read_records = read_for_source,
							     .ctx = capture },
						.cpus = &capture->cpus };
	source_set_prepare(&capture->sources);
	uprobes_prepare(&capture->sources.context);
	ret = programs_load(capture->programs, err);
	if (ret)
		return ret;
	programs_load_runtimes(capture->programs, &request->setup);
	capture->base.tables = programs_tables(capture->programs);
	return 0;
}

static int open_bpf(const struct capture_method *method UNUSED,
		    const struct capture_request *request, struct capture **capture,
		    struct error *err)
{
	const struct capture_options *options = request->options;
	struct bpf_capture *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct bpf_capture){ .base.ops = &ops,
				      .target = &options->target,
				      .clock = request->clock,
				      .handlers = request->handlers,
				      .setup = request->setup,
				      .epoll_fd = -1,
				      .uevent_fd = -1 };
	ret = make_plan(made, options, &request->setup, &made->online, err);
	ret = ret ?: load_programs(made, request, err);
	ret = ret ?: open_rings(made, err);
	if (ret) {
		close_all(&made->base);
		return ret;
	}
	vec_for_each(pid, &options->target.pids)
		programs_set_add(made->programs, PID_SET_TARGET_PIDS, *pid);
	vec_for_each(tid, &options->target.tids)
		programs_set_add(made->programs, PID_SET_TARGET_TIDS, *tid);
	*capture = &made->base;
	return 0;
}

const struct capture_method capture_by_bpf = { open_bpf };
