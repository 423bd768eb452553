#include "agent/agent.h"

#include <ctype.h>
#include <inttypes.h>

#include "agent/event.h"
#include "agent/own_memory.h"
#include "agent/routes.h"
#include "agent/state.h"
#include "base/log.h"
#include "profile/view/select.h"

#define TEND_EVERY_NS NS_PER_SEC
#define SUMMARY_SLICE_NS (50 * NS_PER_MS) /* of each time that it tends */
#define QUERY_NS (10 * NS_PER_SEC)
#define QUERY_STACKS_MAX 250000
#define LAST_PUSH_NS (5 * NS_PER_SEC)

static int add_pusher(struct agent *agent, const char *url, struct error *err)
{
	struct pusher **added = &agent->pushers[agent->pusher_count];
	int ret = pusher_new(url, added, err);

	if (ret)
		return ret;
	agent->pusher_count++;
	for (struct pusher **other = agent->pushers; other < added; other++)
		if (pusher_overlaps(*other, *added))
			return error_set(err, -EINVAL, "%s is named twice", pusher_target(*added));
	return 0;
}

int agent_new(const struct agent_options *options, struct agent **agent, struct error *err)
{
	struct agent *made with_cleanup(agent_freep) = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct agent){ .options = options,
				.ending_fd = event_new(),
				.tally_lock = PTHREAD_MUTEX_INITIALIZER };
	ret = MIN(made->ending_fd, 0);
	for (size_t i = 0; !ret && i < options->push_count; i++)
		ret = add_pusher(made, options->push_urls[i], err);
	if (!ret)
		*agent = take_ptr(made);
	return ret;
}

static int start_serving(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;

	agent->api = (struct api){
		.source = { options->store, .query_ns = QUERY_NS, .max_stacks = QUERY_STACKS_MAX },
		.access = { .token = options->token,
			    .store_fd = directory_fd(agent->directory),
			    .is_loopback = options->listen->is_loopback,
			    .is_open = options->serves_anyone },
		.own_routes = agent_routes,
		.own_ctx = agent,
	};
	return server_start(agent->server, api_answer, &agent->api, err);
}

/* The store and the port are taken before sampling starts, since either may be in use. */
int agent_start(struct agent *agent, struct error *err)
{
	const struct agent_options *options = agent->options;
	struct recorder_options sampling = options->recorder;
	int ret = directory_open(options->store, &options->retention, &agent->directory, err);

	own_memory_set_up();
	if (!ret && options->listen)
		ret = server_new(options->listen, &agent->server, err);
	sampling.label_cgroup = sampling.no_task_labels = sampling.resolver.runs_often = true;
	ret = ret ?: recorder_start(&sampling, &agent->recorder, &agent->subscription, err);
	if (ret)
		return ret;
	agent->tally.last_interval_ns = monotonic_ns();
	directory_trim(agent->directory);
	for (size_t i = 0; !ret && i < agent->pusher_count; i++)
		ret = pusher_start(agent->pushers[i], agent->directory, err);
	if (!ret && agent->server)
		ret = start_serving(agent, err);
	return ret;
}

static void announce(const struct agent *agent)
{
	if (agent->server)
		log_info("listening on http://%s/", server_name(agent->server));
	for (size_t i = 0; i < agent->pusher_count; i++)
		log_info("pushing to %s", pusher_target(agent->pushers[i]));
	log_info("recording into %s", agent->options->store);
}

static void count_interval(struct agent *agent, const struct profile *profile, bool failed)
{
	struct agent_tally *tally = &agent->tally;

	pthread_mutex_lock(&agent->tally_lock);
	if (profile)
		health_add(&tally->health, &profile->health);
	if (profile && failed)
		tally->unstored_samples += profile->health.samples;
	tally->stored += !failed;
	tally->unstored += failed;
	tally->last_interval_ns = monotonic_ns();
	tally->last_failed = failed;
	pthread_mutex_unlock(&agent->tally_lock);
}

/* Servers build their own names from a type, and give characters such as ":" a meaning there. */
static int make_type_plain(struct profile *profile)
{
	uint32_t *type = &profile->meta.sources[0].type;
	auto_free char *plain = strdup(profile_string(profile, *type));

	for (char *c = plain; c && *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	return plain ? profile_add_string(profile, plain, type) : -ENOMEM;
}

/* A store's recording has one type, so each source gets its own. */
static int store_sources(struct agent *agent, const struct profile *profile, struct error *err)
{
	const uint32_t count = profile_source_count(profile);
	int ret = 0;

	if (count == 1)
		return directory_add(agent->directory, profile, err);
	for (uint32_t source = 0; !ret && source < count; source++) {
		struct profile *part with_cleanup(profile_freep) = NULL;

		ret = profile_select_source(profile, source, &part, err) ?: make_type_plain(part);
		ret = ret ?: directory_add(agent->directory, part, err);
	}
	return ret;
}

static int store_interval(struct agent *agent, struct error *err)
{
	struct profile *profile with_cleanup(profile_freep) = NULL;
	int ret = recorder_take(agent->recorder, agent->subscription, &profile, err);

	ret = ret ?: labeller_apply(&agent->options->labeller, &profile, err);
	ret = ret ?: store_sources(agent, profile, err);
	directory_trim(agent->directory);
	count_interval(agent, profile, ret);
	if (!ret && profile_source_count(profile) > 1)
		profile_free(take_ptr(profile)); /* it is none of the recordings that were stored */
	for (size_t i = 0; !ret && i < agent->pusher_count; i++)
		pusher_notify(agent->pushers[i], &profile);
	return ret;
}

/* A failure costs this interval and no more. */
void agent_end_interval(struct agent *agent)
{
	bool had_failed = agent->tally.last_failed;
	struct error err = { 0 };
	int ret = store_interval(agent, &err);

	if (ret)
		log_warn("a recording is lost: %s", error_text(&err, ret));
	if (!ret && had_failed)
		log_warn("recordings are stored again; lost so far: %" PRIu64,
			 agent->tally.unstored);
	own_memory_trim(&agent->trimmed_bytes);
}

void agent_tend(struct agent *agent)
{
	struct error err = { 0 };
	int ret = recorder_tend(agent->recorder, &err);

	if (ret)
		log_debug("%s", error_text(&err, ret));
	/* If the store cannot be made again, the next recording fails, and tells why. */
	directory_tend(agent->directory, NULL);
	directory_summarise(agent->directory, SUMMARY_SLICE_NS);
	if (agent->server)
		server_tend(agent->server);
}

static void loop(struct agent *agent, int stop_fd)
{
	uint64_t interval_ns = agent->options->interval_ns;
	uint64_t now_ns = monotonic_ns(), due_ns = now_ns + interval_ns;

	while (!event_wait(stop_fd, recorder_ended_fd(agent->recorder),
			   MIN(due_ns - now_ns, TEND_EVERY_NS))) {
		agent_tend(agent);
		if (monotonic_ns() >= due_ns) {
			agent_end_interval(agent);
			/* An interval that ran late is longer, and is not made up for. */
			due_ns +=
				(monotonic_ns() - due_ns) / interval_ns * interval_ns + interval_ns;
		}
		now_ns = monotonic_ns();
		now_ns = MIN(now_ns, due_ns);
	}
	if (!event_is_set(stop_fd))
		log_info("the target has ended");
}

int agent_run(struct agent *agent, int stop_fd, struct error *err)
{
	int ret = agent_start(agent, err);

	if (ret)
		return ret;
	announce(agent);
	loop(agent, stop_fd);
	event_set(agent->ending_fd);
	recorder_stop(agent->recorder);
	ret = store_interval(agent, err);
	return ret ? error_prefix(err, ret, "the last recording is lost") : 0;
}

void agent_free(struct agent *agent)
{
	uint64_t deadline_ns = monotonic_ns() + LAST_PUSH_NS;

	if (!agent)
		return;
	for (size_t i = 0; i < agent->pusher_count; i++)
		pusher_finish(agent->pushers[i]);
	server_free(agent->server);
	if (agent->recorder)
		recorder_free(agent->recorder);
	for (size_t i = 0; i < agent->pusher_count; i++)
		pusher_free(agent->pushers[i], deadline_ns);
	directory_close(agent->directory);
	close_fd(&agent->ending_fd);
	free(agent);
}
