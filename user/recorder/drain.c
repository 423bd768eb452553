#include "recorder/drain.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/container/hashmap.h"
#include "base/memory_limit.h"
#include "base/thread.h"
#include "proc/descendants.h"
#include "proc/process_table.h"
#include "proc/procfs.h"
#include "recorder/identities.h"
#include "recorder/shortfall.h"
#include "recorder/task_filter.h"
#include "runtime/forecast.h"

#define QUEUE_BYTES (64 * MIB)
#define QUEUE_MIN_BYTES MIB /* however little memory there is */
/* These many descendants are read at the start, so that an interpreter's first samples are whole.
 */
#define EARLY_DESCENDANTS_MAX 64

enum request {
	REQUEST_NONE,
	REQUEST_FLUSH,
	REQUEST_STOP,
	REQUEST_QUIT,
};

/* Running totals. */
struct readings {
	struct counters counters;
	struct probing_report probing;
	uint64_t time_ns, target_cpu_ns;
};

struct drain {
	const struct target *target;
	struct capture *capture;
	struct process_table *processes;
	struct identities identities; /* without BPF, as is the next */
	struct task_filter filter;
	struct queue *queue;
	/*
	 * By serial, each process that the worker has been given, and so must hear the end of. The
	 * value is NULL while it lives, and a reference while its end waits for room in the queue.
	 */
	struct hashmap queued_processes;
	size_t waiting_ends;
	u32_vec early_descendants;
	int ended_fd, request_fd;
	pthread_t thread;
	bool has_thread, is_stopped, has_ended;

	pthread_mutex_t ask_lock; /* held from a request until its answer has been read */
	_Atomic(enum request) request;
	sem_t done;
	_Atomic(uint64_t) dropped;
	struct health counted; /* since the last flush */
	struct health flushed; /* for the thread that asked */
	struct readings last;
	uint64_t received, undelivered; /* samples since the start */
};

static uint64_t counters_lost(const struct counters *counters)
{
	return counters->ring_full + counters->no_scratch;
}

static uint64_t now_ns(const struct drain *drain)
{
	return clock_monotonic_ns(drain->target->system->clock);
}

/* As queue_push(), and it notes that the worker knows the process. */
static int push(struct drain *drain, enum item_kind kind, struct process *process, const void *data,
		size_t size)
{
	bool is_new = false;
	int ret;

	if (process && !hashmap_put(&drain->queued_processes, &process->serial, &is_new))
		return -ENOMEM;
	ret = queue_push(drain->queue, kind, process, data, size);
	if (ret && is_new)
		hashmap_remove(&drain->queued_processes, &process->serial);
	return ret;
}

/* Far memory is large, and must not crowd other samples out. */
static int push_sample(struct drain *drain, struct process *process,
		       const struct sample_record *sample)
{
	const size_t far_bytes =
		queue_is_crowded(drain->queue) ? sample_part(sample, PART_FAR_MEMORY).bytes : 0;
	const size_t size = sample->header.bytes - far_bytes - sizeof(struct part_header);
	auto_free struct sample_record *near = far_bytes ? malloc(size) : NULL;

	if (!near)
		return push(drain, ITEM_SAMPLE, process, sample, sample->header.bytes);
	memcpy(near, sample, size);
	near->header.bytes = (uint32_t)size;
	return push(drain, ITEM_SAMPLE, process, near, size);
}

static void on_sample(struct drain *drain, const struct sample_record *sample)
{
	const uint64_t count = sample_count(sample);
	const bool has_process = sample->pid && !(sample->flags & SAMPLE_NO_USER_STACK);
	struct process *process =
		has_process ? process_table_sample(drain->processes, sample) : NULL;
	int ret = -ENOMEM;

	drain->received += count;
	drain->counted.sent_bytes += sample->header.bytes;
	if (process || !has_process)
		ret = push_sample(drain, process, sample);
	if (ret) {
		drain->dropped += count;
		drain->counted.lost += count;
		drain->counted.causes[ret == -ENOMEM ? CAUSE_OUT_OF_MEMORY : CAUSE_QUEUE_FULL] +=
			count;
	}
	if (queue_is_ripe(drain->queue))
		queue_publish(drain->queue, true);
}

/* Whether the user could have made the sample's process a target, and seen its stack. */
static bool may_profile(const struct drain *drain, const struct sample_record *sample)
{
	const int proc_fd = drain->target->system->proc_fd;

	return sample->pid && (capture_get_plan(drain->capture)->may_trace_all ||
			       procfs_may_inspect(proc_fd, sample->pid) ||
			       procfs_may_inspect(proc_fd, sample->tid));
}

/* Only who the waker is goes on. One of another PID namespace has a cause of its own. */
static void on_withheld_waker(struct drain *drain, const struct sample_record *sample)
{
	struct sample_record bare = *sample;

	bare.header.bytes = sizeof(bare);
	bare.flags = sample->pid ? SAMPLE_WITHHELD | SAMPLE_NO_USER_STACK : 0;
	on_sample(drain, &bare);
}

static enum cause cause_of_loss(enum record_kind kind)
{
	switch (kind) {
	case RECORD_MODULE:
		return CAUSE_SIDEBAND_LOST;
	case RECORD_UNMAP:
		return CAUSE_UNMAP_LOST;
	case RECORD_PROBE_GAP:
		return CAUSE_PROBE_SCALE_ROUGH;
	default:
		return CAUSE_WAIT_WITHOUT_STACK;
	}
}

static void on_record(void *ctx, const struct record_header *record)
{
	const struct sample_record *sample = (const void *)record;
	struct drain *drain = ctx;

	if (record->kind == RECORD_SAMPLE && sample->flags & SAMPLE_OUTSIDE_TARGET &&
	    !may_profile(drain, sample))
		on_withheld_waker(drain, sample);
	else if (record->kind == RECORD_SAMPLE)
		on_sample(drain, sample);
	else if (queue_push(drain->queue, ITEM_RECORD, NULL, record, record->bytes))
		drain->counted.causes[cause_of_loss(record->kind)]++;
}

/* Within exec a task has its old registers and its new memory, and so no user stack. */
static void identify(void *ctx, struct sample_record *sample)
{
	struct drain *drain = ctx;
	const struct process *process = process_table_get(drain->processes, sample->pid);

	identities_complete(&drain->identities, sample);
	if (!task_filter_set_cgroup(&drain->filter, sample))
		drain->counted.causes[CAUSE_CGROUP_OF_PARENT]++;
	if (sample->flags & SAMPLE_IN_KERNEL && !sample_part(sample, PART_STACK).bytes && process &&
	    !address_space_find(&process->mappings, sample->regs.r[ARCH_REG_IP]))
		sample->flags |= SAMPLE_NO_USER_STACK;
}

static bool selects(void *ctx, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
	return task_filter_has(&((struct drain *)ctx)->filter, pid, tid, time_ns);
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
	    !push(drain, ITEM_INTERP_LIKELY, process, NULL, 0))
		queue_publish(drain->queue, true);
}

/* Any process may wake a target, and end before its sample is read. So all mappings are kept. */
static bool follows_all(const struct drain *drain)
{
	return capture_get_plan(drain->capture)->source_mask & SOURCE_BIT(SOURCE_WAKERS);
}

/* Whether it is followed only for that, so that its memory is to be left alone. */
static bool is_bystander(const struct drain *drain, const struct process *process)
{
	return follows_all(drain) && !capture_wants(drain->capture, process->pid) &&
	       !hashmap_get(&drain->queued_processes, &process->serial);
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
	if (process && !is_bystander(drain, process) &&
	    (runtime_forecast_file(event->name) ||
	     (process->main && runtime_forecast_file(process->main->path))))
		tell_of_interpreter(drain, process);
}

static void on_side_event(void *ctx, const struct side_event *event)
{
	struct drain *drain = ctx;

	if (capture_get_plan(drain->capture)->is_without_bpf) {
		identities_follow(&drain->identities, event);
		task_filter_follow(&drain->filter, event);
	}
	switch (event->kind) {
	case SIDE_THREAD:
	case SIDE_NAME:
		break;
	case SIDE_MMAP:
		on_mmap(drain, event);
		break;
	case SIDE_FORK:
		process_table_fork(
			drain->processes, event->parent_pid, event->pid,
			follows_all(drain) ||
				capture_wants_child(drain->capture, event->parent_pid, event->pid),
			event->time_ns);
		break;
	case SIDE_EXEC:
		if (follows_all(drain) || capture_wants(drain->capture, event->pid) ||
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

static void catch_up(void *ctx)
{
	queue_wait_until_consumed(((struct drain *)ctx)->queue);
}

static void note_future(void *ctx, const struct side_event *event)
{
	const struct mapping range = { .start = event->addr, .end = event->addr + event->size };
	struct process_future *future = ctx;

	if (event->kind == SIDE_EXEC || event->kind == SIDE_FORK ||
	    (event->kind == SIDE_MMAP && address_space_map(&future->mapped, &range)))
		future->is_replaced = true;
}

static void look_ahead(void *ctx, uint32_t pid, struct process_future *future)
{
	capture_look_ahead(((struct drain *)ctx)->capture, pid, note_future, future);
}

/* The worker frees what it holds for a process only at this item, so it is never dropped. */
static void on_ended(void *ctx, struct process *process)
{
	struct drain *drain = ctx;
	struct process **waiting = hashmap_get(&drain->queued_processes, &process->serial);

	if (!waiting)
		return;
	if (queue_push(drain->queue, ITEM_PROCESS_ENDED, process, NULL, 0)) {
		*waiting = process_ref(process);
		drain->waiting_ends++;
	} else {
		hashmap_remove(&drain->queued_processes, &process->serial);
	}
}

static bool push_waiting_end(const void *key UNUSED, void *value, void *ctx)
{
	struct process *process = *(struct process **)value;
	struct drain *drain = ctx;

	if (!process || queue_push(drain->queue, ITEM_PROCESS_ENDED, process, NULL, 0))
		return false;
	process_free(process);
	drain->waiting_ends--;
	return true;
}

static void publish(struct drain *drain, bool urgent)
{
	if (drain->waiting_ends)
		hashmap_remove_if(&drain->queued_processes, push_waiting_end, drain);
	queue_publish(drain->queue, urgent);
}

/*
 * Counts as lost the samples that were taken, did not meet a full ring, and yet never arrived, so
 * that kept and lost always add up to taken. None of `counters` may still be on its way.
 */
static void count_undelivered(struct drain *drain, const struct counters *counters)
{
	const uint64_t explained = counters_lost(counters) + drain->received + drain->undelivered;
	const uint64_t missing = counters->taken - MIN(counters->taken, explained);

	drain->undelivered += missing;
	drain->counted.lost += missing;
	drain->counted.causes[CAUSE_UNDELIVERED] += missing;
}

static void count_ring_losses(struct health *health, const struct counters *now,
			      const struct counters *last)
{
	const uint64_t lost = now->ring_full - last->ring_full;
	/* BPF may add to the two counters while they are being read. */
	const uint64_t locked = MIN(now->ring_locked - last->ring_locked, lost);

	health->lost += lost;
	health->causes[CAUSE_RING_FULL] += lost - locked;
	health->causes[CAUSE_RING_LOCKED] += locked;
}

static void count_shortfall(struct drain *drain, const struct readings *now)
{
	const struct readings *last = &drain->last;
	const struct shortfall_span span = {
		.target_cpu_ns = now->target_cpu_ns - last->target_cpu_ns,
		.taken = now->counters.clock_taken - last->counters.clock_taken,
		.bpf_ns = now->counters.bpf_ns - last->counters.bpf_ns,
		.was_thinned = now->counters.taken - last->counters.taken >
			       now->counters.walks - last->counters.walks,
		.was_throttled = drain->counted.causes[CAUSE_THROTTLED],
	};

	shortfall_count(capture_get_plan(drain->capture), span, &drain->counted);
}

static void count_probing(struct health *health, const struct probing_report *now,
			  const struct probing_report *last)
{
	health->probe_hits += now->hits - last->hits;
	health->probe_ns += now->cost_ns - last->cost_ns;
	health->probe_delay_ns += now->delay_ns - last->delay_ns;
	health->probe_off_ns += now->off_ns - last->off_ns;
	for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
		health->causes[cause] += now->causes[cause] - last->causes[cause];
	for (size_t i = 0; i < PROBING_SUBJECTS_MAX && now->notes[i].cause; i++) {
		if (health->causes[now->notes[i].cause])
			health_add_subject(health, now->notes[i].cause, now->notes[i].subject);
	}
}

/* Counts what the kernel has counted since the last time. */
static void take_readings(struct drain *drain)
{
	const struct readings *last = &drain->last;
	struct health *health = &drain->counted;
	struct readings now = *last;

	now.time_ns = now_ns(drain);
	capture_read_counters(drain->capture, &now.counters);
	/* If the counters could not be read, at least those that arrived were taken. */
	now.counters.taken =
		MAX(now.counters.taken, counters_lost(&now.counters) + drain->received);
	count_undelivered(drain, drain->is_stopped ? &now.counters : &last->counters);
	/* Health has 0 for a time that is not known. */
	if (!target_read_cpu(drain->target, drain->capture, &now.target_cpu_ns))
		now.target_cpu_ns = MAX(now.target_cpu_ns, last->target_cpu_ns + 1);
	health->sampling_ns += now.time_ns - last->time_ns;
	health->target_cpu_ns += now.target_cpu_ns - last->target_cpu_ns;
	health->taken += now.counters.taken - last->counters.taken;
	health->bpf_timed_samples += now.counters.walks - last->counters.walks;
	health->switches += now.counters.switches - last->counters.switches;
	health->switch_ns += now.counters.switch_ns - last->counters.switch_ns;
	health->lost += now.counters.no_scratch - last->counters.no_scratch;
	health->causes[CAUSE_NO_SCRATCH] += now.counters.no_scratch - last->counters.no_scratch;
	health->bpf_ns += now.counters.bpf_ns - last->counters.bpf_ns;
	count_ring_losses(health, &now.counters, &last->counters);
	health->causes[CAUSE_WAIT_NOT_TIMED] +=
		now.counters.untimed_waits - last->counters.untimed_waits;
	health->causes[CAUSE_WAIT_WITHOUT_STACK] +=
		now.counters.unsent_waits - last->counters.unsent_waits;
	health->causes[CAUSE_HITS_THINNED] +=
		now.counters.skipped_hits - last->counters.skipped_hits;
	health->causes[CAUSE_CALL_NOT_TIMED] +=
		now.counters.untimed_calls - last->counters.untimed_calls;
	health->causes[CAUSE_UNMAP_LOST] += now.counters.lost_unmaps - last->counters.lost_unmaps;
	capture_read_probing(drain->capture, &now.probing);
	count_probing(health, &now.probing, &last->probing);
	count_shortfall(drain, &now);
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
		publish(drain, false);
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
	publish(drain, true);
	if (!drain->has_ended && target_has_ended(drain->target))
		drain->has_ended = !eventfd_write(drain->ended_fd, 1);
}

static void *run(void *ctx)
{
	struct drain *drain = ctx;
	eventfd_t ignored;

	/* The thread must get its turn on a crowded machine. This needs CAP_SYS_NICE. */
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

static bool is_target(void *ctx, uint32_t pid)
{
	return capture_wants(((struct drain *)ctx)->capture, pid);
}

static void add_descendant(void *ctx, uint32_t pid)
{
	struct drain *drain = ctx;

	capture_add_process(drain->capture, pid);
	if (drain->early_descendants.len < EARLY_DESCENDANTS_MAX)
		(void)vec_push(&drain->early_descendants, pid);
}

/* It comes before sampling and the first reading of CPU time, so both cover the same processes. */
static int add_descendants(struct drain *drain, struct error *err)
{
	const struct capture_target *named = drain->target->named;
	int ret;

	if (!named->pids.len || named->no_children || named->from_exec)
		return 0;
	ret = descendants_add(drain->target->system->proc_fd, (uint32_t)getpid(),
			      &(struct pid_members){ is_target, add_descendant, drain });
	return ret ? error_sys(err, ret, "cannot list the target's descendants") : 0;
}

static int set_up(struct drain *drain, struct error *err)
{
	const struct process_table_hooks hooks = { look_ahead, on_ended, drain };
	const struct settings *settings = &capture_get_plan(drain->capture)->settings;
	const uint64_t queue_bytes = memory_share(
		MAX(QUEUE_BYTES, (uint64_t)2 * settings->ring_count * settings->ring_bytes), 16);
	int ret;

	drain->processes = process_table_new(drain->target->system, &hooks);
	drain->queue = queue_new(MAX(queue_bytes, QUEUE_MIN_BYTES));
	if (!drain->processes || !drain->queue)
		return -ENOMEM;
	drain->ended_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	drain->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	ret = drain->ended_fd < 0 || drain->request_fd < 0
		      ? neg_errno()
		      : capture_watch(drain->capture, drain->request_fd);
	vec_for_each(fd, &drain->target->pid_fds)
		ret = ret ?: capture_watch(drain->capture, *fd);
	return ret ? error_sys(err, ret, "cannot watch the target") : 0;
}

static void add_process(struct drain *drain, uint32_t pid)
{
	if (drain->target->named->from_exec)
		process_table_exec(drain->processes, pid, drain->last.time_ns);
	else
		process_table_add(drain->processes, pid, drain->last.time_ns);
	tell_of_interpreter(drain, process_table_get(drain->processes, pid));
}

/* /proc is read only once the side band runs, so that no mapping falls between the two. */
static int start_sampling(struct drain *drain, struct error *err)
{
	const int ret = capture_start(drain->capture, err);

	if (ret)
		return ret;
	drain->last.time_ns = now_ns(drain);
	target_read_cpu(drain->target, drain->capture, &drain->last.target_cpu_ns);
	vec_for_each(pid, &drain->target->processes)
		add_process(drain, *pid);
	vec_for_each(pid, &drain->early_descendants)
		add_process(drain, *pid);
	return 0;
}

int drain_start(const struct capture_method *method, const struct capture_options *options,
		const struct capture_setup *setup, const struct target *target,
		struct drain **drain, struct error *err)
{
	struct drain *made = malloc(sizeof(*made));
	const struct capture_request request = { .options = options,
						 .setup = *setup,
						 .handlers = { on_record, on_side_event, catch_up,
							       made, identify, selects },
						 .clock = target->system->clock };
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct drain){ .target = target,
				.queued_processes = HASHMAP_INIT(uint64_t, struct process *),
				.ended_fd = -1,
				.request_fd = -1,
				.ask_lock = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&made->done, 0, 0);
	identities_init(&made->identities, target->system->proc_fd);
	ret = method->open(method, &request, &made->capture, err);
	ret = ret ?: set_up(made, err);
	ret = ret ?: add_descendants(made, err);
	if (!ret && capture_get_plan(made->capture)->is_without_bpf)
		ret = task_filter_init(&made->filter, target, setup);
	ret = ret ?: start_sampling(made, err);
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
	hashmap_for_each(struct process *, waiting, &drain->queued_processes)
		process_free(*waiting);
	hashmap_free(&drain->queued_processes);
	vec_free(&drain->early_descendants);
	process_table_free(drain->processes);
	identities_free(&drain->identities);
	task_filter_free(&drain->filter);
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
	pthread_mutex_lock(&drain->ask_lock);
	ask(drain, REQUEST_FLUSH);
	health_add(health, &drain->flushed);
	pthread_mutex_unlock(&drain->ask_lock);
}

void drain_stop(struct drain *drain)
{
	pthread_mutex_lock(&drain->ask_lock);
	ask(drain, REQUEST_STOP);
	pthread_mutex_unlock(&drain->ask_lock);
}
