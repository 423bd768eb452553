/*
 * Back ends: the servers that an agent pushes recordings to. Some can also be queried.
 *
 * Each kind is a `struct backend_type`, with a row in backend.c's table, and is chosen by its URL's
 * scheme. A type only turns recordings into requests. Order, retries, bookmarks and metrics are the
 * pusher's (agent/pusher.h), which calls `add` for each recording of a batch and then `flush`.
 */
#pragma once

#include "store/backend/http_client.h"
#include "store/directory/bookmark.h"
#include "store/directory/layout.h"
#include "store/question.h"

/* One target's connection and state. One thread owns it. */
struct backend {
	const struct backend_type *type;
	struct endpoint endpoint;
	struct http_client *http;
	void *state; /* the type's own */

	/* What the server's answers have shown, for a type that uses upload.h. */
	bool is_answering;
	uint64_t oldest_ns; /* it takes no recording that starts before this */
	uint64_t refused_samples;
	uint64_t retry_after_seconds; /* the wait that its last answers asked for */
};

/* One recording on its way to a back end. */
struct delivery {
	const struct store_entry *entry;
	const struct profile *profile;

	/*
	 * For a type that sends a recording in several requests. `add` skips those that are done
	 * and marks further ones, and that is kept across retries and restarts.
	 */
	struct part_progress progress;
	bool batch_full; /* set by `add` to end the batch after this recording */
};

/* The least time between two rounds of upkeep. */
#define UPKEEP_PAUSE_NS NS_PER_SEC

struct upkeep_round {
	bool takes_turns; /* the caller is one of many, of which one at a time should do the work */
	bool has_more;	  /* set if the next round should follow soon */
	bool has_backlog; /* set if enough waits that queries are slowed */
	size_t done;	  /* pieces of work; a round adds to it */
};

/* All but `kind` and `add` may be NULL. */
struct backend_type {
	struct endpoint_kind kind;
	/*
	 * What it sends depends on no order or numbering within a profile. So it may be given a
	 * recording as it was made, and after a failure the same as it is read from the store.
	 */
	bool sends_content;

	/* Checks the endpoint and makes `state`, without using the network; and frees that. */
	int (*open)(struct backend *backend, struct error *err);
	void (*close)(struct backend *backend);

	/*
	 * Sends a recording, or adds it to a batch that `flush` sends. -EBADMSG if the server will
	 * never take it. After any other failure of either, the whole batch is added again.
	 */
	int (*add)(struct backend *backend, struct delivery *delivery, struct error *err);
	int (*flush)(struct backend *backend, struct error *err);

	/* Removes what is past the target's retention. It is called a few times a day. */
	int (*expire)(struct backend *backend, const struct time_witness *witness,
		      struct error *err);

	/* One round of the work that keeps queries fast (agent/upkeep.h). */
	int (*keep_up)(struct backend *backend, struct upkeep_round *round, struct error *err);

	/* Makes the URL a source for store.h. */
	int (*answer)(struct backend *backend, const struct question *question, struct error *err);
};

extern const struct backend_type clickhouse_backend, pyroscope_backend, otlp_backend;

/* NULL if the URL has no back end's scheme. */
const struct backend_type *backend_type_of(const char *url);

/* -EINVAL for a bad URL. `cancel_fd` is as for http_client_new(). */
int backend_open(const char *url, int cancel_fd, struct backend **backend, struct error *err);
void backend_close(struct backend *backend);
DEFINE_CLEANUP(struct backend *, backend_close);
