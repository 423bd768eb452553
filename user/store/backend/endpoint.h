/*
 * An endpoint is a back end's URL, parsed:
 *
 *	KIND[+https]://[USER@]HOST[:PORT][+HOST[:PORT]...][/PATH][?NAME=VALUE&...]
 *
 * All kinds of back end share this grammar, and each describes its own part in a `struct
 * endpoint_kind`. A URL shows in process listings, so one that holds a secret is refused, and no
 *error repeats the URL.
 */
#pragma once

#include "base/container/arena.h"
#include "base/container/vec.h"
#include "base/error.h"

#define ENDPOINT_URL_BYTES_MAX 16384

struct endpoint_kind {
	const char *scheme;
	unsigned int http_port, https_port;		/* for a URL that names none */
	const char *password_variable, *token_variable; /* in the environment */
	bool several_hosts;				/* may be joined with + */
	const char *const *parameters; /* beyond those that all kinds take; ended by NULL */
};

/* What a URL's retention= says. */
struct stated_retention {
	bool is_stated;
	uint64_t keep_ns; /* 0 for "off", which keeps everything */
};

struct endpoint {
	const struct endpoint_kind *kind;
	bool https;
	VEC(const char *) hosts; /* each with its port */
	const char *path;	 /* "" or "/a/b" */
	const char *name; /* for logs and metrics: the URL with no parameter but the tenant */

	/* Each of these is NULL or 0 unless the URL gave it. */
	const char *user, *password_file, *token_file, *tenant, *ca_file, *cluster;
	uint64_t batch_ns;
	struct stated_retention retention;

	struct arena arena;
};

bool endpoint_has_scheme(const char *url, const struct endpoint_kind *kind);

/* `url` has the scheme of `kind`. Free the endpoint after a failure, too. */
int endpoint_parse(const char *url, const struct endpoint_kind *kind, struct endpoint *endpoint,
		   struct error *err);
void endpoint_free(struct endpoint *endpoint);

/* Whether "HOST" or "HOST:PORT" is this machine, by a name or address that only it can reach. */
bool host_is_loopback(const char *host);
