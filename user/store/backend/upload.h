/*
 * An upload sends one recording in parts, to a server that limits a request's size and adds up all
 * that it is sent.
 *
 * Each part is a request of its own, so the server's answer is about exactly that part, and a retry
 * repeats none that was taken. Up to 64 run at once, because Pyroscope answers only when it next
 * flushes, twice a second. The parts of a recording come in the same order on every attempt; their
 * numbers are what the bookmark keeps (struct part_progress).
 */
#pragma once

#include "store/backend/backend.h"

/* Pyroscope's default. It would cut a deeper stack's leaf end, and leave no mark. */
#define UPLOAD_DEPTH_MAX 1000

enum verdict {
	VERDICT_TAKEN,
	VERDICT_REFUSED, /* for good */
	VERDICT_RETRY,
};

struct upload_protocol {
	const char *path, *content_type;
	bool compress;
	/* A part holds one service, and its samples lack that label. It always holds one source. */
	bool splits_services;

	/* Makes a request's body. `plain_bytes` gets its size without any compression. */
	int (*encode)(const struct profile *part, const char *service, struct buf *body,
		      size_t *plain_bytes);

	/*
	 * Judges an answer, and may reword the exchange's error. It does not see those that ask for
	 * a retry in any protocol, such as 401.
	 */
	enum verdict (*judge)(const struct backend *backend, struct http_exchange *exchange);
};

/* The whole of a back end's `add`. */
int upload_recording(struct backend *backend, const struct upload_protocol *protocol,
		     struct delivery *delivery, struct error *err);
