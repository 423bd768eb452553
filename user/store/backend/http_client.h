/*
 * POST requests to a back end, by libcurl, one at a time or several at once. Connections are
 * kept open. TLS is always verified, and redirects are not followed. One thread owns a client.
 */
#pragma once

#include "base/container/buf.h"
#include "store/backend/endpoint.h"

struct http_request {
	const char *host;   /* one of the endpoint's */
	const char *target; /* "/path?query" */
	const char *content_type;
	const struct buf *body;
	bool compress;
	unsigned int timeout_seconds;
	size_t max_answer_bytes;
};

struct http_answer {
	long status;		      /* 0 if none came */
	uint64_t retry_after_seconds; /* from that header; else 0 */
	struct buf body;
};

/* One of several requests that run at once, and what became of it. */
struct http_exchange {
	struct http_request request;
	struct http_answer answer;
	int result; /* as from http_post() */
	struct error error;
};

struct http_client;

/*
 * The endpoint is borrowed. Once `cancel_fd` is readable, requests end with -ECANCELED; it may be
 * -1. Secrets are checked here and read again for each request, so they can be rotated.
 */
int http_client_new(const struct endpoint *endpoint, int cancel_fd, struct http_client **client,
		    struct error *err);
void http_client_free(struct http_client *client);

/* 0 for a status of 2xx, and -EREMOTEIO for any other. The answer starts zeroed. */
int http_post(struct http_client *client, const struct http_request *request,
	      struct http_answer *answer, struct error *err);

/* Runs them all to their ends. All but their requests start zeroed. If it fails, none was sent. */
int http_post_all(struct http_client *client, struct http_exchange *exchanges, size_t count,
		  struct error *err);

/* Describes an answer by a text from its body. `text` is changed, since a secret in it is masked.
 */
void http_describe_answer(const struct http_client *client, struct http_exchange *exchange,
			  char *text);

/* The bytes of all the bodies that were accepted. */
uint64_t http_sent_bytes(const struct http_client *client);

static inline void http_answer_free(struct http_answer *answer)
{
	buf_free(&answer->body);
}

/* Adds text as the value of a query parameter. */
void http_add_encoded(struct buf *buf, const char *text);
