/*
 * The HTTP server, by libmicrohttpd. It knows nothing of profiles: it hands each request to one
 * function, which api.h has. It takes GET and HEAD only, one request for each connection, each on a
 * thread of its own, and bounds them in size, time and number.
 *
 * server_new() takes the port, and server_start() begins to answer. The owner then calls
 * server_tend() until server_free().
 */
#pragma once

#include <netinet/in.h>

#include "base/container/buf.h"
#include "base/error.h"
#include "profile/labels.h"

#define SERVER_CONNECTIONS_MAX 32
#define SERVER_REQUEST_BYTES_MAX (16 * KIB)
#define SERVER_READ_SECONDS 5	/* for the whole request to arrive */
#define SERVER_WRITE_SECONDS 60 /* for the whole answer to be taken */

/* What a page may load: nothing but this server's answers to its queries. */
#define SERVER_PAGE_POLICY                                                                         \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "              \
	"img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'"

struct listen_address {
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	};
	bool is_loopback;
};

/* "PORT" (loopback), "ADDRESS:PORT", "[ADDRESS]:PORT", or ":PORT" for every IPv4 address. */
bool listen_address_parse(const char *text, struct listen_address *address);

struct request {
	const char *path;
	label_vec parameters; /* decoded */
	const char *host;     /* the header, or NULL */
	const char *token; /* a bearer token or a Basic password; "" for any other Authorization; or
			      NULL */
	bool is_forwarded; /* it has a header that proxies add */
	int client_fd; /* not to be read or written; it polls as readable if the client hangs up */
};

struct response {
	unsigned int status;
	const char *content_type;
	struct buf body;
};

/* Runs on any number of threads at once. The response starts as an empty 200 of plain text. */
typedef void server_handler_fn(void *ctx, const struct request *request, struct response *response);

struct server;

/* Takes the address. Connections wait until server_start(). */
int server_new(const struct listen_address *address, struct server **server, struct error *err);
int server_start(struct server *server, server_handler_fn *handler, void *ctx, struct error *err);

/* "ADDRESS:PORT", with the real port if 0 was asked for. */
const char *server_name(const struct server *server);

/* Ends connections that are out of time. Call it about every second. */
void server_tend(struct server *server);

/* Waits for the handlers that are running. */
void server_free(struct server *server);
