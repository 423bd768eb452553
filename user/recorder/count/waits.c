#include "recorder/count/waits.h"

#include "wire/control.h"

/* The bias of a ratio falls with the number of samples in it; these bound the memory. */
#define STRATUM_ESTIMATES_MAX 512
#define ALL_ESTIMATES_MAX 4096

#define SAME_STACKS_MIN                                                                            \
	64 /* in a row, before a site that had several callers is taken to have one */
#define TIMEOUTS_MAX 256
#define RETRY_GAP_NS_MAX 1000000 /* a thread that ran for longer got its lock */

struct walked_wait {
	struct walk *walk;
	struct wake wake;
	struct wait_time_record record;
	int64_t count;
	bool is_alone; /* it stands for no other wait's blocked time */
};

struct estimate {
	struct walk *walk;
	struct wake wake;
	struct wait_time unwalked;
};

struct stratum {
	VEC(struct estimate) estimates;
	struct walk *latest; /* for time that comes with no estimate */
	struct wait_time unwalked;
	uint64_t site;
	uint64_t stack_hash;	  /* of its last whole stack, or 0 */
	uint32_t same_stacks_due; /* until it is taken to have one caller */
};

struct waiter {
	struct walk *current, *waker;
	bool is_counted; /* `current` has been given its count */
	bool is_silent;	 /* no record has come since the last waits_drop_ended() */
	struct stratum strata[WAIT_STRATA];
	VEC(struct walked_wait) timeouts; /* of a lock that it still wants; they hold references */
	uint64_t last_end_ns;		  /* of a walked wait */
};

void waits_init(struct waits *waits, wait_sink_fn *sink, void *ctx)
{
	*waits = (struct waits){ .sink = sink,
				 .ctx = ctx,
				 .threads = HASHMAP_INIT(uint32_t, struct waiter) };
}

static void drop_estimates(struct waits *waits, struct stratum *stratum)
{
	vec_for_each(estimate, &stratum->estimates) {
		walk_unref(estimate->walk);
		walk_unref(estimate->wake.waker);
	}
	waits->estimate_count -= stratum->estimates.len;
	vec_free(&stratum->estimates);
}

static void drop_timeouts(struct waiter *waiter)
{
	vec_for_each(timeout, &waiter->timeouts) {
		walk_unref(timeout->walk);
		walk_unref(timeout->wake.waker);
	}
	vec_free(&waiter->timeouts);
}

static void waiter_free(struct waits *waits, struct waiter *waiter)
{
	drop_timeouts(waiter);
	walk_unref(waiter->current);
	walk_unref(waiter->waker);
	for (size_t i = 0; i < WAIT_STRATA; i++) {
		drop_estimates(waits, &waiter->strata[i]);
		walk_unref(waiter->strata[i].latest);
	}
}

void waits_free(struct waits *waits)
{
	hashmap_for_each(struct waiter, waiter, &waits->threads)
		waiter_free(waits, waiter);
	hashmap_free(&waits->threads);
}

static __u64 *part_of(struct wait_time *time, enum thread_state state)
{
	return state == THREAD_BLOCKED ? &time->blocked_ns : &time->runnable_ns;
}

/* Waiting for a CPU is no waker's doing. */
static void give(const struct waits *waits, const struct walk *walk, struct wake wake,
		 struct walk_share share)
{
	struct walk woken = *walk;

	if (waits->has_wakers && share.state == THREAD_BLOCKED)
		woken.wake = wake;
	waits->sink(waits->ctx, &woken, share);
}

static void share_out(struct waits *waits, struct stratum *stratum, enum thread_state state)
{
	__u64 *left_ns = part_of(&stratum->unwalked, state);
	unsigned __int128 estimated_ns = 0;

	vec_for_each(estimate, &stratum->estimates)
		estimated_ns += *part_of(&estimate->unwalked, state);
	vec_for_each(estimate, &stratum->estimates) {
		const unsigned __int128 part_ns = *part_of(&estimate->unwalked, state);
		const uint64_t share_ns =
			estimated_ns ? (uint64_t)(*left_ns * part_ns / estimated_ns) : 0;

		if (share_ns)
			give(waits, estimate->walk, estimate->wake,
			     (struct walk_share){ state, .weight = (int64_t)share_ns });
		*left_ns -= share_ns;
		estimated_ns -= part_ns;
	}
	if (*left_ns && stratum->latest) {
		give(waits, stratum->latest, (struct wake){ .kind = WAKE_UNKNOWN },
		     (struct walk_share){ state, .weight = (int64_t)*left_ns });
		*left_ns = 0;
	}
}

static void settle_stratum(struct waits *waits, struct stratum *stratum)
{
	share_out(waits, stratum, THREAD_BLOCKED);
	share_out(waits, stratum, THREAD_RUNNABLE);
	drop_estimates(waits, stratum);
	waits->stackless += stratum->unwalked.blocked_ns || stratum->unwalked.runnable_ns;
	stratum->unwalked = (struct wait_time){ 0 };
}

static void settle_strata(struct waits *waits, struct waiter *waiter)
{
	for (size_t i = 0; i < WAIT_STRATA; i++)
		settle_stratum(waits, &waiter->strata[i]);
}

static void settle_all_strata(struct waits *waits)
{
	hashmap_for_each(struct waiter, waiter, &waits->threads)
		settle_strata(waits, waiter);
}

int waits_add_stack(struct waits *waits, const struct walk *walk)
{
	struct waiter *waiter = hashmap_put(&waits->threads, &walk->sample->tid, NULL);
	struct walk *kept;

	/* A scan's sample of a wait that has ended can arrive after that of the next wait. */
	if (waiter && waiter->current &&
	    waiter->current->sample->header.time_ns > walk->sample->header.time_ns)
		return 0;
	kept = waiter ? walk_keep(walk) : NULL;
	if (!kept)
		return -ENOMEM;
	walk_unref(waiter->current);
	waiter->current = kept;
	waiter->is_counted = waiter->is_silent = false;
	return 0;
}

int waits_add_waker(struct waits *waits, const struct walk *walk)
{
	const uint32_t tid = (uint32_t)walk->sample->woken_tid;
	struct waiter *waiter = hashmap_put(&waits->threads, &tid, NULL);
	struct walk *kept = waiter ? walk_keep(walk) : NULL;

	if (!kept)
		return -ENOMEM;
	walk_unref(waiter->waker);
	waiter->waker = kept;
	return 0;
}

static struct wake wake_of(const struct waiter *waiter, const struct wait_time_record *record)
{
	if (waiter->waker && waiter->waker->sample->header.time_ns == record->waker_ns)
		return (struct wake){ .kind = WAKE_KNOWN, .waker = waiter->waker };
	return (struct wake){ .kind = record->is_still_blocked ? WAKE_NOT_YET : WAKE_UNKNOWN };
}

static uint64_t start_of(const struct wait_time_record *record)
{
	return record->header.time_ns - record->time.blocked_ns - record->time.runnable_ns;
}

/* A thread is first blocked and then runnable, and the record is sent as that ends. */
static void add_own_time(struct waits *waits, struct walked_wait wait)
{
	uint64_t start_ns = start_of(&wait.record);

	for (enum thread_state state = THREAD_BLOCKED; state <= THREAD_RUNNABLE; state++) {
		const uint64_t time_ns = *part_of(&wait.record.time, state);

		if (!time_ns)
			continue;
		give(waits, wait.walk, wait.wake,
		     (struct walk_share){ state, wait.count, (int64_t)time_ns, start_ns });
		wait.count = 0;
		start_ns += time_ns;
	}
}

/*
 * How long a wait like this one is blocked if it is not walked. The waker's walk comes before the
 * wake-up, and would make a costly waker stand for too much. A waker that came during the wait's
 * own walk came before the record's start.
 */
static uint64_t blocked_without_walks(const struct wait_time_record *record)
{
	const uint64_t from_ns =
		start_of(record) < record->waker_ns ? start_of(record) : record->stack_ns;

	return record->waker_ns > from_ns ? MIN(record->waker_ns - from_ns, record->time.blocked_ns)
					  : record->time.blocked_ns;
}

static void add_estimate(struct waits *waits, struct stratum *stratum,
			 const struct walked_wait *wait)
{
	const struct wait_time_record *record = &wait->record;
	const uint64_t blocked_one_in =
		wait->is_alone ? 1 : record->one_in << MAX(record->waker_thinning, 0) % 64;
	struct walk *walk = wait->walk;
	const struct estimate estimate = { walk,
					   wait->wake,
					   { blocked_without_walks(record) * (blocked_one_in - 1),
					     record->time.runnable_ns * (record->one_in - 1) } };

	/* A stack that was cut short should not stand for others while a whole one can. */
	if (!stratum->latest || !walk->user.cause || stratum->latest->user.cause) {
		walk_ref(walk);
		walk_unref(stratum->latest);
		stratum->latest = walk;
	}
	if (MAX(blocked_one_in, record->one_in) <= 1 || vec_push(&stratum->estimates, estimate))
		return;
	walk_ref(walk);
	walk_ref(estimate.wake.waker);
	waits->estimate_count++;
	if (stratum->estimates.len >= STRATUM_ESTIMATES_MAX)
		settle_stratum(waits, stratum);
	else if (waits->estimate_count >= ALL_ESTIMATES_MAX)
		settle_all_strata(waits);
}

static void count_walked(struct waits *waits, struct waiter *waiter, struct walked_wait wait)
{
	add_own_time(waits, wait);
	add_estimate(waits, &waiter->strata[wait.record.stratum % WAIT_STRATA], &wait);
}

/* `last` is how the lock's last attempt ended, or NULL to leave each timeout its own waker. */
static void count_timeouts(struct waits *waits, struct waiter *waiter, const struct wake *last)
{
	vec_for_each(timeout, &waiter->timeouts) {
		struct walked_wait wait = *timeout;

		if (last)
			wait.wake = (struct wake){ last->kind, last->waker, .is_later = true };
		count_walked(waits, waiter, wait);
	}
	drop_timeouts(waiter);
}

static bool is_timeout(const struct walked_wait *wait)
{
	return runtime_frames_retry_wait(&wait->walk->named) && wait->wake.waker &&
	       wait->wake.waker->sample->flags & SAMPLE_OF_INTERRUPT;
}

static void add_wait(struct waits *waits, struct waiter *waiter, struct walked_wait wait)
{
	waiter->last_end_ns = wait.record.header.time_ns;
	if (is_timeout(&wait) && waiter->timeouts.len < TIMEOUTS_MAX &&
	    !vec_push(&waiter->timeouts, wait)) {
		walk_ref(wait.walk);
		walk_ref(wait.wake.waker);
		return;
	}
	if (wait.record.time.blocked_ns || wait.record.waker_thinning == WAKER_SKIPPED)
		count_timeouts(waits, waiter,
			       runtime_frames_retry_wait(&wait.walk->named) ? &wait.wake : NULL);
	count_walked(waits, waiter, wait);
}

static uint64_t hash_stack(const struct walk *walk)
{
	const struct sample_part kernel = sample_part(walk->sample, PART_KERNEL_FRAMES);
	uint64_t hash = hash_bytes(kernel.data, kernel.bytes);

	for (size_t i = 0; i < walk->user.count; i++)
		hash = hash * 1000003 + walk->user.frames[i].runtime_addr;
	for (size_t i = 0; i < walk->named.count; i++) {
		const struct runtime_frame *frame = &walk->named.frames[i];
		const char *name = frame->is_folded ? "" : walk->named.text + frame->function;

		hash = hash * 1000003 + hash_bytes(name, strlen(name)) + frame->line;
	}
	return hash ?: 1;
}

/* A scan's stack lacks the scheduler's frames, so it never looks like the others. */
static void note_caller(struct stratum *stratum, const struct walk *walk)
{
	uint64_t hash;

	if (walk->user.cause || walk->sample->flags & SAMPLE_STILL_BLOCKED)
		return;
	hash = hash_stack(walk);
	if (stratum->stack_hash && hash != stratum->stack_hash)
		stratum->same_stacks_due = SAME_STACKS_MIN;
	else if (stratum->same_stacks_due)
		stratum->same_stacks_due--;
	stratum->stack_hash = hash;
}

/* Whether `latest` can serve as the stack of a wait that has only a waker. */
static bool has_one_caller(const struct stratum *stratum)
{
	return stratum->site && stratum->latest && stratum->stack_hash && !stratum->same_stacks_due;
}

static void add_walked_time(struct waits *waits, struct waiter *waiter, struct stratum *stratum,
			    const struct wait_time_record *record)
{
	struct walked_wait wait = { waiter->current, wake_of(waiter, record), *record, 0, false };

	if (waits->has_wakers && !waiter->is_counted)
		note_caller(stratum, wait.walk);
	wait.is_alone = record->waker_thinning == WAKER_CERTAIN && has_one_caller(stratum);
	if (record->waker_thinning == WAKER_SKIPPED) {
		stratum->unwalked.blocked_ns += record->time.blocked_ns;
		wait.record.time.blocked_ns = 0;
	}
	if (!waiter->is_counted && (wait.record.time.blocked_ns || record->time.runnable_ns)) {
		wait.count = (int64_t)sample_count(wait.walk->sample);
		waiter->is_counted = true;
	}
	add_wait(waits, waiter, wait);
}

/* For a wait that was not walked, and whose waker was. */
static void add_woken_time(struct waits *waits, struct waiter *waiter, struct stratum *stratum,
			   const struct wait_time_record *record)
{
	struct walked_wait wait = { stratum->latest, wake_of(waiter, record), *record, 0, true };

	/* Walked waits stand for its wait for a CPU. */
	stratum->unwalked.runnable_ns += record->time.runnable_ns;
	wait.record.header.time_ns -= record->time.runnable_ns;
	wait.record.time.runnable_ns = 0;
	wait.record.one_in = 1;
	add_wait(waits, waiter, wait);
	waiter->last_end_ns = record->header.time_ns;
}

void waits_add_time(struct waits *waits, const struct wait_time_record *record)
{
	struct waiter *waiter = hashmap_get(&waits->threads, &record->tid);
	struct stratum *stratum;

	if (!waiter) {
		waits->stackless++;
		return;
	}
	waiter->is_silent = false;
	if ((record->stack_ns || record->waker_ns) &&
	    start_of(record) > waiter->last_end_ns + RETRY_GAP_NS_MAX)
		count_timeouts(waits, waiter, NULL);
	stratum = &waiter->strata[record->stratum % WAIT_STRATA];
	if (stratum->site != record->site) {
		settle_stratum(waits, stratum);
		walk_unref(take_ptr(stratum->latest));
		stratum->site = record->site;
		stratum->stack_hash = stratum->same_stacks_due = 0;
	}
	if (waiter->current && waiter->current->sample->header.time_ns == record->stack_ns) {
		add_walked_time(waits, waiter, stratum, record);
	} else if (record->waker_ns && record->waker_thinning == WAKER_CERTAIN &&
		   has_one_caller(stratum)) {
		add_woken_time(waits, waiter, stratum, record);
	} else {
		stratum->unwalked.blocked_ns += record->time.blocked_ns;
		stratum->unwalked.runnable_ns += record->time.runnable_ns;
	}
	/* A waker holds its process's files open. A late record may be of the wait before its own.
	 */
	if (waiter->waker && !record->is_still_blocked &&
	    waiter->waker->sample->header.time_ns <= record->waker_ns)
		walk_unref(take_ptr(waiter->waker));
}

static void settle_waiter(struct waits *waits, struct waiter *waiter)
{
	count_timeouts(waits, waiter, NULL);
	settle_strata(waits, waiter);
}

void waits_settle(struct waits *waits)
{
	hashmap_for_each(struct waiter, waiter, &waits->threads)
		settle_waiter(waits, waiter);
}

void waits_end_thread(struct waits *waits, const struct thread_end_record *record)
{
	const uint32_t tid = (uint32_t)record->tid;
	struct waiter *waiter = hashmap_get(&waits->threads, &tid);

	if (!waiter)
		return;
	settle_waiter(waits, waiter);
	waiter_free(waits, waiter);
	hashmap_remove(&waits->threads, &tid);
}

struct ended_search {
	struct waits *waits;
	thread_exists_fn *exists;
	void *ctx;
};

static bool drop_if_ended(const void *tid, void *value, void *ctx)
{
	const struct ended_search *search = ctx;
	struct waiter *waiter = value;

	if (!waiter->is_silent ||
	    (waiter->current &&
	     search->exists(search->ctx, waiter->current->sample->pid, *(const uint32_t *)tid)))
		return false;
	settle_waiter(search->waits, waiter);
	waiter_free(search->waits, waiter);
	return true;
}

void waits_drop_ended(struct waits *waits, thread_exists_fn *exists, void *ctx)
{
	hashmap_remove_if(&waits->threads, drop_if_ended,
			  &(struct ended_search){ waits, exists, ctx });
	hashmap_for_each(struct waiter, waiter, &waits->threads)
		waiter->is_silent = true;
}
