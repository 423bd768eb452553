/*
 * One request under /api/, while it is answered. It has had its turn, and its time limit runs. The
 * answer is written to `out`, as JSON through `json` unless the route sets another content type.
 */
#pragma once

#include "base/text/json.h"
#include "serve/parameters.h"
#include "serve/server.h"

/* What is served, and within which limits. All that it points to is borrowed. */
struct served_source {
	const char *name; /* as store.h takes it */
	bool may_be_folder;
	uint64_t query_ns; /* for one request */
	size_t max_stacks; /* in one profile */

	/* Adds names to a sum before it is shown, on any thread; or NULL. */
	int (*add_names)(void *ctx, struct profile *profile, struct error *err);
	void *ctx;
};

struct inquiry {
	const struct served_source *source;
	const label_vec *parameters;
	uint64_t now_ns, deadline_ns;
	int client_fd;

	FILE *out;
	struct json_writer json;
	const char *content_type;
};

typedef int inquiry_fn(struct inquiry *inquiry, struct error *err);

/* A query of everything, with the source's limits. */
struct store_query inquiry_limits(const struct inquiry *inquiry);

/* The same, narrowed by the parameters. `side` is as for parameters_get_choice(). */
int inquiry_get_choice(const struct inquiry *inquiry, const char *side, struct choice *choice,
		       struct error *err);

/* Appends why a query matches no samples: what there is, and the nearest match. */
void inquiry_explain(const struct inquiry *inquiry, const struct store_query *query,
		     struct buf *text);

/* The same for a label's key, if no sample in the query's range has it. */
void inquiry_explain_key(const struct inquiry *inquiry, const struct store_query *query,
			 const char *key, struct buf *text);

/* Writes a moment or a length, in seconds. */
void inquiry_put_time(struct inquiry *inquiry, const char *key, uint64_t time_ns);

/* Writes the members that tell how well something was recorded. `profile`, if any, gives fixes. */
void inquiry_put_health(struct inquiry *inquiry, const struct health *health,
			const struct profile *profile);
