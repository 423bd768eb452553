#include "recorder/worker.h"

#include <semaphore.h>

#include "proc/procfs.h"
#include "recorder/thread.h"
#include "recorder/waits.h"

struct jit_user {
	struct jit_source *source;
	uint64_t generation; /* of the mappings that it has seen */
};

/* A function that another thread has the worker run. */
struct message {
	void (*run)(struct worker *worker, void *arg);
	void *arg;
};

struct worker {
	struct worker_setup setup;
	struct tally_context context;
	pthread_t thread;
	bool has_thread;
	_Atomic(uint64_t) dropped;

	pthread_mutex_t send_lock; /* held from a message until its answer */
	_Atomic(const struct message *) message;
	sem_t answered;

	/* The rest is the thread's own. */
	struct unwinder *unwinder;
	struct interps *interps;  /* NULL if their frames are not read */
	struct hashmap jit_users; /* by the process's serial */
	struct waits waits;
	struct worker_output *outputs; /* a list */
};

static bool has_jit_frame(const struct unwind_result *user)
{
	const struct mapping *last = NULL;

	for (size_t i = 0; i < user->count; i++) {
		const struct mapping *mapping = user->frames[i].mapping;

		if (mapping && mapping != last && mapping_is_jit(mapping))
			return true;
		last = mapping;
	}
	return false;
}

static int find_jit_source(struct worker *worker, struct walk *walk)
{
	const struct jit_options options = { .proc_fd = worker->setup.system->proc_fd,
					     .jvm_attach = worker->setup.options->jvm_attach };
	const struct process *process = walk->process;
	struct jit_user *user = hashmap_put(&worker->jit_users, &process->serial, NULL);

	if (!user)
		return -ENOMEM;
	if (!user->source && jit_source_new(&options, process, &user->source)) {
		hashmap_remove(&worker->jit_users, &process->serial);
		return -ENOMEM;
	}
	if (user->generation != process->mappings.generation)
		jit_source_update(user->source, process, user->generation);
	user->generation = process->mappings.generation;
	walk->jit = user->source;
	return 0;
}

static bool lacked_memory(enum cause cause)
{
	return cause == CAUSE_STACK_TOO_LARGE || cause == CAUSE_STACK_ELSEWHERE ||
	       cause == CAUSE_STACK_UNREADABLE;
}

/* A wait has only one sample, however long it is. While it lasts, all of its stack can be read. */
static void walk_again_in_place(struct worker *worker, struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	const size_t bytes = sample_frames_bytes(sample);
	auto_free struct sample_record *in_place =
		capture_wait_lasts(worker->setup.capture, sample) ? malloc(bytes) : NULL;

	if (!in_place)
		return;
	sample_copy_frames(in_place, sample);
	in_place->flags = (sample->flags & ~SAMPLE_COPY_CUT) | SAMPLE_STILL_BLOCKED;
	unwinder_walk(worker->unwinder, walk->process, in_place, &walk->user);
	if (!capture_wait_lasts(worker->setup.capture, sample))
		unwinder_walk(worker->unwinder, walk->process, sample, &walk->user);
}

static int walk_user_stack(struct worker *worker, struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	struct unwind_result native;

	if (!walk->process) {
		if (!(sample->flags & SAMPLE_NO_USER_STACK))
			walk->user.cause = CAUSE_OTHER_NAMESPACE;
		return 0;
	}
	unwinder_walk(worker->unwinder, walk->process, sample, &walk->user);
	if (sample_is_wait(sample) && sample_part(sample, PART_STACK).bytes &&
	    lacked_memory(walk->user.cause))
		walk_again_in_place(worker, walk);
	native = walk->user;
	if (worker->interps)
		interps_read(worker->interps, walk->process, sample, &walk->user, &walk->interp);
	/* Its registers were read in BPF, but its stack or its interpreter's only just now. */
	if (sample->flags & SAMPLE_STILL_BLOCKED &&
	    !capture_wait_lasts(worker->setup.capture, sample)) {
		walk->user.count = MIN(walk->user.count, 1);
		walk->user.cause = CAUSE_WOKE_EARLY;
		walk->interp = (struct interp_stack){ 0 };
	} else if (walk->interp.is_in_place && walk->interp.count &&
		   !(sample->flags & SAMPLE_STILL_BLOCKED) &&
		   !capture_wait_lasts(worker->setup.capture, sample)) {
		walk->user = native;
		walk->interp = (struct interp_stack){ .note = CAUSE_INTERP_NOT_READY };
	}
	return has_jit_frame(&walk->user) ? find_jit_source(worker, walk) : 0;
}

static void count_kept(struct health *health, const struct walk *walk)
{
	const struct sample_record *sample = walk->sample;

	health->samples++;
	if (walk->user.cause)
		health->causes[walk->user.cause]++;
	else
		health->complete_stacks++;
	if (walk->interp.note)
		health->causes[walk->interp.note]++;
	if (sample->flags & SAMPLE_KERNEL_STACK_CUT)
		health->causes[CAUSE_KERNEL_STACK_CUT]++;
	if (sample->flags & SAMPLE_NO_USER_STACK)
		health->kernel_only_stacks++;
	else if (sample_part(sample, PART_WALKED_FRAMES).bytes &&
		 !(sample->flags & SAMPLE_KERNEL_WALKED))
		health->walked_samples++;
	else if (sample_part(sample, PART_STACK).bytes)
		health->copied_samples++;
}

static bool has_room(const struct worker_output *output)
{
	return profile_size_bytes(output->tally->profile) < output->room_bytes;
}

/* The part of a sample's work that all outputs share. A wait is added when its time arrives. */
static int prepare_sample(struct worker *worker, struct walk *walk)
{
	const int ret = walk_user_stack(worker, walk);

	return !ret && sample_is_wait(walk->sample) ? waits_add_stack(&worker->waits, walk) : ret;
}

static void handle_sample(struct worker *worker, const struct sample_record *sample,
			  struct process *process)
{
	struct walk walk = { .sample = sample, .process = process };
	bool is_prepared = false, is_kept = false;
	int ret = 0;

	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		struct health *health = &output->tally->profile->health;
		enum cause loss = has_room(output) ? CAUSE_NONE : output->full_cause;

		if (!loss && !is_prepared) {
			ret = prepare_sample(worker, &walk);
			is_prepared = true;
		}
		if (!loss && (ret || (!sample_is_wait(sample) &&
				      tally_add(output->tally, &walk, THREAD_RUNNING, 1,
						(int64_t)sample->weight))))
			loss = CAUSE_OUT_OF_MEMORY;
		if (loss) {
			health->lost++;
			health->causes[loss]++;
		} else {
			count_kept(health, &walk);
			is_kept = true;
		}
	}
	if (!is_kept)
		worker->dropped++;
}

static void add_wait_time(void *ctx, const struct walk *walk, enum thread_state state,
			  int64_t count, int64_t time_ns)
{
	const struct worker *worker = ctx;

	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		if (tally_add(output->tally, walk, state, count, time_ns))
			output->tally->profile->health.causes[CAUSE_WAIT_WITHOUT_STACK]++;
	}
}

static void handle_record(struct worker *worker, const struct record_header *record)
{
	const struct module_record *module = (const void *)record;

	switch (record->kind) {
	case RECORD_WAIT_TIME:
		waits_add_time(&worker->waits, (const void *)record);
		break;
	case RECORD_THREAD_END:
		waits_end_thread(&worker->waits, (const void *)record);
		break;
	case RECORD_MODULE:
		kernel_symbols_note_module(worker->setup.kernel, module->name, module->is_freed);
		break;
	}
}

static void handle_side_event(struct worker *worker, const struct side_event *event)
{
	if (event->kind == SIDE_KSYMBOL)
		kernel_symbols_note(worker->setup.kernel, event->addr, (uint32_t)event->size,
				    event->name, event->removed);
	else
		kernel_symbols_recheck(worker->setup.kernel);
}

static void handle_end(struct worker *worker, const struct process *process)
{
	struct jit_user *user = hashmap_get(&worker->jit_users, &process->serial);

	unwinder_forget(worker->unwinder, process);
	if (worker->interps)
		interps_forget(worker->interps, process);
	if (!user)
		return;
	jit_source_update(user->source, process, user->generation);
	jit_source_unref(user->source);
	hashmap_remove(&worker->jit_users, &process->serial);
}

static void handle(void *ctx, const struct queue_item *item)
{
	switch (item->kind) {
	case ITEM_SAMPLE:
		handle_sample(ctx, (const void *)item->data, item->process);
		break;
	case ITEM_RECORD:
		handle_record(ctx, (const void *)item->data);
		break;
	case ITEM_SIDE_EVENT:
		handle_side_event(ctx, (const void *)item->data);
		break;
	case ITEM_INTERP_LIKELY:
		interps_prepare(((struct worker *)ctx)->interps, item->process);
		break;
	case ITEM_PROCESS_ENDED:
		handle_end(ctx, item->process);
		break;
	}
}

static void *run(void *ctx)
{
	struct worker *worker = ctx;

	while (queue_wait(worker->setup.queue)) {
		/* Read first, so that all that was published before it was sent is consumed. */
		const struct message *message = atomic_exchange(&worker->message, NULL);

		queue_consume(worker->setup.queue, handle, worker);
		if (message) {
			message->run(worker, message->arg);
			sem_post(&worker->answered);
		}
	}
	return NULL;
}

static void send_message(struct worker *worker, const struct message *message)
{
	pthread_mutex_lock(&worker->send_lock);
	worker->message = message;
	queue_wake(worker->setup.queue);
	while (sem_wait(&worker->answered))
		;
	pthread_mutex_unlock(&worker->send_lock);
}

static int set_up(struct worker *worker)
{
	const struct recorder_options *options = worker->setup.options;
	const struct settings *settings = &capture_get_plan(worker->setup.capture)->settings;
	const u32_vec *pids = &options->capture.target.pids;
	struct unwinder_options unwind = { .mode = options->unwind,
					   .max_depth = settings->max_depth };

	if (settings->walk) {
		unwind.walk_rules_fd = capture_map_fd(worker->setup.capture, "walk_rules");
		unwind.walk_blocks_fd = capture_map_fd(worker->setup.capture, "walk_blocks");
		unwind.walk_processes_fd = capture_map_fd(worker->setup.capture, "walk_processes");
		unwind.walk_slots_fd = capture_map_fd(worker->setup.capture, "walk_slots");
	}
	if (settings->read_interpreters) {
		worker->interps = interps_new(&(struct interps_options){
			.layouts_fd = capture_map_fd(worker->setup.capture, "interp_layouts"),
			.proc_fd = worker->setup.system->proc_fd,
			.max_depth = settings->max_depth });
		if (!worker->interps)
			return -ENOMEM;
	}
	worker->context = (struct tally_context){ .kernel = worker->setup.kernel,
						  .task_labels = !options->no_task_labels,
						  .state_label = settings->waits,
						  .main_pid = pids->len ? pids->items[0] : 0 };
	if (options->label_cgroup) {
		worker->context.cgroups = cgroup_names_new(worker->setup.system->proc_fd);
		if (!worker->context.cgroups)
			return -ENOMEM;
	}
	return unwinder_new(&unwind, &worker->unwinder);
}

int worker_new(const struct worker_setup *setup, struct worker **worker)
{
	struct worker *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct worker){ .setup = *setup,
				 .send_lock = PTHREAD_MUTEX_INITIALIZER,
				 .jit_users = HASHMAP_INIT(uint64_t, struct jit_user) };
	sem_init(&made->answered, 0, 0);
	waits_init(&made->waits, add_wait_time, made);
	ret = set_up(made);
	if (ret)
		worker_free(made);
	else
		*worker = made;
	return ret;
}

int worker_start(struct worker *worker, struct worker_output *output, struct tally *tally,
		 struct error *err)
{
	int ret;

	output->tally = tally;
	worker->outputs = output;
	ret = thread_start(&worker->thread, "kprof-worker", run, worker, err);
	worker->has_thread = !ret;
	return ret;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	if (worker->has_thread) {
		queue_close(worker->setup.queue);
		pthread_join(worker->thread, NULL);
	}
	hashmap_for_each(struct jit_user, user, &worker->jit_users)
		jit_source_unref(user->source);
	hashmap_free(&worker->jit_users);
	waits_free(&worker->waits);
	for (struct worker_output *output = worker->outputs; output; output = output->next)
		tally_free(take_ptr(output->tally));
	if (worker->unwinder)
		unwinder_free(worker->unwinder);
	interps_free(worker->interps);
	cgroup_names_free(worker->context.cgroups);
	sem_destroy(&worker->answered);
	free(worker);
}

struct tally *worker_new_tally(const struct worker *worker)
{
	return tally_new(&worker->context);
}

uint64_t worker_count_dropped(const struct worker *worker)
{
	return worker->dropped;
}

static bool thread_exists(void *ctx, uint32_t pid, uint32_t tid)
{
	return procfs_has_thread(((struct worker *)ctx)->setup.system->proc_fd, pid, tid);
}

/* Gives the outputs all the time of waits so far, before one of them changes. */
static void settle_waits(struct worker *worker)
{
	waits_settle(&worker->waits);
	waits_drop_ended(&worker->waits, thread_exists, worker);
	for (struct worker_output *output = worker->outputs; output; output = output->next)
		output->tally->profile->health.causes[CAUSE_WAIT_WITHOUT_STACK] +=
			worker->waits.stackless;
	worker->waits.stackless = 0;
}

struct cut {
	struct worker_output *output;
	struct tally *next, *previous;
};

static void run_cut(struct worker *worker, void *arg)
{
	struct worker_output **link = &worker->outputs;
	struct cut *cut = arg;

	settle_waits(worker);
	while (*link && *link != cut->output)
		link = &(*link)->next;
	cut->previous = cut->output->tally;
	cut->output->tally = cut->next;
	*link = cut->next ? cut->output : take_ptr(cut->output->next);
}

struct tally *worker_cut(struct worker *worker, struct worker_output *output, struct tally *next)
{
	struct cut cut = { .output = output, .next = next };

	send_message(worker, &(struct message){ run_cut, &cut });
	return cut.previous;
}

/* What worker_tend() needs of the worker's state. */
struct survey {
	VEC(struct jit_source *) sources; /* references */
	size_t orphans;
};

static void run_survey(struct worker *worker, void *arg)
{
	struct survey *survey = arg;
	unsigned int tallies = 0;

	for (struct worker_output *output = worker->outputs; output; output = output->next)
		tallies++;
	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		const size_t orphans = tally_count_orphans(output->tally, tallies);

		survey->orphans = MAX(survey->orphans, orphans);
	}
	hashmap_for_each(struct jit_user, user, &worker->jit_users) {
		if (!vec_push(&survey->sources, user->source))
			jit_source_ref(user->source);
	}
}

size_t worker_tend(struct worker *worker)
{
	struct survey survey = { 0 };

	send_message(worker, &(struct message){ run_survey, &survey });
	vec_for_each(source, &survey.sources) {
		jit_source_tend(*source, false);
		jit_source_unref(*source);
	}
	vec_free(&survey.sources);
	return survey.orphans;
}
