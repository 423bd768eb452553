/*
 * What kprof answers over HTTP about a source of profiles (store/store.h), and to whom.
 *
 * A route is a path, how much its answer gives away, and a function. The routes that need only a
 * source are here: the explorer's page and the queries under /api/, which docs/explorer.md
 * describes. A program adds its own, as the agent does for its metrics. To serve, fill in a
 * `struct api` and give it to server_start() with api_answer(), which finds the route, checks
 * access and turns an error into a status.
 */
#pragma once

#include <stdatomic.h>

#include "serve/access.h"
#include "serve/inquiry.h"

#define API_QUERIES_MAX 2   /* at once */
#define API_WAIT_SECONDS 30 /* for a query's turn */

struct api_route {
	const char *path;
	enum access_level level;

	/*
	 * Runs on any number of threads at once. The client is shown the text of an error: -EINVAL
	 * and -E2BIG are 400, -ENOENT 404, -EAGAIN 429, -EBUSY 503, and others are 500.
	 */
	int (*answer)(void *ctx, const struct request *request, struct response *response,
		      struct error *err);
};

/* All that it points to is borrowed. */
struct api {
	struct served_source source;
	struct access_rules access;
	const struct api_route *own_routes; /* ended by one without a path; or NULL */
	void *own_ctx;			    /* is passed to those */
	atomic_uint queries;		    /* being answered; starts at 0 */
};

/* Its context is a `struct api`. */
server_handler_fn api_answer;
