#include "agent/upkeep.h"

#include "agent/event.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/backend/backend.h"

#define REST_NS (15 * NS_PER_SEC)
#define REST_WITHOUT_BACKLOG_NS (120 * NS_PER_SEC) /* well within a ClickHouse lease */
#define REST_AFTER_FAILURE_NS (120 * NS_PER_SEC)
#define WARN_EVERY_NS (NS_PER_DAY / 4)

struct upkeep {
	struct backend *backend;
	pthread_t thread;
	bool has_started;
	int cancel_fd;
	uint64_t next_warning_ns;
};

uint64_t upkeep_rest_ns(const struct upkeep_round *round, bool has_failed)
{
	if (round->has_more)
		return UPKEEP_PAUSE_NS;
	return round->has_backlog || has_failed ? REST_NS : REST_WITHOUT_BACKLOG_NS;
}

/* Returns how long to rest. The pusher reports a server that is down, and makes missing tables. */
static uint64_t run_round(struct upkeep *upkeep)
{
	struct upkeep_round round = { .takes_turns = true };
	struct backend *backend = upkeep->backend;
	struct error err = { 0 };
	int ret = backend->type->keep_up(backend, &round, &err);
	bool warns = monotonic_ns() >= upkeep->next_warning_ns;

	if (!ret || ret == -ECOMM || ret == -ENOENT || ret == -ECANCELED)
		return upkeep_rest_ns(&round, ret);
	if (warns)
		upkeep->next_warning_ns = monotonic_ns() + WARN_EVERY_NS;
	log_line(warns ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
		 "%s gets no rollups for now, so long ranges will be slow: %s",
		 backend->endpoint.name, error_text(&err, ret));
	return REST_AFTER_FAILURE_NS;
}

static void *run(void *ctx)
{
	struct upkeep *upkeep = ctx;

	for (uint64_t rest_ns = UPKEEP_PAUSE_NS; !event_wait(upkeep->cancel_fd, -1, rest_ns);)
		rest_ns = run_round(upkeep);
	return NULL;
}

int upkeep_new(const char *url, struct upkeep **upkeep, struct error *err)
{
	struct upkeep *made = calloc(1, sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	made->cancel_fd = event_new();
	ret = MIN(made->cancel_fd, 0) ?: backend_open(url, made->cancel_fd, &made->backend, err);
	if (ret)
		upkeep_free(made);
	else
		*upkeep = made;
	return ret;
}

int upkeep_start(struct upkeep *upkeep, struct error *err)
{
	int ret = thread_start(&upkeep->thread, "kprof-upkeep", run, upkeep, err);

	upkeep->has_started = !ret;
	return ret;
}

void upkeep_free(struct upkeep *upkeep)
{
	if (!upkeep)
		return;
	if (upkeep->has_started) {
		event_set(upkeep->cancel_fd);
		pthread_join(upkeep->thread, NULL);
	}
	backend_close(upkeep->backend);
	close_fd(&upkeep->cancel_fd);
	free(upkeep);
}
