#include "recorder/worker.h"

#include "recorder/thread.h"
#include "recorder/waits.h"

struct jit_user {
	struct jit_source *source;
	uint64_t generation; /* of the mappings that it has seen */
};

struct worker {
	struct worker_setup setup;
	struct tally_context context;
	pthread_t thread;
	bool has_thread;
	_Atomic(uint64_t) room_bytes, dropped;

	/* Whoever holds `lock` is the worker. `gate` keeps a busy thread from taking it forever. */
	pthread_mutex_t lock, gate;
	struct unwinder *unwinder;
	struct interps *interps;  /* NULL if their frames are not read */
	struct hashmap jit_users; /* by the process's serial */
	struct waits waits;
	struct tally *tally;
};

static void lock(struct worker *worker)
{
	pthread_mutex_lock(&worker->gate);
	pthread_mutex_lock(&worker->lock);
	pthread_mutex_unlock(&worker->gate);
}

static void unlock(struct worker *worker)
{
	pthread_mutex_unlock(&worker->lock);
}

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
	const struct jit_options options = { .proc_fd = worker->setup.proc_fd,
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

static int add_sample(struct worker *worker, struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	int ret;

	if (profile_size_bytes(worker->tally->profile) >= worker->room_bytes)
		return -ENOSPC;
	ret = walk_user_stack(worker, walk);
	if (ret)
		return ret;
	if (sample_is_wait(sample))
		return waits_add_stack(&worker->waits, walk);
	return tally_add(worker->tally, walk, THREAD_RUNNING, 1, (int64_t)sample->weight);
}

static void handle_sample(struct worker *worker, const struct sample_record *sample,
			  struct process *process)
{
	struct health *health = &worker->tally->profile->health;
	struct walk walk = { .sample = sample, .process = process };
	const int ret = add_sample(worker, &walk);

	if (!ret) {
		count_kept(health, &walk);
		return;
	}
	worker->dropped++;
	health->lost++;
	health->causes[ret == -ENOSPC ? CAUSE_PROFILE_FULL : CAUSE_OUT_OF_MEMORY]++;
}

static void add_wait_time(void *ctx, const struct walk *walk, enum thread_state state,
			  int64_t count, int64_t time_ns)
{
	struct worker *worker = ctx;

	if (tally_add(worker->tally, walk, state, count, time_ns))
		worker->waits.stackless++;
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
		lock(worker);
		queue_consume(worker->setup.queue, handle, worker);
		unlock(worker);
	}
	return NULL;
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
			.proc_fd = worker->setup.proc_fd,
			.max_depth = settings->max_depth });
		if (!worker->interps)
			return -ENOMEM;
	}
	worker->context = (struct tally_context){ .kernel = worker->setup.kernel,
						  .task_labels = !options->no_task_labels,
						  .state_label = settings->waits,
						  .main_pid = pids->len ? pids->items[0] : 0 };
	if (options->label_cgroup) {
		worker->context.cgroups = cgroup_names_new(worker->setup.proc_fd);
		if (!worker->context.cgroups)
			return -ENOMEM;
	}
	worker->tally = tally_new(&worker->context);
	return worker->tally ? unwinder_new(&unwind, &worker->unwinder) : -ENOMEM;
}

int worker_start(const struct worker_setup *setup, struct worker **worker, struct error *err)
{
	struct worker *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct worker){ .setup = *setup,
				 .room_bytes = setup->options->profile_bytes_max,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .gate = PTHREAD_MUTEX_INITIALIZER,
				 .jit_users = HASHMAP_INIT(uint64_t, struct jit_user) };
	waits_init(&made->waits, add_wait_time, made);
	ret = set_up(made) ?: thread_start(&made->thread, "kprof-worker", run, made, err);
	if (ret) {
		worker_free(made);
		return ret;
	}
	made->has_thread = true;
	*worker = made;
	return 0;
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
	tally_free(worker->tally);
	if (worker->unwinder)
		unwinder_free(worker->unwinder);
	interps_free(worker->interps);
	cgroup_names_free(worker->context.cgroups);
	free(worker);
}

void worker_set_room(struct worker *worker, uint64_t size_bytes)
{
	worker->room_bytes = size_bytes;
}

uint64_t worker_count_dropped(const struct worker *worker)
{
	return worker->dropped;
}

int worker_cut(struct worker *worker, struct tally **tally)
{
	struct tally *next = tally_new(&worker->context);

	if (!next)
		return -ENOMEM;
	lock(worker);
	queue_consume(worker->setup.queue, handle, worker);
	waits_settle(&worker->waits);
	worker->tally->profile->health.causes[CAUSE_WAIT_WITHOUT_STACK] += worker->waits.stackless;
	worker->waits.stackless = 0;
	*tally = worker->tally;
	worker->tally = next;
	unlock(worker);
	return 0;
}

size_t worker_tend(struct worker *worker)
{
	VEC(struct jit_source *) sources auto_vec = { 0 };
	size_t orphans;

	lock(worker);
	orphans = tally_count_orphans(worker->tally);
	hashmap_for_each(struct jit_user, user, &worker->jit_users) {
		if (!vec_push(&sources, user->source))
			jit_source_ref(user->source);
	}
	unlock(worker);
	vec_for_each(source, &sources) {
		jit_source_tend(*source, false);
		jit_source_unref(*source);
	}
	return orphans;
}
