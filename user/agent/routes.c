#include "agent/routes.h"

#include "agent/event.h"
#include "agent/page.h"
#include "agent/parameters.h"
#include "agent/state.h"
#include "format/pprof/pprof.h"
#include "serve/access.h"

#define PULLS_MAX 4
#define PAGES_MAX 2
#define STUCK_AFTER_NS (300 * NS_PER_SEC)

typedef int route_fn(struct agent *agent, const struct request *request, struct response *response,
		     struct error *err);

static struct agent_tally get_tally(struct agent *agent)
{
	struct agent_tally tally;

	pthread_mutex_lock(&agent->tally_lock);
	tally = agent->tally;
	pthread_mutex_unlock(&agent->tally_lock);
	return tally;
}

static int answer_health(struct agent *agent, const struct request *request UNUSED,
			 struct response *response, struct error *err)
{
	struct agent_tally tally = get_tally(agent);

	if (tally.last_failed)
		return error_set(err, -EBUSY, "the last recording could not be stored");
	if (monotonic_ns() > tally.last_interval_ns + agent->options->interval_ns + STUCK_AFTER_NS)
		return error_set(err, -EBUSY, "the next recording is long overdue");
	buf_puts(&response->body, "ok\n");
	return 0;
}

static int answer_metrics(struct agent *agent, const struct request *request UNUSED,
			  struct response *response, struct error *err UNUSED)
{
	struct agent_tally tally = get_tally(agent);

	response->content_type = "text/plain; version=0.0.4; charset=utf-8";
	metrics_write(&response->body, &tally, agent->directory, agent->pushers,
		      agent->pusher_count);
	return buf_status(&response->body);
}

static int pull(struct agent *agent, int client_fd, uint64_t seconds, struct buf *body,
		struct error *err)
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
	return ret ?: pprof_encode(profile, &options, body, NULL);
}

static int answer_pull(struct agent *agent, const struct request *request,
		       struct response *response, struct error *err)
{
	uint64_t seconds;
	int ret = parameters_for_pull(&request->parameters, &seconds, err);

	if (ret)
		return ret;
	response->content_type = "application/octet-stream";
	if (agent->pulls++ < PULLS_MAX)
		ret = pull(agent, request->client_fd, seconds, &response->body, err);
	else
		ret = error_set(err, -EAGAIN, "%d profiles are being taken already", PULLS_MAX);
	agent->pulls--;
	return ret;
}

static int answer_page(struct agent *agent, const struct request *request,
		       struct response *response, struct error *err)
{
	int ret;

	if (agent->pages++ < PAGES_MAX)
		ret = page_answer(agent->options->store, agent->directory, request, response, err);
	else
		ret = error_set(err, -EAGAIN, "%d pages are being drawn already", PAGES_MAX);
	agent->pages--;
	return ret;
}

static const struct route {
	const char *path;
	route_fn *answer;
	enum access_level level;
} routes[] = {
	{ "/", answer_page, ACCESS_PROFILES },
	{ "/debug/pprof/profile", answer_pull, ACCESS_PROFILES },
	{ "/healthz", answer_health, ACCESS_PUBLIC },
	{ "/metrics", answer_metrics, ACCESS_FIGURES },
};

static int route(struct agent *agent, const struct request *request, struct response *response,
		 struct error *err)
{
	const struct agent_options *options = agent->options;
	const struct access_rules rules = { options->token, directory_fd(agent->directory),
					    options->listen->is_loopback, options->serves_anyone };

	for (const struct route *it = routes; it < routes + ARRAY_SIZE(routes); it++) {
		if (strcmp(request->path, it->path) != 0)
			continue;
		return access_check(&rules, it->level, request, err)
			       ?: it->answer(agent, request, response, err);
	}
	return error_set(err, -ENOENT, "try /, /debug/pprof/profile, /healthz or /metrics");
}

static unsigned int status_of(int code)
{
	static const struct {
		int code;
		unsigned int status;
	} statuses[] = { { -EINVAL, 400 }, { -EACCES, 401 }, { -EPERM, 403 },
			 { -ENOENT, 404 }, { -EAGAIN, 429 }, { -EBUSY, 503 } };

	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].code == code)
			return statuses[i].status;
	return 500;
}

void routes_answer(void *ctx, const struct request *request, struct response *response)
{
	const char *plain_text = response->content_type;
	struct error err = { 0 };
	int ret = route(ctx, request, response, &err);

	if (!ret)
		return;
	buf_free(&response->body);
	buf_printf(&response->body, "%s\n", error_text(&err, ret));
	response->content_type = plain_text;
	response->status = status_of(ret);
}
