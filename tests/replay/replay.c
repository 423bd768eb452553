#include "replay/replay.h"

#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "replay/fake_proc.h"

/* A batch ends early at this size, which the smallest queue has room for. */
#define BATCH_BYTES_MAX (512 * KIB)

#define REPLAY_OF(pointer, member)                                                                 \
	((struct replay *)((char *)(pointer)-offsetof(struct replay, member)))

struct played_process {
	bool is_target;
	size_t futures; /* the index of the entry after its last "maps", or 0 */
};

struct answers {
	VEC(const struct tape_answer *) list;
	size_t next;
};

struct replay {
	struct capture capture;
	struct capture_method method;
	struct clock clock;
	struct memory_reader memory;
	struct system system;
	struct fake_proc proc;
	struct tape *tape;
	int epoll_fd, play_fd;
	int ended_fd; /* readable once the target has ended */
	_Atomic(uint64_t) now_ns, realtime_offset_ns;

	/* The test sets `goal`, and waits for `played` while the drain thread plays up to it. */
	_Atomic(size_t) goal;
	atomic_bool is_awaited;
	sem_t played;

	/* The drain thread's own. */
	struct capture_handlers handlers;
	size_t next;
	struct hashmap processes; /* by PID */
	uint64_t cpu_ns;

	pthread_mutex_t lock; /* for all below */
	pthread_cond_t let_go;
	bool is_held;
	struct counters counters;
	uint64_t samples;
	struct hashmap answers; /* by question */
	size_t indexed;		/* how many entries those come from */

	size_t dropped; /* the test's own: how many entries replay_drop_played() has passed */
};

static struct played_process *process_of(struct replay *replay, uint32_t pid)
{
	struct played_process *process = hashmap_put(&replay->processes, &pid, NULL);

	TAPE_MUST(process);
	return process;
}

static bool wants(const struct capture *capture, uint32_t pid)
{
	const struct played_process *process =
		hashmap_get(&REPLAY_OF(capture, capture)->processes, &pid);

	return capture->plan.settings.all || (process && process->is_target);
}

static void add_process(struct capture *capture, uint32_t pid)
{
	process_of(REPLAY_OF(capture, capture), pid)->is_target = true;
}

static void end_thread(struct replay *replay, struct tape_thread thread)
{
	if (fake_proc_remove_thread(&replay->proc, thread) && thread.pid == replay->tape->run.pid)
		eventfd_write(replay->ended_fd, 1);
}

static void play_side_event(struct replay *replay, struct side_event *event)
{
	if (event->kind == SIDE_FORK &&
	    capture_wants_child(&replay->capture, event->parent_pid, event->pid))
		add_process(&replay->capture, event->pid);
	if (event->kind == SIDE_FORK || event->kind == SIDE_EXEC)
		fake_proc_add_thread(&replay->proc, (struct tape_thread){ event->pid, event->pid });
	if (event->kind == SIDE_EXIT)
		end_thread(replay, (struct tape_thread){ event->pid, event->tid });
	if (event->kind == SIDE_MMAP) {
		replay->proc.cpu_ns -= clock_ns(CLOCK_THREAD_CPUTIME_ID);
		fake_proc_identify(&replay->proc, event->name, &event->device, &event->inode);
		replay->proc.cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
		event->generation = 0;
	}
	replay->handlers.side(replay->handlers.ctx, event);
}

static void play_record(struct replay *replay, struct tape_entry *entry)
{
	const struct sample_record *sample = tape_sample_of(entry);

	if (sample && sample->pid && !(sample->flags & SAMPLE_NO_USER_STACK))
		fake_proc_add_thread(&replay->proc,
				     (struct tape_thread){ sample->pid, sample->tid });
	pthread_mutex_lock(&replay->lock);
	replay->samples += sample ? sample_count(sample) : 0;
	pthread_mutex_unlock(&replay->lock);
	replay->handlers.record(replay->handlers.ctx, (const void *)entry->data);
}

static void play_next(struct replay *replay)
{
	struct tape_entry *entry = replay->tape->entries.items[replay->next++];
	const struct tape_proc_file *file = (const void *)entry->data;

	switch (entry->kind) {
	case TAPE_RECORD:
		play_record(replay, entry);
		break;
	case TAPE_SIDE:
		play_side_event(replay, (void *)entry->data);
		break;
	case TAPE_PROC_FILE:
		fake_proc_write(&replay->proc, file);
		if (!strcmp(file->name, "maps"))
			process_of(replay, file->pid)->futures = replay->next;
		break;
	case TAPE_GONE:
		end_thread(replay, *(const struct tape_thread *)entry->data);
		break;
	case TAPE_COUNTERS:
		pthread_mutex_lock(&replay->lock);
		memcpy(&replay->counters, entry->data, sizeof(replay->counters));
		pthread_mutex_unlock(&replay->lock);
		break;
	case TAPE_CPU_TIME:
		memcpy(&replay->cpu_ns, entry->data, sizeof(replay->cpu_ns));
		break;
	case TAPE_READ_END:
	case TAPE_FUTURE:
	case TAPE_ANSWER:
		break;
	}
}

/* Plays one batch. As in a live run, the clock is already past its records. */
static uint64_t read_batch(struct capture *capture)
{
	struct replay *replay = REPLAY_OF(capture, capture);
	const size_t goal = replay->goal;
	size_t end = replay->next, bytes = 0;

	while (end < goal && bytes < BATCH_BYTES_MAX) {
		const struct tape_entry *entry = replay->tape->entries.items[end++];

		bytes += entry->bytes;
		if (entry->time_ns > replay->now_ns)
			replay->now_ns = entry->time_ns;
		if (entry->kind == TAPE_READ_END)
			break;
	}
	while (replay->next < end)
		play_next(replay);
	return replay->now_ns;
}

static void wait_for_play(struct capture *capture, uint64_t timeout_ns UNUSED)
{
	struct replay *replay = REPLAY_OF(capture, capture);
	/* Read before the goal, which the test sets first. */
	const bool is_awaited = replay->is_awaited;
	struct epoll_event events[8];
	bool is_held;

	pthread_mutex_lock(&replay->lock);
	is_held = replay->is_held;
	pthread_mutex_unlock(&replay->lock);
	if (is_awaited && !is_held)
		replay->handlers.catch_up(replay->handlers.ctx);
	if (replay->next < replay->goal)
		return;
	if (is_awaited) {
		replay->is_awaited = false;
		sem_post(&replay->played);
	}
	epoll_wait(replay->epoll_fd, events, ARRAY_SIZE(events), -1);
}

static int watch(struct capture *capture, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(REPLAY_OF(capture, capture)->epoll_fd, EPOLL_CTL_ADD, fd, &event)
		       ? neg_errno()
		       : 0;
}

static int start(struct capture *capture UNUSED, struct error *err UNUSED)
{
	return 0;
}

/* A tape holds what its sources gave, whatever is asked later. */
static int use_sources(struct capture *capture UNUSED, uint32_t mask UNUSED, struct error *err)
{
	return error_set(err, -ENOTSUP, "a replay cannot change its sources");
}

/* Records come only when the test plays them, and the replay outlives its recorder. */
static void do_nothing(struct capture *capture UNUSED)
{
}

static void look_ahead(struct capture *capture, uint32_t pid, side_visit_fn *visit, void *ctx)
{
	struct replay *replay = REPLAY_OF(capture, capture);
	struct tape_entry **entries = replay->tape->entries.items;

	for (size_t i = process_of(replay, pid)->futures;
	     i && i < replay->next && entries[i] && entries[i]->kind == TAPE_FUTURE; i++)
		visit(ctx, (const void *)entries[i]->data);
}

static int read_target_cpu(struct capture *capture, uint64_t *cpu_ns)
{
	*cpu_ns = REPLAY_OF(capture, capture)->cpu_ns;
	return 0;
}

static int read_counters(const struct capture *capture, struct counters *counters)
{
	struct replay *replay = REPLAY_OF(capture, capture);

	pthread_mutex_lock(&replay->lock);
	*counters = replay->counters;
	counters->taken += replay->samples;
	pthread_mutex_unlock(&replay->lock);
	return 0;
}

/* NULL if the tape has none. This is where a held worker stops. */
static const struct tape_answer *ask(struct replay *replay, struct tape_question question)
{
	const struct tape_answer *answer = NULL;
	struct answers *answers;

	pthread_mutex_lock(&replay->lock);
	while (replay->is_held)
		pthread_cond_wait(&replay->let_go, &replay->lock);
	answers = hashmap_get(&replay->answers, &question);
	if (answers) {
		answer = answers->list.items[MIN(answers->next, answers->list.len - 1)];
		answers->next++;
	}
	pthread_mutex_unlock(&replay->lock);
	return answer;
}

static bool wait_lasts(const struct capture *capture, const struct sample_record *sample)
{
	const struct tape_answer *answer =
		ask(REPLAY_OF(capture, capture),
		    (struct tape_question){ sample->tid, 0, sample->header.time_ns });

	return !answer || answer->is_yes;
}

static void read_probing(const struct capture *capture UNUSED, struct probing_report *report UNUSED)
{
}

/* A block lives unless the tape answers no to its sample's time, asked as for a wait. */
static bool block_lives(const struct capture *capture, const struct heap_block *block,
			uint64_t time_ns)
{
	const struct tape_answer *answer = ask(
		REPLAY_OF(capture, capture), (struct tape_question){ block->key.pid, 0, time_ns });

	return !answer || answer->is_yes;
}

static void forget_block(const struct capture *capture UNUSED,
			 const struct heap_block *block UNUSED)
{
}

static int read_memory(void *ctx, const struct process *process, uint64_t runtime_addr, void *data,
		       size_t size)
{
	const struct tape_answer *answer =
		ask(ctx, (struct tape_question){ process->pid, (uint32_t)size, runtime_addr });

	if (!answer || !answer->is_yes)
		return -EFAULT;
	memcpy(data, answer->memory, size);
	return 0;
}

static const struct capture_ops ops = {
	.add_process = add_process,
	.watch = watch,
	.start = start,
	.use_sources = use_sources,
	.wait = wait_for_play,
	.read = read_batch,
	.flush = do_nothing,
	.stop = do_nothing,
	.close = do_nothing,
	.look_ahead = look_ahead,
	.wants = wants,
	.read_target_cpu = read_target_cpu,
	.read_counters = read_counters,
	.wait_lasts = wait_lasts,
	.read_probing = read_probing,
	.block_lives = block_lives,
	.forget_block = forget_block,
};

static int open_capture(const struct capture_method *method, const struct capture_request *request,
			struct capture **capture, struct error *err)
{
	struct replay *replay = REPLAY_OF(method, method);
	const uint32_t cpus = replay->tape->run.cpus;

	replay->handlers = request->handlers;
	vec_for_each(pid, &request->options->target.pids)
		add_process(&replay->capture, *pid);
	*capture = &replay->capture;
	return capture_plan_make(&replay->capture.plan, request->options, &request->setup, cpus,
				 cpus, err);
}

static uint64_t read_clock(const struct clock *clock, clockid_t id)
{
	const struct replay *replay = REPLAY_OF(clock, clock);

	return replay->now_ns + (id == CLOCK_REALTIME ? replay->realtime_offset_ns : 0);
}

static int watch_process(const struct system *system, uint32_t pid)
{
	const struct replay *replay = REPLAY_OF(system, system);

	return pid == replay->tape->run.pid ? dup(replay->ended_fd) : -ESRCH;
}

static void index_answers(struct replay *replay)
{
	pthread_mutex_lock(&replay->lock);
	for (; replay->indexed < replay->tape->entries.len; replay->indexed++) {
		const struct tape_entry *entry = replay->tape->entries.items[replay->indexed];
		const struct tape_answer *answer = (const void *)entry->data;
		struct answers *answers;

		if (entry->kind != TAPE_ANSWER)
			continue;
		answers = hashmap_put(&replay->answers, &answer->question, NULL);
		TAPE_MUST(answers && !vec_push(&answers->list, answer));
	}
	pthread_mutex_unlock(&replay->lock);
}

struct replay *replay_new(struct tape *tape)
{
	struct replay *replay = malloc(sizeof(*replay));

	TAPE_MUST(replay);
	*replay = (struct replay){
		.capture.ops = &ops,
		.method = { open_capture },
		.clock = { read_clock },
		.memory = { read_memory, replay },
		.tape = tape,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.play_fd = eventfd(0, EFD_CLOEXEC),
		.ended_fd = eventfd(0, EFD_CLOEXEC),
		.now_ns = tape->run.start_ns,
		.realtime_offset_ns = tape->run.start_realtime_ns - tape->run.start_ns,
		.processes = HASHMAP_INIT(uint32_t, struct played_process),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.let_go = PTHREAD_COND_INITIALIZER,
		.answers = HASHMAP_INIT(struct tape_question, struct answers),
	};
	sem_init(&replay->played, 0, 0);
	TAPE_MUST(!watch(&replay->capture, replay->play_fd) && replay->ended_fd >= 0);
	fake_proc_open(&replay->proc, tape->root);
	replay->system = (struct system){ .clock = &replay->clock,
					  .memory = &replay->memory,
					  .proc_fd = replay->proc.fd,
					  .root = tape->root ?: replay->proc.dir,
					  .watch_process = watch_process };
	index_answers(replay);
	/* What comes before the first record is how the recorder finds the machine. */
	while (replay->next < tape->entries.len &&
	       tape->entries.items[replay->next]->kind > TAPE_READ_END)
		play_next(replay);
	return replay;
}

void replay_free(struct replay *replay)
{
	hashmap_for_each(struct answers, answers, &replay->answers)
		vec_free(&answers->list);
	hashmap_free(&replay->answers);
	hashmap_free(&replay->processes);
	fake_proc_close(&replay->proc);
	close(replay->epoll_fd);
	close(replay->play_fd);
	close(replay->ended_fd);
	sem_destroy(&replay->played);
	free(replay);
}

struct recorder_options replay_options(struct replay *replay)
{
	struct tape_run *run = &replay->tape->run;

	return (struct recorder_options){
		.method = &replay->method,
		.system = &replay->system,
		.capture = { .target = { .pids = { &run->pid, run->pid != 0, 1 },
					 .all = !run->pid,
					 .from_exec = run->from_exec },
			     .mode = run->mode,
			     .frequency_hz = run->frequency_hz },
	};
}

void replay_play_until(struct replay *replay, uint64_t time_ns)
{
	const struct tape *tape = replay->tape;
	size_t goal = MAX(replay->goal, replay->dropped);

	index_answers(replay);
	while (goal < tape->entries.len && tape->entries.items[goal]->time_ns <= time_ns)
		goal++;
	replay->goal = goal;
	replay->is_awaited = true;
	eventfd_write(replay->play_fd, 1);
	while (sem_wait(&replay->played))
		;
}

void replay_play(struct replay *replay)
{
	replay_play_until(replay, UINT64_MAX);
}

void replay_drop_played(struct replay *replay)
{
	for (; replay->dropped < replay->next; replay->dropped++) {
		struct tape_entry **entry = &replay->tape->entries.items[replay->dropped];

		if ((*entry)->kind != TAPE_ANSWER)
			free(take_ptr(*entry));
	}
}

uint64_t replay_proc_cpu_ns(const struct replay *replay)
{
	return replay->proc.cpu_ns;
}

void replay_hold_worker(struct replay *replay, bool is_held)
{
	pthread_mutex_lock(&replay->lock);
	replay->is_held = is_held;
	pthread_cond_broadcast(&replay->let_go);
	pthread_mutex_unlock(&replay->lock);
}

void replay_shift_realtime(struct replay *replay, int64_t by_ns)
{
	replay->realtime_offset_ns += (uint64_t)by_ns;
}

const char *replay_dir(const struct replay *replay)
{
	return replay->proc.dir;
}

struct profile *replay_run(struct replay *replay, const struct recorder_options *options)
{
	struct recorder *recorder with_cleanup(recorder_freep) = NULL;
	struct subscription *subscription;
	struct error err = { 0 };
	struct profile *profile;
	int ret = recorder_start(options, &recorder, &subscription, &err);

	if (!ret) {
		replay_play(replay);
		recorder_stop(recorder);
		ret = recorder_take(recorder, subscription, &profile, &err);
	}
	if (ret)
		tape_fail(__FILE__, __LINE__, error_text(&err, ret));
	return profile;
}
