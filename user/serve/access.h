/*
 * Who may have an answer from the HTTP server.
 *
 * A profile tells what every user of a machine runs, so it goes only to those who could read the
 * store anyway, and to holders of the token. On loopback the kernel tells which user is asking
 * (peer.h). Beyond loopback only the token counts.
 */
#pragma once

#include "serve/server.h"

/* How much an answer gives away. */
enum access_level {
	ACCESS_PROFILES, /* what runs on the machine */
	ACCESS_FIGURES,	 /* only kprof's own counters; open to every local user */
	ACCESS_PUBLIC,	 /* nothing; probes carry no token */
};

/* The token and the descriptor are borrowed. */
struct access_rules {
	const char *token; /* or NULL */
	int store_fd;	   /* a directory whose owner and group may have profiles, or -1 */
	bool is_loopback;  /* the address that the server listens on */
	bool is_open;	   /* the operator chose to serve anyone */
};

/*
 * 0 if the request may be answered. Else -EACCES if the token would help, or -EPERM if there is
 * none. The error tells the client how to get in.
 */
int access_check(const struct access_rules *rules, enum access_level level,
		 const struct request *request, struct error *err);
