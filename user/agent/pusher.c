#include "agent/pusher.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <xxhash.h>

#include "agent/event.h"
#include "agent/upkeep.h"
#include "base/log.h"
#include "base/text/text.h"
#include "base/thread.h"
#include "store/backend/backend.h"
#include "store/directory/bookmark.h"

#define BACKOFF_FIRST_NS (250 * NS_PER_MS)
#define BACKOFF_MAX_NS (120 * NS_PER_SEC)
#define BATCH_RECORDINGS_MAX 128
#define EXPIRE_EVERY_NS (NS_PER_DAY / 4)
#define WARN_EVERY_NS (600 * NS_PER_SEC)

struct pusher {
	struct backend *backend;
	struct upkeep *upkeep;	     /* NULL if the back end needs none */
	struct directory *directory; /* NULL until it has started */
	pthread_t thread;

	/* Events (event.h). */
	int added_fd;  /* the store has a new recording */
	int finish_fd; /* send what is left, and end */
	int cancel_fd; /* end now, even in the middle of a request */
	int ended_fd;  /* set by the thread as it ends */

	pthread_mutex_t latest_lock; /* for the next two */
	struct profile *latest;	     /* a recording that need not be read from the store, or NULL */
	uint64_t latest_number;

	struct bookmark bookmark;
	unsigned int failures_in_a_row;
	uint64_t next_expiry_ns, next_failure_warning_ns, next_drop_warning_ns;

	/* For other threads to read. */
	_Atomic uint64_t done_number, pushed, sent_bytes, refused_samples, failures;
	_Atomic uint64_t dropped[DROP_COUNT];
};

struct bookmark_name {
	char text[48];
};

static uint64_t random_number(void)
{
	uint64_t seed[] = { realtime_ns(), monotonic_ns(), (uint64_t)gettid() };

	return hash_bytes(seed, sizeof(seed));
}

uint64_t pusher_backoff_ns(unsigned int failures, uint64_t random)
{
	uint64_t full_ns = MIN(BACKOFF_FIRST_NS << MIN(failures - 1, 16), BACKOFF_MAX_NS);

	return full_ns - random % (full_ns / 2);
}

/* The level for a message that repeats: a warning now and then, so an outage fills no log. */
static enum log_level rationed(uint64_t *next_warning_ns)
{
	if (monotonic_ns() < *next_warning_ns)
		return LOG_LEVEL_DEBUG;
	*next_warning_ns = monotonic_ns() + WARN_EVERY_NS;
	return LOG_LEVEL_WARN;
}

/*
 * Each of a target's servers has a copy of its bookmark. A cluster that gains or loses a server is
 * thus not taken for a new target and sent the store again, which other shards would count twice.
 */
static struct bookmark_name name_bookmark(const struct pusher *pusher, const char *host)
{
	const struct endpoint *endpoint = &pusher->backend->endpoint;
	const char *const parts[] = { host, endpoint->path, endpoint->tenant ?: "" };
	struct bookmark_name name;
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		hash = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), hash);
	snprintf(name.text, sizeof(name.text), "%s-%016" PRIx64, endpoint->kind->scheme, hash);
	return name;
}

static void move_bookmark(struct pusher *pusher, uint64_t number, struct part_progress parts)
{
	pusher->bookmark = (struct bookmark){ number, parts };
	vec_for_each(host, &pusher->backend->endpoint.hosts) {
		int ret = bookmark_save(directory_fd(pusher->directory),
					name_bookmark(pusher, *host).text, pusher->bookmark);

		if (ret)
			log_debug("cannot save the bookmark of %s: %s", pusher_target(pusher),
				  strerror(-ret));
	}
	pusher->done_number = number;
}

/* Gives up on the recordings up to `number`. */
static void drop(struct pusher *pusher, uint64_t number, enum push_drop why, const char *reason)
{
	uint64_t count = number - pusher->bookmark.number;
	bool may_repeat = why == DROP_REFUSED && count == 1;

	log_line(may_repeat ? rationed(&pusher->next_drop_warning_ns) : LOG_LEVEL_WARN,
		 "%s will not get %" PRIu64 " recording%s: %s", pusher_target(pusher), count,
		 count == 1 ? "" : "s", reason);
	pusher->dropped[why] += count;
	move_bookmark(pusher, number, (struct part_progress){ 0 });
}

/* Drops, unread, the next recordings that the server is known not to take. False if it has none. */
static bool drop_too_old(struct pusher *pusher)
{
	uint64_t last = pusher->bookmark.number;
	struct store_entry entry;

	while (directory_after(pusher->directory, last, &entry) && entry.number == last + 1 &&
	       entry.start_ns < pusher->backend->oldest_ns)
		last++;
	if (last == pusher->bookmark.number)
		return false;
	drop(pusher, last, DROP_REFUSED, "it takes nothing that old");
	return true;
}

/* A server that takes some parts and defers others is busy, not down, so the waits stay short. */
static void keep_progress(struct pusher *pusher, const struct part_progress *progress)
{
	if (progress->done == pusher->bookmark.parts.done &&
	    progress->ahead == pusher->bookmark.parts.ahead)
		return;
	move_bookmark(pusher, pusher->bookmark.number, *progress);
	pusher->failures_in_a_row = 0;
}

static int load(struct pusher *pusher, const struct store_entry *entry, struct profile **profile,
		struct error *err)
{
	pthread_mutex_lock(&pusher->latest_lock);
	if (pusher->latest_number == entry->number)
		*profile = take_ptr(pusher->latest);
	pthread_mutex_unlock(&pusher->latest_lock);
	return *profile ? 0 : layout_load(directory_fd(pusher->directory), entry, profile, err);
}

/*
 * Adds the recording after number `*last` to the batch. Returns 1 if the batch can take another, 0
 * if it ends here, or -errno. Dropping a recording moves the bookmark past all earlier ones, so one
 * that is missing or damaged is dropped only as the first of a batch; elsewhere it ends the batch.
 */
static int add_next(struct pusher *pusher, uint64_t *last, struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct delivery delivery = { .progress = pusher->bookmark.parts };
	bool is_first = *last == pusher->bookmark.number;
	struct store_entry entry;
	int ret = -ENOENT;

	if ((is_first && drop_too_old(pusher)) ||
	    !directory_after(pusher->directory, *last, &entry))
		return 0;
	if (entry.number == *last + 1)
		ret = load(pusher, &entry, &profile, err);
	if (is_first && ret == -ENOENT)
		drop(pusher, MAX(entry.number - 1, *last + 1), DROP_EXPIRED,
		     "removed from the store first, by --max-size or --max-age");
	else if (is_first && ret && layout_is_damage(ret))
		drop(pusher, entry.number, DROP_DAMAGED, error_text(err, ret));
	else if (is_first && ret)
		return ret;
	if (ret)
		return 0;

	delivery.entry = &entry;
	delivery.profile = profile;
	ret = pusher->backend->type->add(pusher->backend, &delivery, err);
	pusher->sent_bytes = http_sent_bytes(pusher->backend->http);
	pusher->refused_samples = pusher->backend->refused_samples;
	if (ret == -EBADMSG) {
		drop(pusher, entry.number, DROP_REFUSED, error_text(err, ret));
		return 0;
	}
	if (ret) {
		keep_progress(pusher, &delivery.progress);
		return ret;
	}
	*last = entry.number;
	return !delivery.batch_full;
}

static int push_batch(struct pusher *pusher, struct error *err)
{
	struct backend *backend = pusher->backend;
	uint64_t first = pusher->bookmark.number, last = first;
	int ret;

	do
		ret = add_next(pusher, &last, err);
	while (ret > 0 && last - first < BATCH_RECORDINGS_MAX);
	if (ret < 0 || last == first)
		return ret;
	*err = (struct error){ 0 };
	ret = backend->type->flush ? backend->type->flush(backend, err) : 0;
	pusher->sent_bytes = http_sent_bytes(backend->http);
	if (ret)
		return ret;
	pusher->pushed += last - first;
	move_bookmark(pusher, last, (struct part_progress){ 0 });
	if (pusher->failures_in_a_row)
		log_info("pushing to %s works again", pusher_target(pusher));
	pusher->failures_in_a_row = 0;
	pusher->next_failure_warning_ns = 0;
	return 0;
}

static void expire_if_due(struct pusher *pusher)
{
	struct backend *backend = pusher->backend;
	struct time_witness witness;
	struct error err = { 0 };
	int ret;

	if (!backend->type->expire || !pusher->pushed || monotonic_ns() < pusher->next_expiry_ns ||
	    !directory_get_witness(pusher->directory, &witness))
		return;
	pusher->next_expiry_ns =
		monotonic_ns() + EXPIRE_EVERY_NS / 2 + random_number() % EXPIRE_EVERY_NS;
	ret = backend->type->expire(backend, &witness, &err);
	if (!ret)
		log_debug("%s holds nothing beyond its retention", pusher_target(pusher));
	else if (ret != -ECANCELED)
		log_warn("cannot remove old data from %s: %s", pusher_target(pusher),
			 error_text(&err, ret));
}

static int push_backlog(struct pusher *pusher)
{
	struct store_entry next;

	while (directory_after(pusher->directory, pusher->bookmark.number, &next)) {
		struct error err = { 0 };
		int ret = event_is_set(pusher->cancel_fd) ? -ECANCELED : push_batch(pusher, &err);

		if (!ret)
			continue;
		if (ret == -ECANCELED)
			return ret;
		pusher->failures++;
		pusher->failures_in_a_row++;
		log_line(rationed(&pusher->next_failure_warning_ns),
			 "cannot push to %s, so recordings wait in the store: %s",
			 pusher_target(pusher), error_text(&err, ret));
		return ret;
	}
	return 0;
}

/* The random part comes on top of what the server asked for, so agents do not return together. */
static uint64_t retry_wait_ns(const struct pusher *pusher)
{
	uint64_t asked_seconds =
		MIN(pusher->backend->retry_after_seconds, BACKOFF_MAX_NS / NS_PER_SEC);

	return asked_seconds * NS_PER_SEC +
	       pusher_backoff_ns(pusher->failures_in_a_row, random_number());
}

static void *run(void *ctx)
{
	struct pusher *pusher = ctx;

	while (!event_is_set(pusher->finish_fd)) {
		event_clear(pusher->added_fd);
		if (push_backlog(pusher)) {
			event_wait(pusher->finish_fd, -1, retry_wait_ns(pusher));
			continue;
		}
		expire_if_due(pusher);
		if (pusher->backend->endpoint.batch_ns)
			event_wait(pusher->finish_fd, -1, pusher->backend->endpoint.batch_ns);
		event_wait(pusher->finish_fd, pusher->added_fd, EVENT_FOREVER);
	}
	push_backlog(pusher);
	event_set(pusher->ended_fd);
	return NULL;
}

int pusher_new(const char *url, struct pusher **pusher, struct error *err)
{
	struct pusher *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->latest_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	made->added_fd = event_new();
	made->finish_fd = event_new();
	made->cancel_fd = event_new();
	made->ended_fd = event_new();
	ret = MIN(MIN(made->added_fd, made->finish_fd), MIN(made->cancel_fd, made->ended_fd));
	if (ret >= 0)
		ret = backend_open(url, made->cancel_fd, &made->backend, err);
	if (!ret && made->backend->type->keep_up)
		ret = upkeep_new(url, &made->upkeep, err);
	if (ret)
		pusher_free(made, 0);
	else
		*pusher = made;
	return ret;
}

const char *pusher_target(const struct pusher *pusher)
{
	return pusher->backend->endpoint.name;
}

bool pusher_overlaps(const struct pusher *a, const struct pusher *b)
{
	vec_for_each(ours, &a->backend->endpoint.hosts)
		vec_for_each(theirs, &b->backend->endpoint.hosts)
			if (!strcmp(name_bookmark(a, *ours).text, name_bookmark(b, *theirs).text))
				return true;
	return false;
}

/* A new target starts at the oldest recording. Those removed before do not count as dropped. */
static void load_bookmark(struct pusher *pusher)
{
	struct store_entry first = { .number = directory_last_number(pusher->directory) + 1 };
	struct bookmark bookmark = { 0 };

	vec_for_each(host, &pusher->backend->endpoint.hosts) {
		struct bookmark copy = bookmark_load(directory_fd(pusher->directory),
						     name_bookmark(pusher, *host).text);

		if (copy.number >= bookmark.number)
			bookmark = copy;
	}
	directory_after(pusher->directory, 0, &first);
	if (!bookmark.number && first.number > 1)
		bookmark = (struct bookmark){ .number = first.number - 1 };
	move_bookmark(pusher, bookmark.number, bookmark.parts);
}

int pusher_start(struct pusher *pusher, struct directory *directory, struct error *err)
{
	int ret;

	pusher->directory = directory;
	load_bookmark(pusher);
	ret = thread_start(&pusher->thread, "kprof-push", run, pusher, err);
	if (ret)
		pusher->directory = NULL;
	return ret || !pusher->upkeep ? ret : upkeep_start(pusher->upkeep, err);
}

/* Writing a recording mends its text, and one that is sent again must not differ from the first. */
static bool is_stored_unchanged(const struct profile *profile)
{
	for (uint32_t id = 1; id < strtab_count(&profile->strings); id++)
		if (!text_is_clean(profile_string(profile, id), strtab_size(&profile->strings, id)))
			return false;
	return true;
}

void pusher_notify(struct pusher *pusher, struct profile **latest)
{
	const struct backend *backend = pusher->backend;
	struct profile *unused with_cleanup(profile_freep) = NULL;

	if (*latest && backend->type->sends_content && !backend->endpoint.batch_ns &&
	    is_stored_unchanged(*latest)) {
		pthread_mutex_lock(&pusher->latest_lock);
		unused = pusher->latest;
		pusher->latest = take_ptr(*latest);
		pusher->latest_number = directory_last_number(pusher->directory);
		pthread_mutex_unlock(&pusher->latest_lock);
	}
	event_set(pusher->added_fd);
}

void pusher_finish(struct pusher *pusher)
{
	event_set(pusher->finish_fd);
}

void pusher_free(struct pusher *pusher, uint64_t deadline_ns)
{
	upkeep_free(pusher->upkeep);
	if (pusher->directory) {
		uint64_t now_ns = monotonic_ns(), backlog;

		pusher_finish(pusher);
		event_wait(pusher->ended_fd, -1, deadline_ns - MIN(now_ns, deadline_ns));
		event_set(pusher->cancel_fd);
		pthread_join(pusher->thread, NULL);
		backlog = pusher_get_stats(pusher).backlog;
		if (backlog)
			log_info("recordings left for %s until the next start: %" PRIu64,
				 pusher_target(pusher), backlog);
	}
	profile_free(pusher->latest);
	backend_close(pusher->backend);
	close_fd(&pusher->added_fd);
	close_fd(&pusher->finish_fd);
	close_fd(&pusher->cancel_fd);
	close_fd(&pusher->ended_fd);
	free(pusher);
}

struct pusher_stats pusher_get_stats(struct pusher *pusher)
{
	struct pusher_stats stats = { .target = pusher_target(pusher) };
	uint64_t now_ns = realtime_ns();
	struct store_entry first;

	stats.backlog = directory_after(pusher->directory, pusher->done_number, &first);
	if (stats.backlog)
		stats.lag_ns = now_ns - MIN(first.start_ns, now_ns);
	stats.pushed = pusher->pushed;
	stats.sent_bytes = pusher->sent_bytes;
	stats.refused_samples = pusher->refused_samples;
	stats.failures = pusher->failures;
	for (size_t i = 0; i < DROP_COUNT; i++)
		stats.dropped[i] = pusher->dropped[i];
	return stats;
}
