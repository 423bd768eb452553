#include "agent/routes.h"

#include "agent/event.h"
#include "agent/pull_shape.h"
#include "agent/state.h"
#include "base/text/times.h"
#include "format/pprof/pprof.h"
#include "serve/parameters.h"

#define PULLS_MAX 4
#define STUCK_AFTER_NS (300 * NS_PER_SEC)

static struct agent_tally get_tally(struct agent *agent)
{
	struct agent_tally tally;

	pthread_mutex_lock(&agent->tally_lock);
	tally = agent->tally;
	pthread_mutex_unlock(&agent->tally_lock);
	return tally;
}

static int answer_health(void *ctx, const struct request *request UNUSED, struct response *response,
			 struct error *err)
{
	struct agent *agent = ctx;
	struct agent_tally tally = get_tally(agent);

	if (tally.last_failed)
		return error_set(err, -EBUSY, "the last recording could not be stored");
	if (monotonic_ns() > tally.last_interval_ns + agent->options->interval_ns + STUCK_AFTER_NS)
		return error_set(err, -EBUSY, "the next recording is long overdue");
	buf_puts(&response->body, "ok\n");
	return 0;
}

static int answer_metrics(void *ctx, const struct request *request UNUSED,
			  struct response *response, struct error *err UNUSED)
{
	struct agent *agent = ctx;
	struct agent_tally tally = get_tally(agent);

	response->content_type = "text/plain; version=0.0.4; charset=utf-8";
	metrics_write(&response->body, &tally, agent->directory, agent->pushers,
		      agent->pusher_count);
	return buf_status(&response->body);
}

int routes_get_pull_seconds(const label_vec *parameters, uint64_t *seconds, struct error *err)
{
	const char *text = parameters_get(parameters, "seconds", NULL);
	uint64_t ns = PULL_SECONDS_DEFAULT * NS_PER_SEC;

	if (text && times_parse_duration(text, &ns, err))
		return error_prefix(err, -EINVAL, "bad seconds");
	if (!ns || ns % NS_PER_SEC || ns > PULL_SECONDS_MAX * NS_PER_SEC)
		return error_set(err, -EINVAL, "seconds must be a whole number from 1 to %d",
				 PULL_SECONDS_MAX);
	*seconds = ns / NS_PER_SEC;
	return 0;
}

static int pull(struct agent *agent, int client_fd, uint64_t seconds,
		const struct pull_shape *shape, struct buf *body, struct error *err)
{
	struct pprof_options options = { PACKING_GZIP, .standard_only = true };
	struct profile *profile with_cleanup(profile_freep) = NULL;
	struct subscription *subscription;
	int ret = recorder_subscribe(agent->recorder, &subscription, err);

	if (ret)
		return ret;
	if (event_wait(agent->ending_fd, client_fd, seconds * NS_PER_SEC))
		ret = error_set(err, -EBUSY, "the agent is stopping, or the client has hung up");
	else
		ret = recorder_take(agent->recorder, subscription, &profile, err);
	recorder_unsubscribe(agent->recorder, subscription);
	ret = ret ?: labeller_apply(&agent->options->labeller, &profile, err);
	ret = ret ?: pull_shape_apply(shape, &profile, err);
	return ret ?: pprof_encode(profile, &options, body, NULL);
}

static int answer_pull(void *ctx, const struct request *request, struct response *response,
		       struct error *err)
{
	struct pull_shape shape with_cleanup(pull_shape_free) = { 0 };
	struct agent *agent = ctx;
	uint64_t seconds;
	int ret = routes_get_pull_seconds(&request->parameters, &seconds, err)
			  ?: pull_shape_parse(&shape, &request->parameters, err);

	if (ret)
		return ret;
	response->content_type = "application/octet-stream";
	if (agent->pulls++ < PULLS_MAX)
		ret = pull(agent, request->client_fd, seconds, &shape, &response->body, err);
	else
		ret = error_set(err, -EAGAIN, "%d profiles are being taken already", PULLS_MAX);
	agent->pulls--;
	return ret;
}

const struct api_route agent_routes[] = {
	{ "/debug/pprof/profile", ACCESS_PROFILES, answer_pull },
	{ "/healthz", ACCESS_PUBLIC, answer_health },
	{ "/metrics", ACCESS_FIGURES, answer_metrics },
	{ 0 },
};
