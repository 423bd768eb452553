#include "recorder/worker.h"

#include <semaphore.h>

#include "base/thread.h"
#include "proc/procfs.h"
#include "recorder/count/gaps.h"
#include "recorder/count/waits.h"
#include "recorder/user_stacks.h"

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
	atomic_size_t held_files; /* no fewer than a survey would count as orphans */
	atomic_bool has_jit;	  /* some process may have a JIT source */

	pthread_mutex_t send_lock; /* held from a message until its answer */
	_Atomic(const struct message *) message;
	sem_t answered;

	/* The rest is the thread's own. */
	struct user_stacks *stacks;
	struct waits waits;
	struct gaps gaps;
	struct leaks leaks;
	struct tally *ledger; /* NULL without --leaks */
	uint32_t ledger_cuts;
	struct worker_output *outputs; /* a list */
};

static void count_kept(struct health *health, const struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	const uint64_t count = sample_count(sample);

	health->samples += count;
	health->thinned += count - 1;
	if (walk->user.cause)
		health->causes[walk->user.cause] += count;
	else
		health->complete_stacks += count;
	if (walk->named.note)
		health->causes[walk->named.note] += count;
	health_add_subject(health, walk->named.note, walk->named.note_subject);
	if (sample->flags & SAMPLE_KERNEL_STACK_CUT)
		health->causes[CAUSE_KERNEL_STACK_CUT] += count;
	if (sample->flags & SAMPLE_NO_USER_STACK)
		health->kernel_only_stacks += count;
	else if (sample_part(sample, PART_WALKED_FRAMES).bytes &&
		 !(sample->flags & SAMPLE_KERNEL_WALKED))
		health->walked_samples += count;
	else if (sample_part(sample, PART_STACK).bytes)
		health->copied_samples += count;
}

static bool has_room(const struct worker_output *output)
{
	return profile_size_bytes(output->tally->profile) < output->room_bytes;
}

static int add_block(struct worker *worker, const struct walk *walk, struct sample_part block)
{
	const struct sample_record *sample = walk->sample;
	struct leak leak = { .time_ns = sample->header.time_ns,
			     .cpu = sample->header.cpu,
			     .weight = (double)sample->weight };
	const int ret = tally_add(worker->ledger, walk, THREAD_RUNNING, 1, 0);

	memcpy(&leak.block, block.data, sizeof(leak.block));
	leak.site =
		(struct leak_site){ worker->ledger_cuts, worker->ledger->profile->latest_sample };
	return ret ?: leaks_add(&worker->leaks, &leak);
}

/* The part of a sample's work that all outputs share. A wait is added when its time arrives. */
static int prepare_sample(struct worker *worker, struct walk *walk)
{
	const struct sample_record *sample = walk->sample;
	const struct source_plan *source =
		&capture_get_plan(worker->setup.capture)->sources[sample->header.source];
	const struct sample_part block = sample_part(sample, PART_BLOCK);
	const int ret = user_stacks_walk(worker->stacks, walk);

	if (walk->jit && !worker->has_jit)
		worker->has_jit = true;
	if (!ret && sample_is_waker(sample))
		return waits_add_waker(&worker->waits, walk);
	if (ret || sample_is_wait(sample))
		return ret ?: waits_add_stack(&worker->waits, walk);
	if (block.bytes && worker->ledger)
		return add_block(worker, walk, block);
	return source->is_probed && !worker->ledger ? gaps_add_walk(&worker->gaps, walk) : 0;
}

/* A timeline that there is no memory for is given up, and the samples stay. */
static int add_to_tally(struct tally *tally, const struct walk *walk, struct walk_share share)
{
	const struct record_header *header = &walk->sample->header;
	const int ret = tally_add(tally, walk, share.state, share.count, share.weight);

	if (!ret)
		timeline_add(tally->profile,
			     (struct timeline_event){
				     .time_ns = share.start_ns ?: header->time_ns,
				     .weight = share.weight,
				     .duration_ns = share.start_ns ? (uint64_t)share.weight : 0,
				     .cpu = header->cpu,
				     .sample = tally->profile->latest_sample,
				     .count = (uint32_t)share.count,
				     .waker_tid = share.start_ns && walk->wake.waker &&
								  !walk->wake.is_later
							  ? walk->wake.waker->sample->tid
							  : 0 });
	return ret;
}

/* Why an output cannot take a sample, if that is known before its walk. */
static enum cause refusal_of(const struct worker *worker, const struct worker_output *output,
			     const struct sample_record *sample)
{
	const enum source_id source = sample->header.source;

	if (!has_room(output))
		return output->full_cause;
	if (!worker->ledger || (source != SOURCE_ALLOC && source != SOURCE_LEAKS))
		return CAUSE_NONE;
	if (profile_size_bytes(worker->ledger->profile) >= output->room_bytes)
		return output->full_cause;
	return sample_part(sample, PART_BLOCK).bytes ? CAUSE_NONE : CAUSE_BLOCKS_FULL;
}

static void handle_sample(struct worker *worker, const struct sample_record *sample,
			  struct process *process)
{
	struct walk walk = { .sample = sample, .process = process };
	const uint64_t count = sample_count(sample);
	bool is_prepared = false, is_kept = false;
	int ret = 0;

	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		struct health *health = &output->tally->profile->health;
		enum cause loss = refusal_of(worker, output, sample);

		if (!loss && !is_prepared) {
			ret = prepare_sample(worker, &walk);
			is_prepared = true;
		}
		if (!loss &&
		    (ret ||
		     (!sample_is_wait(sample) && sample->header.source != SOURCE_LEAKS &&
		      !sample_is_waker(sample) &&
		      add_to_tally(output->tally, &walk,
				   (struct walk_share){ THREAD_RUNNING, (int64_t)count,
							(int64_t)(count * sample->weight), 0 }))))
			loss = CAUSE_OUT_OF_MEMORY;
		if (loss) {
			health->lost += count;
			health->causes[loss] += count;
		} else {
			count_kept(health, &walk);
			is_kept = true;
		}
	}
	if (!is_kept)
		worker->dropped += count;
}

static void add_wait_time(void *ctx, const struct walk *walk, struct walk_share share)
{
	const struct worker *worker = ctx;

	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		uint64_t *causes = output->tally->profile->health.causes;

		if (add_to_tally(output->tally, walk, share))
			causes[CAUSE_WAIT_WITHOUT_STACK]++;
		else if (walk->wake.kind == WAKE_UNKNOWN)
			causes[CAUSE_WAKER_UNKNOWN]++;
	}
}

static void add_gap_weight(void *ctx, const struct walk *walk, uint64_t time_ns, int64_t weight)
{
	const struct worker *worker = ctx;

	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		struct profile *profile = output->tally->profile;

		if (tally_add(output->tally, walk, THREAD_RUNNING, 0, weight))
			profile->health.causes[CAUSE_PROBE_SCALE_ROUGH]++;
		else
			timeline_add(profile,
				     (struct timeline_event){ .time_ns = time_ns,
							      .weight = weight,
							      .cpu = walk->sample->header.cpu,
							      .sample = profile->latest_sample });
	}
}

static bool block_lives(void *ctx, const struct heap_block *block, uint64_t time_ns)
{
	return capture_block_lives(((struct worker *)ctx)->setup.capture, block, time_ns);
}

static void forget_block(void *ctx, const struct heap_block *block)
{
	capture_forget_block(((struct worker *)ctx)->setup.capture, block);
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
	case RECORD_UNMAP:
		leaks_unmap(&worker->leaks, &((const struct unmap_record *)record)->range);
		break;
	case RECORD_PROBE_GAP:
		gaps_fill(&worker->gaps, (const void *)record);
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

static void count_held_files(struct worker *worker)
{
	size_t count = 0;

	for (struct worker_output *output = worker->outputs; output; output = output->next)
		count = MAX(count, output->tally->locator.objects.len);
	count += worker->ledger ? worker->ledger->locator.objects.len : 0;
	atomic_store_explicit(&worker->held_files, count, memory_order_relaxed);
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
		user_stacks_prepare(((struct worker *)ctx)->stacks, item->process);
		break;
	case ITEM_PROCESS_ENDED:
		user_stacks_forget(((struct worker *)ctx)->stacks, item->process);
		break;
	}
	count_held_files(ctx);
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
	const struct capture_plan *plan = capture_get_plan(worker->setup.capture);
	const u32_vec *pids = &options->capture.target.pids;

	worker->context =
		(struct tally_context){ .kernel = worker->setup.kernel,
					.task_labels = !options->no_task_labels,
					.state_label = plan->source_mask & SOURCE_BIT(SOURCE_WAITS),
					.main_pid = pids->len ? pids->items[0] : 0 };
	for (enum source_id id = 0; id < SOURCE_COUNT; id++)
		worker->context.profile_sources[id] = plan->sources[id].tally;
	if (options->label_cgroup) {
		worker->context.cgroups = cgroup_names_new(worker->setup.system->proc_fd,
							   plan->settings.cgroup_hierarchy);
		if (!worker->context.cgroups)
			return -ENOMEM;
	}
	worker->waits.has_wakers = plan->source_mask & SOURCE_BIT(SOURCE_WAKERS);
	worker->stacks = user_stacks_new(options, worker->setup.capture, worker->setup.system);
	return worker->stacks ? 0 : -ENOMEM;
}

int worker_new(const struct worker_setup *setup, struct worker **worker)
{
	struct worker *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct worker){ .setup = *setup, .send_lock = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&made->answered, 0, 0);
	waits_init(&made->waits, add_wait_time, made);
	made->gaps = (struct gaps){ .sink = add_gap_weight, .ctx = made };
	made->leaks = (struct leaks){ .lives = block_lives, .forget = forget_block, .ctx = made };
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
	waits_free(&worker->waits);
	gaps_free(&worker->gaps);
	leaks_free(&worker->leaks);
	tally_free(worker->ledger);
	for (struct worker_output *output = worker->outputs; output; output = output->next)
		tally_free(take_ptr(output->tally));
	user_stacks_free(worker->stacks);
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

static void run_ledger_cut(struct worker *worker, void *arg)
{
	struct cut *cut = arg;

	cut->previous = worker->ledger;
	worker->ledger = cut->next;
	worker->ledger_cuts += cut->previous != NULL;
}

struct tally *worker_cut_ledger(struct worker *worker, struct tally *next)
{
	struct cut cut = { .next = next };

	if (worker->has_thread)
		send_message(worker, &(struct message){ run_ledger_cut, &cut });
	else
		run_ledger_cut(worker, &cut);
	return cut.previous;
}

struct leak_visit {
	void (*visit)(void *ctx, const struct leak *leak);
	void *ctx;
};

static void run_leak_visit(struct worker *worker, void *arg)
{
	const struct leak_visit *visit = arg;

	leaks_visit(&worker->leaks, visit->visit, visit->ctx);
}

void worker_visit_leaks(struct worker *worker, void (*visit)(void *ctx, const struct leak *leak),
			void *ctx)
{
	send_message(worker,
		     &(struct message){ run_leak_visit, &(struct leak_visit){ visit, ctx } });
}

/* What worker_tend() needs of the worker's state. */
struct survey {
	VEC(struct jit_source *) sources; /* references */
	size_t orphans;
	bool has_jit;
};

static void survey_source(void *arg, struct jit_source *source)
{
	struct survey *survey = arg;

	survey->has_jit = true;
	if (!vec_push(&survey->sources, source))
		jit_source_ref(source);
}

static void run_survey(struct worker *worker, void *arg)
{
	struct survey *survey = arg;
	unsigned int tallies = worker->ledger != NULL;

	for (struct worker_output *output = worker->outputs; output; output = output->next)
		tallies++;
	for (struct worker_output *output = worker->outputs; output; output = output->next) {
		const size_t orphans = tally_count_orphans(output->tally, tallies);

		survey->orphans = MAX(survey->orphans, orphans);
	}
	if (worker->ledger)
		survey->orphans += tally_count_orphans(worker->ledger, tallies);
	user_stacks_visit_jit(worker->stacks, survey_source, survey);
	count_held_files(worker);
	worker->has_jit = survey->has_jit;
}

size_t worker_tend(struct worker *worker, size_t files_max)
{
	struct survey survey = { 0 };

	if (!worker->has_jit && worker->held_files <= files_max)
		return 0;
	send_message(worker, &(struct message){ run_survey, &survey });
	vec_for_each(source, &survey.sources) {
		namer_tend(jit_source_namer(*source), false);
		jit_source_unref(*source);
	}
	vec_free(&survey.sources);
	return survey.orphans;
}
