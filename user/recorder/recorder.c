#include "recorder/recorder.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "proc/procfs.h"
#include "profile/merge.h"
#include "recorder/describe.h"
#include "recorder/drain.h"
#include "recorder/worker.h"

/* With the idle files of the object store, this keeps under 512 files of ended processes open. */
#define ORPHANS_MAX 128

struct subscription {
	struct profile *pending; /* NULL if it has just been taken */
};

struct recorder {
	struct recorder_options options;
	int proc_fd;
	struct target target;
	struct kernel_symbols *kernel;
	struct drain *drain;
	struct worker *worker;
	uint64_t start_ns;
	_Atomic(uint64_t) stop_ns;
	pthread_mutex_t drain_lock;

	pthread_mutex_t lock; /* for all below */
	struct resolver *resolver;
	VEC(struct subscription *) subscriptions;
	uint64_t cut_at_ns; /* since 1970 */
	uint64_t own_cpu_ns;
};

static void allow_many_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int start_threads(struct recorder *recorder, struct error *err)
{
	const struct recorder_options *options = &recorder->options;
	const struct capture_setup setup = { .cgroup_id = recorder->target.cgroup_id,
					     .max_depth =
						     options->max_depth ?: UNWIND_DEPTH_DEFAULT,
					     .walk = options->unwind != UNWIND_COPY,
					     .read_interpreters = !options->no_interp };
	int ret = drain_start(&options->capture, &setup, &recorder->target, &recorder->drain, err);

	if (ret)
		return ret;
	recorder->start_ns = monotonic_ns();
	recorder->cut_at_ns = realtime_ns();
	return worker_start(&(struct worker_setup){ .options = options,
						    .capture = drain_capture(recorder->drain),
						    .queue = drain_queue(recorder->drain),
						    .kernel = recorder->kernel,
						    .proc_fd = recorder->proc_fd },
			    &recorder->worker, err);
}

static int add_subscription(struct recorder *recorder, struct subscription **subscription)
{
	auto_free struct subscription *made = calloc(1, sizeof(*made));

	if (!made || vec_push(&recorder->subscriptions, made))
		return -ENOMEM;
	*subscription = take_ptr(made);
	return 0;
}

/* A held command's run starts only now. */
static void prepare_for_command(struct recorder *recorder)
{
	struct health before = { 0 };

	drain_flush(recorder->drain, &before);
	recorder->start_ns = monotonic_ns();
	recorder->cut_at_ns = realtime_ns();
}

int recorder_start(const struct recorder_options *options, struct recorder **recorder,
		   struct subscription **first, struct error *err)
{
	struct recorder *made with_cleanup(recorder_freep) = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	allow_many_files();
	*made = (struct recorder){ .options = *options,
				   .proc_fd = procfs_open(err),
				   .drain_lock = PTHREAD_MUTEX_INITIALIZER,
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	made->options.profile_bytes_max =
		options->profile_bytes_max ?: RECORDER_PROFILE_BYTES_DEFAULT;
	options = &made->options;
	ret = MIN(made->proc_fd, 0);
	ret = ret ?: target_open(&made->target, &options->capture.target, made->proc_fd, err);
	ret = ret ?: resolver_new(&options->resolver, &made->resolver, err);
	ret = ret ?: kernel_symbols_new(&options->resolver.sources, &made->kernel, err);
	/*
	 * Once a boot this takes a tenth of a second, in which the worker could send BPF no unwind
	 * rules. So sampling waits for it. Lookups report a failure.
	 */
	if (!ret)
		kernel_symbols_load(made->kernel, NULL);
	ret = ret ?: start_threads(made, err);
	ret = ret ?: add_subscription(made, first);
	if (ret)
		return ret;
	if (options->capture.target.from_exec)
		prepare_for_command(made);
	*recorder = take_ptr(made);
	return 0;
}

static void subscription_free(struct subscription *subscription)
{
	profile_freep(&subscription->pending);
	free(subscription);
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
	resolver_freep(&recorder->resolver);
	kernel_symbols_freep(&recorder->kernel);
	target_close(&recorder->target);
	close_fd(&recorder->proc_fd);
	free(recorder);
}

static void count_own_cost(struct recorder *recorder, struct health *health)
{
	const uint64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
	struct proc_status status;

	health->collector_cpu_ns = cpu_ns - recorder->own_cpu_ns;
	recorder->own_cpu_ns = cpu_ns;
	/* getrusage() would give the peak of the program that started kprof, if that is higher. */
	if (!procfs_read_status(recorder->proc_fd, (uint32_t)getpid(), &status))
		health->peak_rss_bytes = status.peak_rss_bytes;
}

/* All that was sampled since the last cut, named and described. */
static int cut(struct recorder *recorder, struct profile **profile, struct error *err)
{
	struct tally *tally with_cleanup(tally_freep) = NULL;
	struct health drained = { 0 };
	struct profile *made;
	uint64_t now_ns;
	int ret;

	pthread_mutex_lock(&recorder->drain_lock);
	drain_flush(recorder->drain, &drained);
	pthread_mutex_unlock(&recorder->drain_lock);
	now_ns = realtime_ns();
	ret = worker_cut(recorder->worker, &tally);
	if (ret)
		return ret;
	made = tally->profile;
	health_add(&made->health, &drained);
	made->meta.start_ns = recorder->cut_at_ns;
	made->meta.duration_ns = drained.sampling_ns;
	/* Cuts follow each other without a gap, unless the clock has been set. */
	recorder->cut_at_ns += drained.sampling_ns;
	if (!recorder->stop_ns &&
	    llabs((int64_t)(now_ns - recorder->cut_at_ns)) > (int64_t)NS_PER_SEC)
		recorder->cut_at_ns = now_ns;
	ret = tally_finish(tally);
	ret = ret
		      ?: describe_recording(made, &recorder->options,
					    capture_get_plan(drain_capture(recorder->drain)),
					    &recorder->target);
	ret = ret ?: resolver_run(recorder->resolver, made, tally->objects.items, err);
	if (ret)
		return ret;
	count_own_cost(recorder, &made->health);
	*profile = take_ptr(tally->profile);
	return 0;
}

/* The worker may add what the largest profile that waits for its subscriber leaves. */
static void share_room(struct recorder *recorder)
{
	const uint64_t limit_bytes = recorder->options.profile_bytes_max;
	uint64_t used_bytes = 0;

	vec_for_each(subscription, &recorder->subscriptions) {
		if ((*subscription)->pending)
			used_bytes = MAX(used_bytes, profile_size_bytes((*subscription)->pending));
	}
	worker_set_room(recorder->worker, limit_bytes - MIN(used_bytes, limit_bytes));
}

/* Ends a change to the subscriptions or their profiles. */
static void unlock(struct recorder *recorder)
{
	share_room(recorder);
	pthread_mutex_unlock(&recorder->lock);
}

static int hand_out(struct recorder *recorder, struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	int ret = cut(recorder, &profile, err);

	for (size_t i = 0; !ret && i < recorder->subscriptions.len; i++) {
		struct subscription *subscription = recorder->subscriptions.items[i];

		if (!subscription->pending && i + 1 == recorder->subscriptions.len) {
			subscription->pending = take_ptr(profile);
			break;
		}
		subscription->pending = subscription->pending ?: profile_new();
		ret = subscription->pending ? profile_merge(subscription->pending, profile, err)
					    : -ENOMEM;
	}
	return ret;
}

int recorder_subscribe(struct recorder *recorder, struct subscription **subscription,
		       struct error *err)
{
	int ret;

	pthread_mutex_lock(&recorder->lock);
	ret = hand_out(recorder, err) ?: add_subscription(recorder, subscription);
	unlock(recorder);
	return ret;
}

void recorder_unsubscribe(struct recorder *recorder, struct subscription *subscription)
{
	pthread_mutex_lock(&recorder->lock);
	for (size_t i = 0; i < recorder->subscriptions.len; i++) {
		if (recorder->subscriptions.items[i] == subscription) {
			vec_remove(&recorder->subscriptions, i, 1);
			subscription_free(subscription);
			break;
		}
	}
	unlock(recorder);
}

int recorder_take(struct recorder *recorder, struct subscription *subscription,
		  struct profile **profile, struct error *err)
{
	int ret;

	pthread_mutex_lock(&recorder->lock);
	ret = hand_out(recorder, err);
	if (!ret)
		*profile = take_ptr(subscription->pending);
	unlock(recorder);
	return ret;
}

int recorder_tend(struct recorder *recorder, struct error *err)
{
	int ret = 0;

	kernel_symbols_tend(recorder->kernel);
	if (worker_tend(recorder->worker) > ORPHANS_MAX) {
		pthread_mutex_lock(&recorder->lock);
		ret = hand_out(recorder, err);
		unlock(recorder);
	}
	return ret;
}

void recorder_get_progress(struct recorder *recorder, struct recorder_progress *progress)
{
	struct counters counters = { 0 };
	const uint64_t dropped =
		drain_count_dropped(recorder->drain) + worker_count_dropped(recorder->worker);

	capture_read_counters(drain_capture(recorder->drain), &counters);
	progress->lost = MIN(counters.ring_full + dropped, counters.taken);
	progress->samples = counters.taken - progress->lost;
	progress->elapsed_ns = (recorder->stop_ns ?: monotonic_ns()) - recorder->start_ns;
}

int recorder_ended_fd(const struct recorder *recorder)
{
	return drain_ended_fd(recorder->drain);
}

void recorder_stop(struct recorder *recorder)
{
	pthread_mutex_lock(&recorder->drain_lock);
	if (!recorder->stop_ns) {
		drain_stop(recorder->drain);
		recorder->stop_ns = monotonic_ns();
	}
	pthread_mutex_unlock(&recorder->drain_lock);
}
