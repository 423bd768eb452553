#include "serve/api.h"

#include <poll.h>

#include "base/clock.h"
#include "serve/hosts.h"
#include "serve/overview.h"
#include "serve/page.h"
#include "serve/profiles.h"
#include "serve/range.h"

#define LOOK_AGAIN_MS 10

static const struct {
	const char *path;
	inquiry_fn *answer;
} queries[] = {
	{ "/api/range", range_answer },
	{ "/api/series", overview_answer_series },
	{ "/api/labels", overview_answer_labels },
	{ "/api/hosts", hosts_answer },
	{ "/api/profile", profiles_answer_sum },
	{ "/api/diff", profiles_answer_diff },
};

static bool try_turn(struct api *api)
{
	unsigned int running = api->queries;

	return running < API_QUERIES_MAX &&
	       atomic_compare_exchange_strong(&api->queries, &running, running + 1);
}

/* A page drops the queries that it no longer needs, so a client that hangs up loses its turn. */
static int wait_for_turn(struct api *api, const struct request *request, struct error *err)
{
	const uint64_t deadline_ns = monotonic_ns() + API_WAIT_SECONDS * NS_PER_SEC;
	struct pollfd client = { .fd = request->client_fd, .events = POLLRDHUP };

	while (!try_turn(api))
		if (monotonic_ns() > deadline_ns || poll(&client, 1, LOOK_AGAIN_MS) > 0)
			return error_set(err, -EAGAIN,
					 "other queries have kept the server busy for %d s",
					 API_WAIT_SECONDS);
	return 0;
}

static int run_query(const struct api *api, inquiry_fn *answer, const struct request *request,
		     struct response *response, struct error *err)
{
	auto_free char *body = NULL;
	size_t size = 0;
	struct inquiry inquiry = { .source = &api->source,
				   .parameters = &request->parameters,
				   .now_ns = realtime_ns(),
				   .deadline_ns = monotonic_ns() + api->source.query_ns,
				   .client_fd = request->client_fd,
				   .out = open_memstream(&body, &size),
				   .content_type = "application/json" };
	int ret;

	if (!inquiry.out)
		return -ENOMEM;
	ret = json_writer_open(&inquiry.json, inquiry.out, JSON_COMPACT)
		      ?: answer(&inquiry, err)
		      ?: json_writer_finish(&inquiry.json);
	json_writer_free(&inquiry.json);
	if (ferror(inquiry.out) | fclose(inquiry.out))
		ret = ret ?: -ENOMEM;
	if (!ret)
		buf_add(&response->body, body, size);
	response->content_type = inquiry.content_type;
	return ret ?: buf_status(&response->body);
}

static int answer_query(struct api *api, inquiry_fn *answer, const struct request *request,
			struct response *response, struct error *err)
{
	int ret = access_check(&api->access, ACCESS_PROFILES, request, err)
			  ?: wait_for_turn(api, request, err);

	if (ret)
		return ret;
	ret = run_query(api, answer, request, response, err);
	api->queries--;
	/* If the source refuses kprof, no password of the client's will help. */
	return ret == -EACCES || ret == -EPERM ? error_prefix(err, -EIO, "the source is closed")
					       : ret;
}

static int dispatch(struct api *api, const struct request *request, struct response *response,
		    struct error *err)
{
	auto_buf struct buf known = { 0 };

	/* The page holds no profile, but its refusal is what makes a browser ask for the token. */
	if (!strcmp(request->path, "/"))
		return access_check(&api->access, ACCESS_PROFILES, request, err)
			       ?: page_answer(response);
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		if (!strcmp(request->path, queries[i].path))
			return answer_query(api, queries[i].answer, request, response, err);
		buf_printf(&known, ", %s", queries[i].path);
	}
	for (const struct api_route *it = api->own_routes; it && it->path; it++) {
		if (!strcmp(request->path, it->path))
			return access_check(&api->access, it->level, request, err)
				       ?: it->answer(api->own_ctx, request, response, err);
		buf_printf(&known, ", %s", it->path);
	}
	return error_set(err, -ENOENT, "the paths here are /%s", buf_str(&known));
}

static unsigned int status_of(int code)
{
	static const struct {
		int code;
		unsigned int status;
	} statuses[] = { { -EINVAL, 400 }, { -E2BIG, 400 },  { -EACCES, 401 }, { -EPERM, 403 },
			 { -ENOENT, 404 }, { -EAGAIN, 429 }, { -EBUSY, 503 } };

	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
		if (statuses[i].code == code)
			return statuses[i].status;
	return 500;
}

void api_answer(void *ctx, const struct request *request, struct response *response)
{
	const char *plain_text = response->content_type;
	struct error err = { 0 };
	int ret = dispatch(ctx, request, response, &err);

	if (!ret)
		return;
	buf_free(&response->body);
	buf_printf(&response->body, "%s\n", error_text(&err, ret));
	response->content_type = plain_text;
	response->status = status_of(ret);
}
