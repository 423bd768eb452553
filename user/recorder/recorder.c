#include "recorder/recorder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/io/file.h"
#include "base/log.h"
#include "base/memory_limit.h"
#include "proc/procfs.h"
#include "profile/merge.h"
#include "profile/view/unnamed.h"
#include "recorder/describe.h"
#include "recorder/drain.h"
#include "recorder/ledger.h"
#include "recorder/worker.h"
#include "runtime/forecast.h"
#include "steering/layouts.h"

/* With the idle files of the object store, this keeps under 512 files of ended processes open. */
#define ORPHANS_MAX 128

/* Of the memory that a cgroup allows. Further subscribers are brief, and there may be several. */
#define FIRST_PROFILE_PARTS 8
#define FURTHER_PROFILE_PARTS 32
#define TIMELINE_PARTS 32 /* a writer needs a few copies of it */

struct subscription {
	struct worker_output output;
	uint64_t bytes_max; /* of `named` and the output's tally together */

	/* Under the recorder's lock. */
	struct health drained; /* what the drain has counted since the last cut */
	uint64_t anchor_ns;    /* the recorder's, at the last cut */
	uint64_t cut_at_ns;    /* since 1970 */
	bool is_due;	       /* recorder_tend() is yet to name its samples */
	bool is_claimed;       /* a thread is naming its samples, and owns the rest */
	bool is_cancelled;     /* meanwhile, so that thread frees it */

	struct profile *named; /* samples that are named but not yet taken, or NULL */
	uint64_t own_cpu_ns;   /* kprof's CPU time when it last took a profile */
};

struct recorder {
	struct recorder_options options;
	struct system live; /* used unless the options bring a system; its descriptor is owned */
	struct target target;
	struct kernel_symbols *kernel;
	struct drain *drain;
	struct worker *worker;
	size_t orphans_max;  /* files that may stay open only until their frames are named */
	uint32_t events_max; /* in a timeline */
	uint64_t start_ns;
	_Atomic(uint64_t) stop_ns;

	/* It keeps symbols from one profile to the next. A thread that finds it busy makes its own.
	 */
	struct resolver *resolver;
	atomic_flag resolver_is_busy;

	pthread_mutex_t ledger_lock; /* held while the ledger is named */
	struct ledger ledger;
	bool has_ledger; /* until its leaks are taken */

	pthread_mutex_t lock; /* for all below; never held while a profile is named */
	pthread_cond_t released;
	VEC(struct subscription *) subscriptions;
	uint64_t flushed_at_ns; /* since 1970 */
	uint64_t anchor_ns;	/* added to a monotonic time, it gives the time since 1970 */
};

/* Returns how many. */
static uint64_t allow_many_files(void)
{
	struct rlimit limit = { 0 };

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	return limit.rlim_cur;
}

/*
 * Samples hold copies of the targets' stacks, so a crash must leave no core dump. A change of user,
 * as for attaching to a JVM, can allow dumps again; the filter then keeps all memory out of them.
 */
static void forbid_core_dumps(void)
{
	auto_close int filter_fd = open("/proc/self/coredump_filter", O_WRONLY | O_CLOEXEC);

	file_write_all(filter_fd, "0", 1);
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

static const struct clock *clock_of(const struct recorder *recorder)
{
	return recorder->options.system->clock;
}

/* It is described while still empty, so that no failure after a cut can cost the samples. */
static struct tally *new_tally(const struct recorder *recorder)
{
	struct tally *tally with_cleanup(tally_freep) = worker_new_tally(recorder->worker);

	if (!tally ||
	    describe_recording(tally->profile, &recorder->options,
			       capture_get_plan(drain_capture(recorder->drain)), &recorder->target))
		return NULL;
	tally->profile->timeline.is_kept = recorder->options.timeline;
	tally->profile->timeline.limit = recorder->events_max;
	return take_ptr(tally);
}

/* Adds one that starts at the last flush, and is yet to be given to the worker. */
static struct subscription *add_subscription(struct recorder *recorder, unsigned int memory_parts)
{
	const uint64_t wanted_bytes = recorder->options.profile_bytes_max;
	const uint64_t bytes_max = memory_share(wanted_bytes, memory_parts);
	auto_free struct subscription *made = calloc(1, sizeof(*made));

	if (!made || vec_push(&recorder->subscriptions, made))
		return NULL;
	made->output.room_bytes = made->bytes_max = bytes_max;
	made->output.full_cause =
		bytes_max < wanted_bytes ? CAUSE_OUT_OF_MEMORY : CAUSE_PROFILE_FULL;
	made->cut_at_ns = recorder->flushed_at_ns;
	made->anchor_ns = recorder->anchor_ns;
	return take_ptr(made);
}

static void subscription_free(struct subscription *subscription)
{
	profile_freep(&subscription->named);
	free(subscription);
}

/* Has the BPF parts that the named targets will need loaded before their first sample. */
static void expect_runtimes(const struct recorder *recorder, struct capture_setup *setup)
{
	const struct recorder_options *options = &recorder->options;
	const struct capture_target *target = &options->capture.target;
	runtime_rows rows = options->command ? runtime_forecast_command(options->command) : 0;

	for (size_t i = 0; !target->from_exec && i < target->pids.len; i++)
		rows |= runtime_forecast_process(options->system->proc_fd, target->pids.items[i]);
	vec_for_each(tid, &target->tids)
		rows |= runtime_forecast_process(options->system->proc_fd, *tid);
	for (uint32_t row = 0; runtime_table[row]; row++) {
		if (rows >> row & 1)
			setup->runtime_parts[row] = bpf_part_of(runtime_table[row], row);
	}
}

/* A target's own hierarchy gives the labels too. */
static int set_up_cgroups(const struct recorder *recorder, struct capture_setup *setup)
{
	const struct cgroup *target = &recorder->target.cgroup;
	struct cgroup_host host = { 0 };

	setup->labels_cgroups = recorder->options.label_cgroup;
	if (setup->labels_cgroups && cgroup_host_read(&host))
		return -ENOMEM;
	setup->v2_has_perf_event = host.v2_has_perf_event;
	setup->cgroup_hierarchy = target->fd >= 0 ? target->hierarchy : host.v1_hierarchy;
	setup->cgroup_id = target->id;
	setup->cgroup_fd = target->has_perf_event ? target->fd : -1;
	setup->cgroup_has_path = *target->path;
	return 0;
}

static int start_threads(struct recorder *recorder, struct subscription **first, struct error *err)
{
	const struct recorder_options *options = &recorder->options;
	struct capture_setup setup = { .proc_fd = options->system->proc_fd,
				       .named_processes = &recorder->target.processes,
				       .max_depth = options->max_depth ?: UNWIND_DEPTH_DEFAULT,
				       .buffer_bytes_max = memory_share(UINT64_MAX, 16),
				       .walk = options->unwind != UNWIND_COPY,
				       .symbols = &options->resolver.sources,
				       .command = options->command,
				       .read_interpreters = !options->no_interp };
	struct tally *tally;
	int ret;

	if (setup.read_interpreters)
		expect_runtimes(recorder, &setup);
	if (set_up_cgroups(recorder, &setup))
		return -ENOMEM;
	ret = drain_start(options->method, &options->capture, &setup, &recorder->target,
			  &recorder->drain, err);
	ret = ret
		      ?: worker_new(
				 &(struct worker_setup){ .options = options,
							 .system = options->system,
							 .capture = drain_capture(recorder->drain),
							 .queue = drain_queue(recorder->drain),
							 .kernel = recorder->kernel },
				 &recorder->worker);
	if (ret)
		return ret;
	/* The run of a command that is held before its exec starts only now. */
	if (options->capture.target.from_exec)
		drain_flush(recorder->drain, &(struct health){ 0 });
	recorder->start_ns = clock_monotonic_ns(clock_of(recorder));
	recorder->flushed_at_ns = clock_realtime_ns(clock_of(recorder));
	recorder->anchor_ns = recorder->flushed_at_ns - recorder->start_ns;
	recorder->events_max =
		(uint32_t)(memory_share(TIMELINE_EVENTS_MAX * sizeof(struct timeline_event),
					TIMELINE_PARTS) /
			   sizeof(struct timeline_event));
	recorder->has_ledger = options->capture.leaks;
	tally = recorder->has_ledger ? new_tally(recorder) : NULL;
	if (recorder->has_ledger && !tally)
		return -ENOMEM;
	worker_cut_ledger(recorder->worker, tally);
	*first = add_subscription(recorder, FIRST_PROFILE_PARTS);
	tally = *first ? new_tally(recorder) : NULL;
	return tally ? worker_start(recorder->worker, &(*first)->output, tally, err) : -ENOMEM;
}

/* Refusing is better than being killed without a word, or having a neighbour killed. */
static int check_memory(struct error *err)
{
	if (memory_room() >= MEMORY_BASE_BYTES)
		return 0;
	return error_set(err, -ENOMEM,
			 "kprof's memory cgroup has only %" PRIu64
			 " MiB left: raise its limit by %" PRIu64 " MiB",
			 memory_room() / MIB, (MEMORY_BASE_BYTES - memory_room()) / MIB + 1);
}

static int open_system(struct recorder *recorder, struct error *err)
{
	if (recorder->options.system)
		return 0;
	recorder->live = system_live(procfs_open(err));
	recorder->options.system = &recorder->live;
	return MIN(recorder->live.proc_fd, 0);
}

int recorder_start(const struct recorder_options *options, struct recorder **recorder,
		   struct subscription **first, struct error *err)
{
	const uint64_t files_max = allow_many_files();
	struct recorder *made with_cleanup(recorder_freep) = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct recorder){ .options = *options,
				   .live.proc_fd = -1,
				   .orphans_max = MIN(ORPHANS_MAX, files_max / 8),
				   .resolver_is_busy = ATOMIC_FLAG_INIT,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .ledger_lock = PTHREAD_MUTEX_INITIALIZER,
				   .released = PTHREAD_COND_INITIALIZER };
	made->options.profile_bytes_max =
		options->profile_bytes_max ?: RECORDER_PROFILE_BYTES_DEFAULT;
	options = &made->options;
	forbid_core_dumps();
	ret = check_memory(err) ?: open_system(made, err);
	if (!ret)
		made->options.resolver.clock = clock_of(made);
	ret = ret ?: target_open(&made->target, &options->capture.target, options->system, err);
	ret = ret ?: resolver_new(&options->resolver, &made->resolver, err);
	ret = ret
		      ?: kernel_symbols_new_at(options->system->root, clock_of(made),
					       &options->resolver.sources, &made->kernel, err);
	/*
	 * The first load after a boot is slow, and the worker could send BPF no unwind rules
	 * meanwhile. So sampling waits for it. Lookups report a failure.
	 */
	if (!ret)
		kernel_symbols_load(made->kernel, NULL);
	ret = ret ?: start_threads(made, first, err);
	if (ret == -EMFILE)
		return error_set(err, ret,
				 "cannot start within the limit on open files: raise its hard "
				 "limit, as with ulimit -n 4096");
	if (!ret)
		*recorder = take_ptr(made);
	return ret;
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	worker_free(recorder->worker);
	drain_free(recorder->drain);
	vec_for_each(subscription, &recorder->subscriptions)
		subscription_free(*subscription);
	vec_free(&recorder->subscriptions);
	ledger_free(&recorder->ledger);
	resolver_freep(&recorder->resolver);
	kernel_symbols_freep(&recorder->kernel);
	target_close(&recorder->target);
	close_fd(&recorder->live.proc_fd);
	free(recorder);
}

/* Has the drain publish all up to now, and gives each subscription its counts. Under the lock. */
static void flush(struct recorder *recorder)
{
	struct health drained = { 0 };
	uint64_t now_ns;

	drain_flush(recorder->drain, &drained);
	now_ns = clock_realtime_ns(clock_of(recorder));
	vec_for_each(subscription, &recorder->subscriptions)
		health_add(&(*subscription)->drained, &drained);
	/* Profiles follow each other without a gap, unless the clock has been set. */
	recorder->flushed_at_ns += drained.sampling_ns;
	if (!recorder->stop_ns &&
	    llabs((int64_t)(now_ns - recorder->flushed_at_ns)) > (int64_t)NS_PER_SEC) {
		recorder->anchor_ns += now_ns - recorder->flushed_at_ns;
		recorder->flushed_at_ns = now_ns;
	}
}

/* The subscription's samples since its last cut. NULL if out of memory, and then they stay. */
static struct tally *cut(struct recorder *recorder, struct subscription *subscription)
{
	struct tally *tally = new_tally(recorder);
	struct profile *profile;

	if (!tally)
		return NULL;
	pthread_mutex_lock(&recorder->lock);
	flush(recorder);
	tally = worker_cut(recorder->worker, &subscription->output, tally);
	profile = tally->profile;
	health_add(&profile->health, &subscription->drained);
	profile->meta.start_ns = subscription->cut_at_ns;
	profile->meta.duration_ns = subscription->drained.sampling_ns;
	timeline_anchor(profile, subscription->anchor_ns);
	subscription->anchor_ns = recorder->anchor_ns;
	subscription->drained = (struct health){ 0 };
	subscription->cut_at_ns = recorder->flushed_at_ns;
	pthread_mutex_unlock(&recorder->lock);
	return tally;
}

static int resolve(struct recorder *recorder, struct tally *tally, struct error *err)
{
	struct resolver *own with_cleanup(resolver_freep) = NULL;
	int ret;

	if (atomic_flag_test_and_set(&recorder->resolver_is_busy))
		return resolver_new(&recorder->options.resolver, &own, err)
			       ?: resolver_run(own, tally->profile, &tally->locator, err);
	ret = resolver_run(recorder->resolver, tally->profile, &tally->locator, err);
	atomic_flag_clear(&recorder->resolver_is_busy);
	return ret;
}

/* Frames that naming did not reach keep their file and offset, so `kprof report` can name them. */
static void name_frames(struct recorder *recorder, struct tally *tally)
{
	struct profile *profile = tally->profile;
	struct error err = { 0 };
	const int ret = resolve(recorder, tally, &err);

	if (!ret)
		return;
	log_line(ret == -ENOMEM ? LOG_LEVEL_DEBUG : LOG_LEVEL_WARN, "%s", error_text(&err, ret));
	for (uint32_t id = 1; ret == -ENOMEM && id <= profile->locations.len; id++) {
		const struct profile_location *location = &profile->locations.items[id - 1];

		if (!location->lines && !location->cause)
			profile_name_location(profile, id, 0, CAUSE_NAMING_OUT_OF_MEMORY);
	}
	unnamed_recount(profile);
}

/* Adds `more` to `sum`. Samples that there is no memory for are counted as lost. */
static void merge_or_count(struct profile *sum, const struct profile *more)
{
	const uint64_t duration_ns = sum->meta.duration_ns + more->meta.duration_ns;
	const int64_t total_count = sum->total_count + more->total_count;
	struct health health = sum->health;
	uint64_t lost;

	if (!profile_merge(sum, more, NULL))
		return;
	health_add(&health, &more->health);
	lost = MIN((uint64_t)(total_count - sum->total_count), health.samples);
	health.samples -= lost;
	health.complete_stacks = MIN(health.complete_stacks, health.samples);
	health.lost += lost;
	health.causes[CAUSE_OUT_OF_MEMORY] += lost;
	sum->health = health;
	sum->meta.duration_ns = duration_ns;
	unnamed_recount(sum);
}

/* Adds the samples since the last cut to `named`. The caller has claimed the subscription. */
static int collect(struct recorder *recorder, struct subscription *subscription, struct error *err)
{
	struct tally *tally with_cleanup(tally_freep) = cut(recorder, subscription);

	if (!tally)
		return error_sys(err, -ENOMEM, "cannot start a new profile");
	name_frames(recorder, tally);
	if (subscription->named)
		merge_or_count(subscription->named, tally->profile);
	else
		subscription->named = take_ptr(tally->profile);
	return 0;
}

/* Under the ledger's lock. */
static int name_ledger(struct recorder *recorder, struct error *err)
{
	struct tally *tally with_cleanup(tally_freep) = new_tally(recorder);

	if (!tally || vec_reserve(&recorder->ledger.profiles, 1))
		return error_sys(err, -ENOMEM, "cannot start a new profile");
	tally = worker_cut_ledger(recorder->worker, tally);
	name_frames(recorder, tally);
	return vec_push(&recorder->ledger.profiles, take_ptr(tally->profile));
}

/* Names the ledger's stacks so far. With a profile, it then adds the leaks to that. */
static int collect_ledger(struct recorder *recorder, struct profile *profile, struct error *err)
{
	const struct capture_plan *plan = capture_get_plan(drain_capture(recorder->drain));
	int ret;

	pthread_mutex_lock(&recorder->ledger_lock);
	ret = recorder->has_ledger ? name_ledger(recorder, err) : 0;
	if (!ret && recorder->has_ledger && profile) {
		recorder->has_ledger = false;
		ret = ledger_settle(&recorder->ledger, recorder->worker, profile,
				    plan->sources[SOURCE_LEAKS].tally, recorder->anchor_ns);
	}
	pthread_mutex_unlock(&recorder->ledger_lock);
	return ret;
}

/* Under the lock. */
static void remove_subscription(struct recorder *recorder, struct subscription *subscription)
{
	tally_free(worker_cut(recorder->worker, &subscription->output, NULL));
	for (size_t i = 0; i < recorder->subscriptions.len; i++) {
		if (recorder->subscriptions.items[i] == subscription)
			vec_remove(&recorder->subscriptions, i, 1);
	}
	subscription_free(subscription);
}

/* Waits only if another thread is naming this very subscription's samples. */
static void claim(struct recorder *recorder, struct subscription *subscription)
{
	pthread_mutex_lock(&recorder->lock);
	while (subscription->is_claimed)
		pthread_cond_wait(&recorder->released, &recorder->lock);
	subscription->is_claimed = true;
	subscription->is_due = false;
	pthread_mutex_unlock(&recorder->lock);
}

/* Ends a claim. The tally may grow by what the named samples leave of the limit. */
static void release(struct recorder *recorder, struct subscription *subscription)
{
	const uint64_t named_bytes =
		subscription->named ? profile_size_bytes(subscription->named) : 0;

	subscription->output.room_bytes =
		subscription->bytes_max - MIN(named_bytes, subscription->bytes_max);
	pthread_mutex_lock(&recorder->lock);
	subscription->is_claimed = false;
	if (subscription->is_cancelled)
		remove_subscription(recorder, subscription);
	pthread_cond_broadcast(&recorder->released);
	pthread_mutex_unlock(&recorder->lock);
}

int recorder_subscribe(struct recorder *recorder, struct subscription **subscription,
		       struct error *err)
{
	struct tally *tally with_cleanup(tally_freep) = new_tally(recorder);
	struct subscription *made;

	pthread_mutex_lock(&recorder->lock);
	flush(recorder);
	made = tally ? add_subscription(recorder, FURTHER_PROFILE_PARTS) : NULL;
	if (made) {
		made->own_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
		worker_cut(recorder->worker, &made->output, take_ptr(tally));
		*subscription = made;
	}
	pthread_mutex_unlock(&recorder->lock);
	return made ? 0 : error_sys(err, -ENOMEM, "cannot start a new profile");
}

void recorder_unsubscribe(struct recorder *recorder, struct subscription *subscription)
{
	pthread_mutex_lock(&recorder->lock);
	if (subscription->is_claimed)
		subscription->is_cancelled = true;
	else
		remove_subscription(recorder, subscription);
	pthread_mutex_unlock(&recorder->lock);
}

static void count_own_cost(const struct recorder *recorder, struct subscription *subscription)
{
	const uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct health *health = &subscription->named->health;
	struct proc_status status;

	health->collector_cpu_ns = cpu_ns - subscription->own_cpu_ns;
	subscription->own_cpu_ns = cpu_ns;
	/* getrusage() would give the peak of the program that started kprof, if that is higher. */
	if (!procfs_read_status(recorder->options.system->proc_fd, (uint32_t)getpid(), &status))
		health->peak_rss_bytes = status.peak_rss_bytes;
}

int recorder_take(struct recorder *recorder, struct subscription *subscription,
		  struct profile **profile, struct error *err)
{
	int ret;

	claim(recorder, subscription);
	ret = collect(recorder, subscription, err);
	if (!ret && recorder->stop_ns)
		ret = collect_ledger(recorder, subscription->named, err);
	if (!ret) {
		count_own_cost(recorder, subscription);
		*profile = take_ptr(subscription->named);
	}
	release(recorder, subscription);
	return ret;
}

/* Claims a subscription that is due and that no other thread is naming; NULL if there is none. */
static struct subscription *claim_next_due(struct recorder *recorder)
{
	struct subscription *found = NULL;

	pthread_mutex_lock(&recorder->lock);
	vec_for_each(subscription, &recorder->subscriptions) {
		if (!found && (*subscription)->is_due && !(*subscription)->is_claimed)
			found = *subscription;
	}
	if (found) {
		found->is_claimed = true;
		found->is_due = false;
	}
	pthread_mutex_unlock(&recorder->lock);
	return found;
}

int recorder_tend(struct recorder *recorder, struct error *err)
{
	struct subscription *due;
	int ret = 0;

	kernel_symbols_tend(recorder->kernel);
	if (worker_tend(recorder->worker, recorder->orphans_max) <= recorder->orphans_max)
		return 0;
	/* Naming the samples early lets the files of ended processes be closed. */
	pthread_mutex_lock(&recorder->lock);
	vec_for_each(subscription, &recorder->subscriptions)
		(*subscription)->is_due = true;
	pthread_mutex_unlock(&recorder->lock);
	while (!ret && (due = claim_next_due(recorder))) {
		ret = collect(recorder, due, err);
		release(recorder, due);
	}
	return ret ?: collect_ledger(recorder, NULL, err);
}

const struct capture_plan *recorder_get_plan(const struct recorder *recorder)
{
	return capture_get_plan(drain_capture(recorder->drain));
}

void recorder_get_progress(struct recorder *recorder, struct recorder_progress *progress)
{
	struct counters counters = { 0 };
	struct probing_report probing;
	const uint64_t dropped =
		drain_count_dropped(recorder->drain) + worker_count_dropped(recorder->worker);

	capture_read_counters(drain_capture(recorder->drain), &counters);
	capture_read_probing(drain_capture(recorder->drain), &probing);
	progress->needed_percent = probing.needed_percent;
	progress->unseen_free = probing.unseen_free;
	progress->lost = MIN(counters.ring_full + counters.no_scratch + dropped, counters.taken);
	progress->samples = counters.taken - progress->lost;
	progress->elapsed_ns =
		(recorder->stop_ns ?: clock_monotonic_ns(clock_of(recorder))) - recorder->start_ns;
}

int recorder_ended_fd(const struct recorder *recorder)
{
	return drain_ended_fd(recorder->drain);
}

void recorder_stop(struct recorder *recorder)
{
	uint64_t not_yet = 0;

	drain_stop(recorder->drain);
	atomic_compare_exchange_strong(&recorder->stop_ns, &not_yet,
				       clock_monotonic_ns(clock_of(recorder)));
}
