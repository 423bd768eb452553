/* The servers that recordings can be pushed to, and queried in. */
#pragma once

#include "profile/inventory.h"
#include "store/http_client.h"
#include "store/layout.h"
#include "store/store.h"

/* One target's connection and state. One thread owns it. */
struct backend {
	const struct backend_type *type;
	struct endpoint endpoint;
	struct http_client *http;
	void *state; /* the type's own */
};

/* One recording on its way to a back end. */
struct delivery {
	const struct store_entry *entry;
	const struct profile *profile;
	uint64_t parts_done; /* skipped, and counted up, where it takes several requests */
	bool batch_full;     /* set when it is time to flush */
};

struct backend_type {
	struct endpoint_kind kind;

	/*
	 * Sends a recording, or adds it to a batch. -EBADMSG if the server will never take it.
	 * After any other failure of this or of `flush`, the whole batch is added again.
	 */
	int (*add)(struct backend *backend, struct delivery *delivery, struct error *err);

	/*
	 * The rest may be NULL. `open` checks the endpoint and makes `state`, without using the
	 * network. `expire` removes what is past the target's retention.
	 */
	int (*open)(struct backend *backend, struct error *err);
	void (*close)(struct backend *backend);
	int (*flush)(struct backend *backend, struct error *err);
	int (*expire)(struct backend *backend, const struct time_witness *witness,
		      struct error *err);
	int (*query)(struct backend *backend, const struct store_query *query,
		     struct profile **profile, struct error *err);
	int (*inventory)(struct backend *backend, struct inventory *inventory, struct error *err);
};

extern const struct backend_type clickhouse_backend, pyroscope_backend;

/* NULL if the URL has no back end's scheme. */
const struct backend_type *backend_type_of(const char *url);

/* -EINVAL for a bad URL. `cancel_fd` is as for http_client_new(). */
int backend_open(const char *url, int cancel_fd, struct backend **backend, struct error *err);
void backend_close(struct backend *backend);
DEFINE_CLEANUP(struct backend *, backend_close);
