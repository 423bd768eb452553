#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text/text.h"
#include "capture/bpf/programs.h"
#include "capture/bpf/ring.h"
#include "capture/host/host.h"
#include "capture/perf/cpu_events.h"

/* A sample is stamped a little before it can be read, so younger news is held back. */
#define HOLD_BACK_NS (250 * NS_PER_US)
#define CPU_CHECK_INTERVAL_NS (10 * NS_PER_SEC) /* in case the kernel's word does not arrive */
#define SCAN_INTERVAL_MIN_NS (100 * NS_PER_MS)
#define SCAN_COST_SHARE 500 /* scans of waits take one part in this many of the time */
#define UEVENT_TAG 1

struct capture {
	struct capture_plan plan;
	struct capture_handlers handlers;
	struct programs *programs;
	struct ring rings[RINGS_MAX];
	struct sideband sideband;
	struct cpu_events cpus;
	int epoll_fd, uevent_fd;
	uint64_t samples_read;
	uint64_t cpu_check_due_ns, scan_due_ns;
};

static int watch(struct capture *capture, int fd, uint64_t tag)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = tag };

	return epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? neg_errno() : 0;
}

int capture_watch(struct capture *capture, int fd)
{
	return watch(capture, fd, 0);
}

static void listen_for_cpus(struct capture *capture)
{
	const struct sockaddr_nl kernel = { .nl_family = AF_NETLINK, .nl_groups = 1 };

	capture->uevent_fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				    NETLINK_KOBJECT_UEVENT);
	if (capture->uevent_fd < 0 ||
	    bind(capture->uevent_fd, (const struct sockaddr *)&kernel, sizeof(kernel)) ||
	    watch(capture, capture->uevent_fd, UEVENT_TAG))
		close_fd(&capture->uevent_fd);
}

static bool hears_of_cpu(struct capture *capture)
{
	char text[64] = { 0 };
	bool heard = false;

	while (recv(capture->uevent_fd, text, sizeof(text) - 1, 0) > 0 || errno == ENOBUFS)
		heard |= starts_with(text, "online@/devices/system/cpu/");
	return heard;
}

static int open_rings(struct capture *capture, struct error *err)
{
	const struct settings *settings = &capture->plan.settings;
	int ret;

	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	ret = capture->epoll_fd < 0 ? neg_errno() : 0;
	for (unsigned int i = 0; !ret && i < settings->ring_count; i++) {
		const int fd = programs_ring_fd(capture->programs, i);

		ret = ring_open(&capture->rings[i], fd, settings->ring_bytes,
				sizeof(struct sample_record) + settings->tail_bytes);
		ret = ret ?: capture_watch(capture, fd);
	}
	return ret ? error_sys(err, ret, "cannot map the buffer for samples") : 0;
}

static int make_plan(struct capture *capture, const struct capture_options *options,
		     const struct capture_setup *setup, u32_vec *online, struct error *err)
{
	int ret = cpus_read_online(online, err);
	const int possible = ret ? 0 : libbpf_num_possible_cpus();

	if (possible < 0)
		return error_sys(err, possible, "cannot read /sys/devices/system/cpu/possible");
	ret = ret
		      ?: capture_plan_make(&capture->plan, options, setup, (uint32_t)online->len,
					   (uint32_t)possible, err);
	ret = ret ?: host_check_sampling(err);
	if (!ret && capture->plan.event && (capture->plan.event->is_clock || !options->period))
		ret = host_check_frequency(capture->plan.frequency_hz, err);
	return ret;
}

static int start(struct capture *capture, const struct capture_target *target,
		 const u32_vec *online, struct error *err)
{
	struct shared_state *shared = programs_shared(capture->programs);

	vec_for_each(pid, &target->pids)
		programs_set_add(capture->programs, PID_SET_TARGET_PIDS, *pid);
	vec_for_each(tid, &target->tids)
		programs_set_add(capture->programs, PID_SET_TARGET_TIDS, *tid);
	listen_for_cpus(capture);
	capture->cpus = (struct cpu_events){ .plan = &capture->plan,
					     .sampled = &target->cpus,
					     .sideband = &capture->sideband,
					     .program_fd = programs_sampler_fd(capture->programs),
					     .epoll_fd = capture->epoll_fd };
	shared->scan_to_ns = monotonic_ns();
	shared->timing_waits = capture->plan.settings.waits;
	capture->cpu_check_due_ns = shared->scan_to_ns + CPU_CHECK_INTERVAL_NS;
	capture->scan_due_ns = shared->timing_waits ? 0 : UINT64_MAX;
	return cpu_events_open(&capture->cpus, online, err);
}

int capture_open(const struct capture_options *options, const struct capture_setup *setup,
		 const struct capture_handlers *handlers, struct capture **capture,
		 struct error *err)
{
	struct capture *made = calloc(1, sizeof(*made));
	u32_vec online auto_vec = { 0 };
	int ret;

	if (!made)
		return -ENOMEM;
	made->handlers = *handlers;
	made->epoll_fd = made->uevent_fd = -1;
	ret = make_plan(made, options, setup, &online, err);
	ret = ret ?: programs_load(&made->plan, options, &made->programs, err);
	ret = ret ?: open_rings(made, err);
	ret = ret ?: start(made, &options->target, &online, err);
	if (ret)
		capture_close(made);
	else
		*capture = made;
	return ret;
}

static void unmap_buffers(struct capture *capture)
{
	cpu_events_close(&capture->cpus);
	sideband_free(&capture->sideband);
	for (size_t i = 0; i < RINGS_MAX; i++)
		ring_close(&capture->rings[i]);
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	unmap_buffers(capture);
	programs_free(capture->programs);
	close_fd(&capture->uevent_fd);
	close_fd(&capture->epoll_fd);
	free(capture);
}

const struct capture_plan *capture_get_plan(const struct capture *capture)
{
	return &capture->plan;
}

int capture_map_fd(const struct capture *capture, const char *name)
{
	return programs_map_fd(capture->programs, name);
}

int capture_read_counters(const struct capture *capture, struct counters *counters)
{
	return programs_read_counters(capture->programs, counters);
}

bool capture_wait_lasts(const struct capture *capture, const struct sample_record *sample)
{
	return programs_wait_lasts(capture->programs, sample->tid, sample->header.time_ns);
}

void capture_wait(struct capture *capture, uint64_t timeout_ns)
{
	const uint64_t now_ns = monotonic_ns();
	const uint64_t wait_ns = MIN(timeout_ns, MAX(now_ns, capture->scan_due_ns) - now_ns);
	struct epoll_event events[64];
	const int count = epoll_wait(capture->epoll_fd, events, ARRAY_SIZE(events),
				     (int)((wait_ns + NS_PER_MS - 1) / NS_PER_MS));

	for (int i = 0; i < count; i++) {
		if (events[i].data.u64 == UEVENT_TAG && hears_of_cpu(capture))
			capture->cpu_check_due_ns = 0;
	}
}

static void hand_over_news(struct capture *capture, uint64_t time_ns)
{
	struct side_event *event;

	while ((event = sideband_take(&capture->sideband, time_ns))) {
		capture->handlers.side(capture->handlers.ctx, event);
		free(event);
	}
}

/* The oldest record of all rings, if it is no later than `limit_ns`. */
static const struct record_header *peek_oldest(struct capture *capture, uint64_t limit_ns,
					       struct ring **ring, size_t *size)
{
	const struct record_header *oldest = NULL;

	for (unsigned int i = 0; i < capture->plan.settings.ring_count; i++) {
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

/* Whatever led up to a record of before now is in the side band by now. */
static uint64_t read_streams(struct capture *capture)
{
	const struct capture_handlers *handlers = &capture->handlers;
	const uint64_t now_ns = monotonic_ns();
	struct ring *ring = NULL;
	const struct record_header *record;
	size_t size = 0;

	cpu_events_read(&capture->cpus);
	while ((record = peek_oldest(capture, now_ns, &ring, &size))) {
		hand_over_news(capture, record->time_ns);
		capture->samples_read += record->kind == RECORD_SAMPLE;
		handlers->record(handlers->ctx, record);
		ring_skip(ring, size);
	}
	hand_over_news(capture, now_ns - HOLD_BACK_NS);
	return now_ns - HOLD_BACK_NS;
}

static void scan_waits(struct capture *capture, bool reports_all)
{
	struct shared_state *shared = programs_shared(capture->programs);
	uint64_t cost_ns = 0;

	shared->scan_from_ns = shared->scan_to_ns;
	shared->scan_to_ns = monotonic_ns();
	shared->scan_reports_all = reports_all;
	do {
		const uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		shared->scan_unfinished = false;
		programs_scan_waits(capture->programs);
		cost_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
		read_streams(capture);
	} while (shared->scan_unfinished && monotonic_ns() < shared->scan_to_ns + NS_PER_SEC);
	capture->scan_due_ns = monotonic_ns() + MAX(SCAN_INTERVAL_MIN_NS,
						    MIN(cost_ns * SCAN_COST_SHARE, 5 * NS_PER_SEC));
}

uint64_t capture_read(struct capture *capture)
{
	const uint64_t now_ns = monotonic_ns();

	if (now_ns >= capture->cpu_check_due_ns) {
		capture->cpu_check_due_ns = now_ns + CPU_CHECK_INTERVAL_NS;
		if (cpu_events_refresh(&capture->cpus))
			sideband_add_loss(&capture->sideband, now_ns);
	}
	if (now_ns >= capture->scan_due_ns)
		scan_waits(capture, false);
	return read_streams(capture);
}

void capture_flush(struct capture *capture)
{
	if (capture->plan.settings.waits)
		scan_waits(capture, true);
	read_streams(capture);
}

void capture_stop(struct capture *capture)
{
	struct counters counters;

	programs_shared(capture->programs)->timing_waits = false;
	cpu_events_stop(&capture->cpus);
	capture_flush(capture);
	/* Another CPU may still be at a thread that it began to walk. */
	for (int attempt = 0; attempt < 100; attempt++) {
		if (capture_read_counters(capture, &counters) ||
		    counters.taken == capture->samples_read + counters.ring_full)
			break;
		usleep(1000);
		read_streams(capture);
	}
	hand_over_news(capture, UINT64_MAX);
	/* Naming comes next, and has use for the memory. */
	unmap_buffers(capture);
}

void capture_look_ahead(struct capture *capture,
			void (*visit)(void *ctx, const struct side_event *event), void *ctx)
{
	cpu_events_read(&capture->cpus);
	for (size_t i = capture->sideband.first; i < capture->sideband.events.len; i++)
		visit(ctx, capture->sideband.events.items[i]);
}

bool capture_wants(const struct capture *capture, uint32_t pid)
{
	return capture->plan.settings.all ||
	       programs_set_has(capture->programs, PID_SET_TARGET_PIDS, pid) ||
	       programs_set_has(capture->programs, PID_SET_CGROUP_PIDS, pid);
}

bool capture_wants_child(const struct capture *capture, uint32_t parent_pid, uint32_t pid)
{
	/* The side band tells of a fork before BPF has seen it. */
	return capture_wants(capture, pid) ||
	       (capture->plan.settings.children && capture_wants(capture, parent_pid));
}

int capture_read_target_cpu(struct capture *capture, uint64_t *cpu_ns)
{
	return programs_read_target_cpu(capture->programs, cpu_ns);
}
