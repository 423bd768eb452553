#include "capture/uprobe/uprobes.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/text/text.h"
#include "base/thread.h"
#include "capture/bpf/programs.h"
#include "capture/host/hazard.h"
#include "capture/uprobe/attacher.h"
#include "capture/uprobe/pacer.h"
#include "capture/uprobe/trap_cost.h"
#include "proc/procfs.h"

#define CENSUS_COST_SHARE 20 /* on a host with many threads, ticks are this many censuses long */
#define TRIAL_COST_SHARE 16  /* the target's traps take this many times as long as timing traps */
#define TEND_TICKS 8
#define HOT_SHARE 64  /* a site stays on while it costs under one part in this of the limit */
#define NEWS_MAX 1024 /* past this many, every process is read again instead */
#define GAPS_MAX 4096 /* that wait for the drain */

/* A process that may have new code. */
struct news {
	uint32_t pid;
	uint32_t parent_pid; /* if it was just forked; else 0 */
};

typedef VEC(struct news) news_vec;

struct uprobes {
	const struct source_context *context;
	const struct settings *settings;
	struct uprobe_state *state; /* BPF's */
	struct uprobe_forecast forecast;
	struct closer closer, cooling_closer;
	int proc_fd, wake_fd;
	pthread_t thread;
	bool has_thread;
	atomic_bool is_stopping;
	uint64_t next_order; /* of the side band's events */

	/* The thread's own, once it runs. */
	struct attacher *attacher;
	VEC(struct uprobe_file *) offered; /* while it is starting */
	bool is_starting;
	struct pacer pacer;
	struct trap_trial trial;
	struct buf census;
	struct uprobe_meters *meters_by_cpu, meters, last_meters;
	u32_vec leaderless; /* PIDs whose first thread had ended at the last census */
	uint32_t windows;
	uint64_t tick_ns, ticks, trial_cost_ns;

	pthread_mutex_t lock; /* for the rest */
	news_vec news;
	bool has_lost_news;
	VEC(struct probe_gap_record *) gaps;
	struct probing_report report;
	struct hashmap unseen; /* the PIDs of uprobes_lost_sight() */
	bool has_lost_all;     /* there was no memory for one */
};

/* The sources whose samples come from uprobes. A source may have several numbers. */
#define for_each_probed_source(source, context)                                                    \
	for (enum source_id id_ = 0; id_ <= SOURCE_PROBE; id_++)                                   \
		for (const struct source *source = probed_source(context, id_); source;            \
		     source = NULL)

static const struct source *probed_source(const struct source_context *context, enum source_id id)
{
	for (enum source_id own = id; own < (id == SOURCE_PROBE ? SOURCE_COUNT : id + 1); own++) {
		if (context->plan->sources[own].is_probed)
			return source_of(id);
	}
	return NULL;
}

void uprobes_prepare(const struct source_context *context)
{
	if (!context->plan->has_uprobes) {
		programs_omit_map(context->programs, "uprobe_meters");
		programs_omit_map(context->programs, "uprobe_costs");
		return;
	}
	programs_want(context->programs, "kprof_probed");
	programs_want(context->programs, "kprof_trap");
	for_each_probed_source(source, context)
	{
		for (const char *const *name = source->uprobe_programs; name && *name; name++)
			programs_want(context->programs, *name);
	}
	if (uprobe_links_hold_many())
		programs_set_uprobe_type(context->programs, UPROBE_MULTI_ATTACH_TYPE);
}

static void close_offered(struct uprobes *uprobes)
{
	vec_for_each(file, &uprobes->offered)
		uprobe_file_close(*file);
	uprobes->offered.len = 0;
}

static int offer(void *ctx, struct uprobe_file *file)
{
	struct uprobes *uprobes = ctx;
	int ret = 0;

	for_each_probed_source(source, uprobes->context) ret =
		ret
			?: source->choose_sites ? source->choose_sites(uprobes->context, file)
						: 0;
	return ret;
}

static void keep_offered(void *ctx, struct uprobe_file *file)
{
	struct uprobes *uprobes = ctx;

	if (!uprobes->is_starting || vec_push(&uprobes->offered, file))
		uprobe_file_close(file);
}

static int program_fd(void *ctx, const char *name)
{
	return programs_fd(((struct uprobes *)ctx)->context->programs, name);
}

static void note(void *ctx, enum cause cause, const char *subject)
{
	struct uprobes *uprobes = ctx;
	struct probing_note *notes = uprobes->report.notes;
	size_t i = 0;

	pthread_mutex_lock(&uprobes->lock);
	uprobes->report.causes[cause]++;
	while (subject && i < PROBING_SUBJECTS_MAX && notes[i].cause &&
	       (notes[i].cause != cause || strcmp(notes[i].subject, subject) != 0))
		i++;
	if (subject && i < PROBING_SUBJECTS_MAX) {
		notes[i].cause = cause;
		snprintf(notes[i].subject, sizeof(notes[i].subject), "%s", subject);
	}
	pthread_mutex_unlock(&uprobes->lock);
}

static void lose_sight(void *ctx, uint32_t pid)
{
	struct uprobes *uprobes = ctx;

	pthread_mutex_lock(&uprobes->lock);
	uprobes->has_lost_all |= !hashmap_put(&uprobes->unseen, &pid, NULL);
	pthread_mutex_unlock(&uprobes->lock);
}

static const struct uprobe_thread *census_threads(const struct uprobes *uprobes, size_t *count)
{
	*count = uprobes->census.len / sizeof(struct uprobe_thread);
	return (const void *)uprobes->census.data;
}

static int take_census(struct uprobes *uprobes)
{
	const uint64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	int ret;

	buf_truncate(&uprobes->census, 0);
	ret = programs_read_iterator(uprobes->context->programs, "kprof_probed", &uprobes->census);
	uprobes->tick_ns = MAX(PACER_TICK_NS,
			       (clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * CENSUS_COST_SHARE);
	return ret;
}

static uint64_t read_meters(struct uprobes *uprobes)
{
	const uint32_t key = 0;
	uint64_t cost_ns = 0;

	uprobes->last_meters = uprobes->meters;
	if (!bpf_map_lookup_elem(programs_map_fd(uprobes->context->programs, "uprobe_meters"), &key,
				 uprobes->meters_by_cpu)) {
		uprobes->meters = (struct uprobe_meters){ 0 };
		for (uint32_t cpu = 0; cpu < uprobes->settings->cpu_count; cpu++) {
			uprobes->meters.hits += uprobes->meters_by_cpu[cpu].hits;
			for (size_t i = 0; i < UPROBE_METERS; i++)
				uprobes->meters.cost_ns[i] +=
					uprobes->meters_by_cpu[cpu].cost_ns[i];
		}
	}
	for (size_t i = 0; i < UPROBE_METERS; i++)
		cost_ns += uprobes->meters.cost_ns[i];
	return cost_ns;
}

/* Gives the pacer a reading, and publishes what it makes of it. */
static void pace(struct uprobes *uprobes)
{
	const struct shared_state *shared = programs_shared(uprobes->context->programs);
	struct pacer_reading reading = { 0 };
	struct probe_gap_record *gap;

	if (take_census(uprobes))
		return;
	reading.threads = census_threads(uprobes, &reading.thread_count);
	reading.exited_cpu_ns = shared->exited_cpu_ns;
	reading.cost_ns = read_meters(uprobes);
	reading.time_ns = monotonic_ns();
	gap = pacer_read(&uprobes->pacer, &reading);
	pthread_mutex_lock(&uprobes->lock);
	if (gap && (uprobes->gaps.len >= GAPS_MAX || vec_push(&uprobes->gaps, gap)))
		free(gap);
	uprobes->report.hits = uprobes->meters.hits;
	uprobes->report.cost_ns = reading.cost_ns;
	uprobes->report.delay_ns = uprobes->pacer.delay_ns;
	uprobes->report.off_ns = uprobes->pacer.off_ns;
	uprobes->report.causes[CAUSE_PROBE_SCALE_ROUGH] = uprobes->pacer.rough_windows;
	pthread_mutex_unlock(&uprobes->lock);
}

static void set_window(struct uprobes *uprobes, bool is_open)
{
	__atomic_store_n(&uprobes->state->window, is_open ? ++uprobes->windows : 0,
			 __ATOMIC_SEQ_CST);
}

/* Sites that are seldom hit stay attached, since switching them would cost more. */
static void cool(struct uprobes *uprobes)
{
	const uint64_t least_ns = uprobes->tick_ns * uprobes->pacer.limit_percent / 100 / HOT_SHARE;
	bool is_hot[UPROBE_METERS];

	for (size_t i = 0; i < UPROBE_METERS; i++)
		is_hot[i] = uprobes->meters.cost_ns[i] - uprobes->last_meters.cost_ns[i] > least_ns;
	attacher_cool(uprobes->attacher, is_hot);
}

static void give_up(struct uprobes *uprobes)
{
	set_window(uprobes, false);
	pthread_mutex_lock(&uprobes->lock);
	uprobes->report.needed_percent = pacer_needed_percent(&uprobes->pacer);
	uprobes->has_lost_all = true;
	pthread_mutex_unlock(&uprobes->lock);
	uprobes->is_stopping = true;
}

/* A process that was given up is left out, since its probes do not all go at once. */
static void heed_unseen_free(struct uprobes *uprobes)
{
	const union unseen_free unseen = { __atomic_exchange_n(&uprobes->state->unseen_free.word, 0,
							       __ATOMIC_SEQ_CST) };

	if (!unseen.cause || uprobes_lost_sight(uprobes, unseen.pid))
		return;
	pthread_mutex_lock(&uprobes->lock);
	uprobes->report.unseen_free = unseen;
	uprobes->has_lost_all = true;
	pthread_mutex_unlock(&uprobes->lock);
	uprobes->is_stopping = true;
}

static void switch_probes(struct uprobes *uprobes)
{
	const bool is_on = uprobes->state->window, is_wanted = pacer_wants_probes(&uprobes->pacer);

	if (!is_wanted && uprobes->pacer.needs_every_call) {
		give_up(uprobes);
	} else if (!is_wanted) {
		set_window(uprobes, false);
		if (is_on)
			pacer_switch(&uprobes->pacer, false);
		cool(uprobes);
	} else if (!is_on && !closer_count(&uprobes->cooling_closer)) {
		/* A link that is still closing would count each call a second time. */
		attacher_attach_all(uprobes->attacher);
		pace(uprobes);
		pacer_switch(&uprobes->pacer, true);
		set_window(uprobes, true);
	} else if (!is_on) {
		cool(uprobes);
	}
}

static bool has_pid(const u32_vec *pids, uint32_t pid)
{
	vec_for_each(known, pids) {
		if (*known == pid)
			return true;
	}
	return false;
}

static void cover(struct uprobes *uprobes, uint32_t pid)
{
	if (!pid || pid == (uint32_t)getpid())
		return;
	attacher_add(uprobes->attacher, pid, false);
	if (!uprobes->is_starting)
		attacher_attach(uprobes->attacher, pid, true);
}

/*
 * The kernel knows a link's process by its first thread, and drops the breakpoints some time after
 * that has ended. When a whole process exits, it looks the same for a moment.
 */
static void follow_census(struct uprobes *uprobes)
{
	u32_vec leaderless = { 0 };
	size_t count;
	const struct uprobe_thread *threads = census_threads(uprobes, &count);

	for (const struct uprobe_thread *thread = threads; count--; thread++) {
		if (!attacher_has(uprobes->attacher, thread->pid))
			cover(uprobes, thread->pid);
		if (!thread->has_lost_leader || has_pid(&leaderless, thread->pid))
			continue;
		(void)vec_push(&leaderless, thread->pid);
		if (has_pid(&uprobes->leaderless, thread->pid))
			attacher_give_up(uprobes->attacher, thread->pid,
					 "a process whose first thread has ended");
	}
	vec_free(&uprobes->leaderless);
	uprobes->leaderless = leaderless;
}

static bool concerns_target(const struct uprobes *uprobes, struct news news)
{
	const struct programs *programs = uprobes->context->programs;

	/* The side band tells of a fork before the child is made a target. */
	return uprobes->settings->all ||
	       programs_set_has(programs, PID_SET_TARGET_PIDS, news.pid) ||
	       programs_set_has(programs, PID_SET_CGROUP_PIDS, news.pid) ||
	       (!news.parent_pid && attacher_has(uprobes->attacher, news.pid)) ||
	       (uprobes->settings->children &&
		programs_set_has(programs, PID_SET_TARGET_PIDS, news.parent_pid));
}

static void follow_news(struct uprobes *uprobes, uint64_t deadline_ns)
{
	for (bool has_news = true; has_news && monotonic_ns() < deadline_ns;) {
		struct news news = { 0 };
		bool has_lost_news;

		pthread_mutex_lock(&uprobes->lock);
		has_news = uprobes->news.len;
		if (has_news) {
			news = uprobes->news.items[0];
			vec_remove(&uprobes->news, 0, 1);
		}
		has_lost_news = uprobes->has_lost_news;
		uprobes->has_lost_news = false;
		pthread_mutex_unlock(&uprobes->lock);
		if (has_lost_news)
			attacher_reread(uprobes->attacher);
		if (has_lost_news && uprobes->state->window)
			attacher_attach_all(uprobes->attacher);
		if (has_news && concerns_target(uprobes, news))
			cover(uprobes, news.pid);
	}
}

static void time_traps(struct uprobes *uprobes)
{
	const uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (uprobes->trial_cost_ns * TRIAL_COST_SHARE >= uprobes->report.cost_ns)
		return;
	trap_trial_run(&uprobes->trial, uprobes->state->trap_ns);
	uprobes->trial_cost_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

static void *run(void *ctx)
{
	struct uprobes *uprobes = ctx;
	uint64_t due_ns = monotonic_ns() + uprobes->tick_ns;
	eventfd_t ignored;

	/* As the drain does. A late turn would let calls go unseen, or the limit be passed. */
	setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
	while (!uprobes->is_stopping) {
		const uint64_t now_ns = monotonic_ns();
		const struct timespec wait = timespec_of(due_ns - MIN(due_ns, now_ns));

		if (now_ns >= due_ns) {
			pace(uprobes);
			heed_unseen_free(uprobes);
			switch_probes(uprobes);
			due_ns = monotonic_ns() + uprobes->tick_ns;
			follow_census(uprobes);
			time_traps(uprobes);
			if (++uprobes->ticks % TEND_TICKS == 0)
				attacher_tend(uprobes->attacher);
		} else if (ppoll(&(struct pollfd){ uprobes->wake_fd, POLLIN, 0 }, 1, &wait, NULL) >
			   0) {
			eventfd_read(uprobes->wake_fd, &ignored);
		}
		follow_news(uprobes, due_ns);
	}
	set_window(uprobes, false);
	heed_unseen_free(uprobes);
	if (!uprobes->report.needed_percent)
		pace(uprobes);
	attacher_free(take_ptr(uprobes->attacher));
	trap_trial_close(&uprobes->trial, &uprobes->closer);
	return NULL;
}

static bool needs_every_call(const struct capture_plan *plan)
{
	for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
		if (plan->sources[id].needs_every_call)
			return true;
	}
	return false;
}

static int open_trial(struct uprobes *uprobes, bool links_hold_many, struct error *err)
{
	uint32_t *trap_ns = uprobes->state->trap_ns;
	int ret;

	uprobes->trial = (struct trap_trial){ .program_fd = program_fd(uprobes, "kprof_trap"),
					      .proc_fd = uprobes->proc_fd,
					      .links_hold_many = links_hold_many };
	ret = trap_trial_open(&uprobes->trial, err);
	if (ret)
		return ret;
	trap_trial_run(&uprobes->trial, trap_ns);
	log_debug("a uprobe takes %u ns where the instruction is emulated, %u where it is stepped "
		  "and %u at a return; a trampoline adds %u",
		  trap_ns[UPROBE_TRAP_EMULATED], trap_ns[UPROBE_TRAP_STEPPED],
		  trap_ns[UPROBE_TRAP_EXIT], trap_ns[UPROBE_TRAP_TRAMPOLINE]);
	return 0;
}

static int check_trampolines(const struct uprobes *uprobes, struct error *err)
{
	if (!uprobe_trampoline_is_hazard(kernel_version_running()))
		return 0;
	vec_for_each(file, &uprobes->offered) {
		vec_for_each(site, &(*file)->sites) {
			if (site->trap == UPROBE_TRAP_TRAMPOLINE)
				return error_set(
					err, -ENOTSUP,
					"this needs a return probe, which on this kernel can end a "
					"process that uses seccomp; Linux 6.12.14 and 6.13.3 have "
					"the fix");
		}
	}
	return 0;
}

/* Has the target's files offered, and lets the sources refuse, before anything is attached. */
static int survey(struct uprobes *uprobes, const struct capture_setup *setup, struct error *err)
{
	const struct source_context *context = uprobes->context;
	int ret;

	if (setup->command)
		uprobe_forecast_command(&uprobes->forecast, setup->command);
	for_each_probed_source(source, context)
	{
		if (source->expect_files)
			source->expect_files(context, &uprobes->forecast);
	}
	if (uprobes->settings->held_pid)
		attacher_add(uprobes->attacher, uprobes->settings->held_pid, true);
	ret = take_census(uprobes);
	if (ret)
		return error_sys(err, ret, "cannot list the target's threads");
	follow_census(uprobes);
	for_each_probed_source(source, context)
	{
		if (!ret && source->check_sites)
			ret = source->check_sites(context, uprobes->offered.items,
						  uprobes->offered.len, err);
	}
	ret = ret ?: check_trampolines(uprobes, err);
	close_offered(uprobes);
	uprobes->is_starting = false;
	return ret;
}

static int set_up(struct uprobes *uprobes, const struct capture_setup *setup, struct error *err)
{
	const bool links_hold_many = programs_uprobe_type(uprobes->context->programs);
	int ret;

	closer_init(&uprobes->closer, links_hold_many);
	closer_init(&uprobes->cooling_closer, links_hold_many);
	uprobes->proc_fd = procfs_open(err);
	if (uprobes->proc_fd < 0)
		return uprobes->proc_fd;
	uprobes->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (uprobes->wake_fd < 0)
		return neg_errno();
	uprobes->meters_by_cpu = calloc(uprobes->settings->cpu_count, sizeof(struct uprobe_meters));
	uprobes->attacher =
		attacher_new(&(struct attacher_setup){ .proc_fd = uprobes->proc_fd,
						       .links_hold_many = links_hold_many,
						       .symbols = setup->symbols,
						       .forecast = &uprobes->forecast,
						       .closer = &uprobes->closer,
						       .cooling_closer = &uprobes->cooling_closer,
						       .offer = offer,
						       .release = keep_offered,
						       .program_fd = program_fd,
						       .note = note,
						       .lose_sight = lose_sight,
						       .ctx = uprobes });
	if (!uprobes->meters_by_cpu || !uprobes->attacher)
		return -ENOMEM;
	ret = programs_attach(uprobes->context->programs, "kprof_probed", err);
	ret = ret ?: survey(uprobes, setup, err);
	ret = ret ?: open_trial(uprobes, links_hold_many, err);
	if (!ret)
		attacher_attach_all(uprobes->attacher);
	return ret;
}

int uprobes_start(const struct source_context *context, const struct capture_setup *setup,
		  struct uprobes **uprobes, struct error *err)
{
	struct uprobes *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct uprobes){ .context = context,
				  .settings = &context->plan->settings,
				  .state = &programs_shared(context->programs)->uprobes,
				  .proc_fd = -1,
				  .wake_fd = -1,
				  .is_starting = true,
				  .lock = PTHREAD_MUTEX_INITIALIZER,
				  .unseen = HASHMAP_INIT(uint32_t, bool) };
	pacer_init(&made->pacer, context->options->max_overhead_percent ?: PROBING_PERCENT_DEFAULT,
		   needs_every_call(context->plan));
	ret = set_up(made, setup, err);
	if (!ret) {
		pace(made);
		set_window(made, true);
		ret = thread_start(&made->thread, "kprof-uprobes", run, made, err);
	}
	made->has_thread = !ret;
	if (ret)
		uprobes_free(made);
	else
		*uprobes = made;
	return ret;
}

/* The thread reads /proc, which shows all that has happened, so one entry serves many events. */
static void add_news(struct uprobes *uprobes, struct news news)
{
	vec_for_each(known, &uprobes->news) {
		if (known->pid == news.pid)
			return;
	}
	uprobes->has_lost_news |= uprobes->news.len >= NEWS_MAX || vec_push(&uprobes->news, news);
}

void uprobes_hear(struct uprobes *uprobes, const struct sideband *sideband)
{
	bool has_news;

	if (uprobes->next_order == sideband->count)
		return;
	pthread_mutex_lock(&uprobes->lock);
	for (size_t i = sideband->first; i < sideband->events.len; i++) {
		const struct side_event *event = sideband->events.items[i];

		if (event->order < uprobes->next_order)
			continue;
		if (event->kind == SIDE_FORK)
			add_news(uprobes, (struct news){ event->pid, event->parent_pid });
		else if (event->kind == SIDE_MMAP && event->inode)
			add_news(uprobes, (struct news){ event->pid, 0 });
		uprobes->has_lost_news |= event->kind == SIDE_LOST;
	}
	has_news = uprobes->news.len || uprobes->has_lost_news;
	pthread_mutex_unlock(&uprobes->lock);
	uprobes->next_order = sideband->count;
	if (has_news)
		eventfd_write(uprobes->wake_fd, 1);
}

struct probe_gap_record *uprobes_take_gap(struct uprobes *uprobes, uint64_t time_ns)
{
	struct probe_gap_record *gap = NULL;

	pthread_mutex_lock(&uprobes->lock);
	if (uprobes->gaps.len && uprobes->gaps.items[0]->header.time_ns <= time_ns) {
		gap = uprobes->gaps.items[0];
		vec_remove(&uprobes->gaps, 0, 1);
	}
	pthread_mutex_unlock(&uprobes->lock);
	return gap;
}

void uprobes_stop(struct uprobes *uprobes)
{
	if (!uprobes->has_thread)
		return;
	uprobes->is_stopping = true;
	eventfd_write(uprobes->wake_fd, 1);
	pthread_join(uprobes->thread, NULL);
	uprobes->has_thread = false;
}

void uprobes_free(struct uprobes *uprobes)
{
	if (!uprobes)
		return;
	uprobes_stop(uprobes);
	close_offered(uprobes);
	vec_free(&uprobes->offered);
	attacher_free(uprobes->attacher);
	trap_trial_close(&uprobes->trial, &uprobes->closer);
	closer_finish(&uprobes->closer);
	closer_finish(&uprobes->cooling_closer);
	uprobe_forecast_free(&uprobes->forecast);
	pacer_free(&uprobes->pacer);
	buf_free(&uprobes->census);
	free(uprobes->meters_by_cpu);
	vec_free(&uprobes->leaderless);
	vec_free(&uprobes->news);
	vec_for_each(gap, &uprobes->gaps)
		free(*gap);
	vec_free(&uprobes->gaps);
	hashmap_free(&uprobes->unseen);
	close_fd(&uprobes->proc_fd);
	close_fd(&uprobes->wake_fd);
	free(uprobes);
}

void uprobes_report(struct uprobes *uprobes, struct probing_report *report)
{
	pthread_mutex_lock(&uprobes->lock);
	*report = uprobes->report;
	pthread_mutex_unlock(&uprobes->lock);
}

bool uprobes_lost_sight(struct uprobes *uprobes, uint32_t pid)
{
	bool is_lost;

	pthread_mutex_lock(&uprobes->lock);
	is_lost = uprobes->has_lost_all || hashmap_get(&uprobes->unseen, &pid);
	pthread_mutex_unlock(&uprobes->lock);
	return is_lost;
}
