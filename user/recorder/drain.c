#include "recorder/drain.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "proc/process_table.h"
#include "recorder/thread.h"
#include "runtime/interp.h"

#define QUEUE_MIN_BYTES (64 * MIB)

enum request {
	REQUEST_NONE,
	REQUEST_FLUSH,
	REQUEST_STOP,
	REQUEST_QUIT,
};

/* Running totals. */
struct readings {
	struct counters counters;
	uint64_t time_ns, target_cpu_ns;
};

struct drain {
	const struct target *target;
	struct capture *capture;
	struct process_table *processes;
	struct queue *queue;
	int ended_fd, request_fd;
	pthread_t thread;
	bool has_thread, is_stopped, has_ended;

	_Atomic(enum request) request;
	sem_t done;
	_Atomic(uint64_t) dropped;
	struct health counted; /* since the last flush */
	struct health flushed; /* for the thread that asked */
	struct readings last;
};

static void on_sample(struct drain *drain, const struct sample_record *sample)
{
	const size_t size = sample->header.bytes;
	const bool has_process = sample->pid && !(sample->flags & SAMPLE_NO_USER_STACK);
	struct process *process =
		has_process ? process_table_sample(drain->processes, sample) : NULL;
	int ret = -ENOMEM;

	drain->counted.sent_bytes += size;
	if (process || !has_process)
		ret = queue_push(drain->queue, ITEM_SAMPLE, process, sample, size);
	if (ret) {
		drain->dropped++;
		drain->counted.lost++;
		drain->counted.causes[ret == -ENOMEM ? CAUSE_OUT_OF_MEMORY : CAUSE_QUEUE_FULL]++;
	}
	if (queue_is_ripe(drain->queue))
		queue_publish(drain->queue, true);
}

static void on_record(void *ctx, const struct record_header *record)
{
	struct drain *drain = ctx;

	if (record->kind == RECORD_SAMPLE)
		on_sample(drain, (const struct sample_record *)record);
	else if (queue_push(drain->queue, ITEM_RECORD, NULL, record, record->bytes))
		drain->counted.causes[record->kind == RECORD_MODULE ? CAUSE_SIDEBAND_LOST
								    : CAUSE_WAIT_WITHOUT_STACK]++;
}

static void pass_on(struct drain *drain, const struct side_event *event)
{
	if (queue_push(drain->queue, ITEM_SIDE_EVENT, NULL, event,
		       sizeof(*event) + strlen(event->name) + 1))
		drain->counted.causes[CAUSE_SIDEBAND_LOST]++;
}

/* BPF cannot read an interpreter's frames until the worker has told it how, so this is urgent. */
static void tell_of_interpreter(struct drain *drain, struct process *process)
{
	if (process && capture_get_plan(drain->capture)->settings.read_interpreters &&
	    !queue_push(drain->queue, ITEM_INTERP_LIKELY, process, NULL, 0))
		queue_publish(drain->queue, true);
}

static void on_mmap(struct drain *drain, const struct side_event *event)
{
	const struct map_entry entry = { .start = event->addr,
					 .end = event->addr + event->size,
					 .file_off = event->file_off,
					 .device = event->device,
					 .inode = event->inode,
					 .generation = event->generation,
					 .since_ns = event->time_ns,
					 .name = event->name };
	struct process *process;

	process_table_map(drain->processes, event->pid, event->tid, &entry);
	process = process_table_get(drain->processes, event->pid);
	/* A program is mapped too early in its exec to be looked at, so its libraries count too. */
	if (process && (interp_is_likely(event->name) ||
			(process->main && interp_is_likely(process->main->path))))
		tell_of_interpreter(drain, process);
}

static void on_side_event(void *ctx, const struct side_event *event)
{
	struct drain *drain = ctx;

	switch (event->kind) {
	case SIDE_MMAP:
		on_mmap(drain, event);
		break;
	case SIDE_FORK:
		process_table_fork(
			drain->processes, event->parent_pid, event->pid,
			capture_wants_child(drain->capture, event->parent_pid, event->pid),
			event->time_ns);
		break;
	case SIDE_EXEC:
		if (capture_wants(drain->capture, event->pid) ||
		    process_table_has(drain->processes, event->pid))
			process_table_exec(drain->processes, event->pid, event->time_ns);
		break;
	case SIDE_EXIT:
		process_table_exit(drain->processes, event->pid, event->tid, event->time_ns);
		break;
	case SIDE_KSYMBOL:
		pass_on(drain, event);
		break;
	case SIDE_THROTTLED:
		drain->counted.causes[CAUSE_THROTTLED]++;
		break;
	case SIDE_LOST:
		drain->counted.causes[CAUSE_SIDEBAND_LOST]++;
		process_table_distrust(drain->processes);
		pass_on(drain, event);
		break;
	}
}

struct look_ahead {
	uint32_t pid;
	struct process_future *future;
};

static void note_future(void *ctx, const struct side_event *event)
{
	const struct look_ahead *ahead = ctx;
	const struct mapping range = { .start = event->addr, .end = event->addr + event->size };

	if (event->pid != ahead->pid)
		return;
	if (event->kind == SIDE_EXEC || event->kind == SIDE_FORK ||
	    (event->kind == SIDE_MMAP && address_space_map(&ahead->future->mapped, &range)))
		ahead->future->is_replaced = true;
}

static void look_ahead(void *ctx, uint32_t pid, struct process_future *future)
{
	capture_look_ahead(((struct drain *)ctx)->capture, note_future,
			   &(struct look_ahead){ pid, future });
}

static void on_ended(void *ctx, struct process *process)
{
	queue_push(((struct drain *)ctx)->queue, ITEM_PROCESS_ENDED, process, NULL, 0);
}

/* Counts what the kernel has counted since the last time. */
static void take_readings(struct drain *drain)
{
	const struct readings *last = &drain->last;
	struct health *health = &drain->counted;
	struct readings now = *last;

	now.time_ns = monotonic_ns();
	capture_read_counters(drain->capture, &now.counters);
	/* Health has 0 for a time that is not known. */
	if (!target_read_cpu(drain->target, drain->capture, &now.target_cpu_ns))
		now.target_cpu_ns = MAX(now.target_cpu_ns, last->target_cpu_ns + 1);
	health->sampling_ns += now.time_ns - last->time_ns;
	health->target_cpu_ns += now.target_cpu_ns - last->target_cpu_ns;
	health->taken += now.counters.taken - last->counters.taken;
	health->bpf_timed_samples += now.counters.taken - last->counters.taken;
	health->bpf_ns += now.counters.bpf_ns - last->counters.bpf_ns;
	health->lost += now.counters.ring_full - last->counters.ring_full;
	health->causes[CAUSE_RING_FULL] += now.counters.ring_full - last->counters.ring_full;
	health->causes[CAUSE_WAIT_NOT_TIMED] +=
		now.counters.untimed_waits - last->counters.untimed_waits;
	health->causes[CAUSE_WAIT_WITHOUT_STACK] +=
		now.counters.unsent_waits - last->counters.unsent_waits;
	drain->last = now;
}

static void serve(struct drain *drain, enum request request)
{
	if (!drain->is_stopped) {
		drain->is_stopped = request == REQUEST_STOP;
		if (drain->is_stopped)
			capture_stop(drain->capture);
		else
			capture_flush(drain->capture);
		take_readings(drain);
		queue_publish(drain->queue, false);
	}
	if (request == REQUEST_FLUSH) {
		drain->flushed = drain->counted;
		drain->counted = (struct health){ 0 };
	}
	sem_post(&drain->done);
}

static void drain_once(struct drain *drain)
{
	capture_wait(drain->capture, capture_get_plan(drain->capture)->tick_ns);
	process_table_tend(drain->processes, capture_read(drain->capture));
	queue_publish(drain->queue, true);
	if (!drain->has_ended && target_has_ended(drain->target))
		drain->has_ended = !eventfd_write(drain->ended_fd, 1);
}

static void *run(void *ctx)
{
	struct drain *drain = ctx;
	eventfd_t ignored;

	/* It uses little, and must get its turn on a crowded machine. It needs CAP_SYS_NICE. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
	for (;;) {
		enum request request;

		if (drain->is_stopped)
			poll(&(struct pollfd){ .fd = drain->request_fd, .events = POLLIN }, 1, -1);
		else
			drain_once(drain);
		/* The request is set before its descriptor is written to. */
		if (drain->request == REQUEST_NONE || eventfd_read(drain->request_fd, &ignored))
			continue;
		request = atomic_exchange(&drain->request, REQUEST_NONE);
		if (request == REQUEST_QUIT)
			return NULL;
		serve(drain, request);
	}
}

static void ask(struct drain *drain, enum request request)
{
	drain->request = request;
	eventfd_write(drain->request_fd, 1);
	while (request != REQUEST_QUIT && sem_wait(&drain->done))
		;
}

static int set_up(struct drain *drain, struct error *err)
{
	const struct process_table_hooks hooks = { look_ahead, on_ended, drain, NULL };
	const struct settings *settings = &capture_get_plan(drain->capture)->settings;
	const struct target *target = drain->target;
	int ret;

	drain->last.time_ns = monotonic_ns();
	target_read_cpu(target, drain->capture, &drain->last.target_cpu_ns);
	drain->processes = process_table_new(target->proc_fd, &hooks);
	drain->queue = queue_new(
		MAX(QUEUE_MIN_BYTES, (size_t)2 * settings->ring_count * settings->ring_bytes));
	if (!drain->processes || !drain->queue)
		return -ENOMEM;
	drain->ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = drain->ended_fd < 0 || drain->request_fd < 0
		      ? neg_errno()
		      : capture_watch(drain->capture, drain->request_fd);
	vec_for_each(fd, &target->pid_fds)
		ret = ret ?: capture_watch(drain->capture, *fd);
	if (ret)
		return error_sys(err, ret, "cannot watch the target");
	vec_for_each(pid, &target->processes) {
		if (target->named->from_exec)
			process_table_exec(drain->processes, *pid, drain->last.time_ns);
		else
			process_table_add(drain->processes, *pid, drain->last.time_ns);
		tell_of_interpreter(drain, process_table_get(drain->processes, *pid));
	}
	return 0;
}

int drain_start(const struct capture_options *options, const struct capture_setup *setup,
		const struct target *target, struct drain **drain, struct error *err)
{
	struct drain *made = calloc(1, sizeof(*made));
	const struct capture_handlers handlers = { on_record, on_side_event, made };
	int ret;

	if (!made)
		return -ENOMEM;
	made->target = target;
	made->ended_fd = made->request_fd = -1;
	sem_init(&made->done, 0, 0);
	ret = capture_open(options, setup, &handlers, &made->capture, err);
	ret = ret ?: set_up(made, err);
	ret = ret ?: thread_start(&made->thread, "kprof-drain", run, made, err);
	if (ret) {
		drain_free(made);
		return ret;
	}
	made->has_thread = true;
	*drain = made;
	return 0;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	if (drain->has_thread) {
		ask(drain, REQUEST_QUIT);
		pthread_join(drain->thread, NULL);
	}
	capture_close(drain->capture);
	queue_free(drain->queue);
	process_table_free(drain->processes);
	close_fd(&drain->ended_fd);
	close_fd(&drain->request_fd);
	sem_destroy(&drain->done);
	free(drain);
}

const struct capture *drain_capture(const struct drain *drain)
{
	return drain->capture;
}

struct queue *drain_queue(const struct drain *drain)
{
	return drain->queue;
}

int drain_ended_fd(const struct drain *drain)
{
	return drain->ended_fd;
}

uint64_t drain_count_dropped(const struct drain *drain)
{
	return drain->dropped;
}

void drain_flush(struct drain *drain, struct health *health)
{
	ask(drain, REQUEST_FLUSH);
	health_add(health, &drain->flushed);
}

void drain_stop(struct drain *drain)
{
	ask(drain, REQUEST_STOP);
}
