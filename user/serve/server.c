#include "serve/server.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <netdb.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/dynlib.h"
#include "base/text/parse.h"

/* clang-format off */
#define HTTPD_CALLS(X)                                                                             \
	X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_get_connection_info)                          \
	X(MHD_get_connection_values_n) X(MHD_lookup_connection_value)                              \
	X(MHD_basic_auth_get_username_password) X(MHD_free) X(MHD_create_response_from_buffer)     \
	X(MHD_add_response_header) X(MHD_queue_response) X(MHD_destroy_response)
/* clang-format on */
DYNLIB_DEFINE(httpd_api, HTTPD_CALLS, "libmicrohttpd12", "libmicrohttpd.so.12");

/* libmicrohttpd only times out silence, so a client that trickles needs a deadline of ours. */
struct deadline {
	int fd;
	uint64_t time_ns; /* 0 marks a free slot */
};

struct server {
	struct httpd_api api;
	int listen_fd; /* until the daemon takes it */
	char name[INET6_ADDRSTRLEN + 16];
	struct MHD_Daemon *daemon;
	server_handler_fn *handler;
	void *ctx;

	pthread_mutex_t lock;
	struct deadline deadlines[2 * SERVER_CONNECTIONS_MAX]; /* with room for closing ones */
};

bool listen_address_parse(const char *text, struct listen_address *address)
{
	const char *colon = strrchr(text, ':');
	size_t len = colon ? (size_t)(colon - text) : 0;
	struct listen_address found = { .v4.sin_family = AF_INET };
	char host[INET6_ADDRSTRLEN + 2] = "127.0.0.1";
	uint64_t port;

	if (!parse_dec(colon ? colon + 1 : text, &port) || port > UINT16_MAX || len >= sizeof(host))
		return false;
	if (colon && strncmp(text, "localhost:", len + 1) != 0)
		snprintf(host, sizeof(host), "%.*s", (int)len, text);
	if (len > 2 && host[0] == '[' && host[len - 1] == ']') {
		host[len - 1] = '\0';
		found.v6 = (struct sockaddr_in6){ AF_INET6, .sin6_port = htons((uint16_t)port) };
		if (inet_pton(AF_INET6, host + 1, &found.v6.sin6_addr) != 1)
			return false;
		found.is_loopback = IN6_IS_ADDR_LOOPBACK(&found.v6.sin6_addr);
	} else {
		found.v4.sin_port = htons((uint16_t)port);
		if (*host && inet_pton(AF_INET, host, &found.v4.sin_addr) != 1)
			return false;
		found.is_loopback =
			ntohl(found.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	}
	*address = found;
	return true;
}

static void set_name(struct server *server, const struct listen_address *address)
{
	char host[INET6_ADDRSTRLEN] = "", port[8] = "";

	getnameinfo(&address->any, sizeof(address->v6), host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(server->name, sizeof(server->name), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
		 port);
}

static int open_socket(struct server *server, struct listen_address address, struct error *err)
{
	int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	socklen_t size = sizeof(address.v6);

	server->listen_fd = fd;
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, &address.any, size) || listen(fd, SERVER_CONNECTIONS_MAX) ||
	    getsockname(fd, &address.any, &size)) {
		int ret = neg_errno();

		set_name(server, &address);
		return error_sys(err, ret, "cannot listen on %s", server->name);
	}
	set_name(server, &address);
	return 0;
}

int server_new(const struct listen_address *address, struct server **server, struct error *err)
{
	struct server *made = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct server){ .listen_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
	ret = httpd_api_load(&made->api, err) ?: open_socket(made, *address, err);
	if (ret)
		server_free(made);
	else
		*server = made;
	return ret;
}

const char *server_name(const struct server *server)
{
	return server->name;
}

static int socket_of(const struct server *server, struct MHD_Connection *connection)
{
	return server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
		->connect_fd;
}

/*
 * Gives a new connection a deadline, and frees that at its end. libmicrohttpd calls this before it
 * closes the socket, so server_tend() never shuts down a descriptor that has been reused.
 */
static void on_connection(void *ctx, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode event)
{
	struct server *server = ctx;
	struct deadline *deadline = *slot;

	pthread_mutex_lock(&server->lock);
	if (deadline)
		deadline->time_ns = 0;
	for (size_t i = 0;
	     event == MHD_CONNECTION_NOTIFY_STARTED && !*slot && i < ARRAY_SIZE(server->deadlines);
	     i++) {
		deadline = &server->deadlines[i];
		if (deadline->time_ns)
			continue;
		deadline->fd = socket_of(server, connection);
		deadline->time_ns = monotonic_ns() + SERVER_READ_SECONDS * NS_PER_SEC;
		*slot = deadline;
	}
	pthread_mutex_unlock(&server->lock);
}

static void set_deadline(struct server *server, struct MHD_Connection *connection, uint64_t time_ns)
{
	struct deadline *deadline =
		server->api.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;

	pthread_mutex_lock(&server->lock);
	if (deadline)
		deadline->time_ns = time_ns;
	pthread_mutex_unlock(&server->lock);
}

void server_tend(struct server *server)
{
	uint64_t now_ns = monotonic_ns();

	pthread_mutex_lock(&server->lock);
	for (size_t i = 0; i < ARRAY_SIZE(server->deadlines); i++)
		if (server->deadlines[i].time_ns && server->deadlines[i].time_ns < now_ns)
			shutdown(server->deadlines[i].fd, SHUT_RDWR);
	pthread_mutex_unlock(&server->lock);
}

static enum MHD_Result add_parameter(void *ctx, enum MHD_ValueKind kind UNUSED, const char *key,
				     size_t key_size, const char *value, size_t value_size)
{
	label_vec *parameters = ctx;

	value = value ?: "";
	if (strlen(key) != key_size || strlen(value) != value_size)
		return MHD_NO;
	return vec_push(parameters, (struct label){ key, value }) ? MHD_NO : MHD_YES;
}

static bool is_forwarded(const struct httpd_api *api, struct MHD_Connection *connection)
{
	static const char *const headers[] = { "Forwarded", "X-Forwarded-For", "X-Real-IP", "Via" };

	for (size_t i = 0; i < ARRAY_SIZE(headers); i++)
		if (api->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, headers[i]))
			return true;
	return false;
}

static void run_handler(struct server *server, struct MHD_Connection *connection, const char *path,
			struct response *response)
{
	const struct httpd_api *api = &server->api;
	const char *authorization =
		api->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization");
	char *password = NULL;
	char *user = api->MHD_basic_auth_get_username_password(connection, &password);
	struct request request = {
		.path = path,
		.host = api->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host"),
		.token = password
				 ?: authorization ? ""
						  : NULL,
		.is_forwarded = is_forwarded(api, connection),
		.client_fd = socket_of(server, connection),
	};
	int count = api->MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND,
						     add_parameter, &request.parameters);

	if (authorization && !strncasecmp(authorization, "Bearer ", strlen("Bearer ")))
		request.token = authorization + strlen("Bearer ");
	if ((size_t)count == request.parameters.len) {
		server->handler(server->ctx, &request, response);
	} else {
		response->status = MHD_HTTP_BAD_REQUEST;
		buf_puts(&response->body, "a parameter is not text\n");
	}
	vec_free(&request.parameters);
	api->MHD_free(user);
	api->MHD_free(password);
}

static enum MHD_Result send_response(const struct httpd_api *api, struct MHD_Connection *connection,
				     const struct response *response)
{
	const struct label headers[] = {
		{ "Content-Type", response->content_type },
		{ "Content-Security-Policy", SERVER_PAGE_POLICY "; frame-ancestors 'none'" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Cache-Control", "no-store" },
		{ "Connection", "close" },
		{ "Allow", "GET, HEAD" },
		{ "WWW-Authenticate",
		  response->status == MHD_HTTP_UNAUTHORIZED ? "Basic realm=\"kprof\"" : NULL },
	};
	struct MHD_Response *answer = api->MHD_create_response_from_buffer(
		response->body.len, response->body.data, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result = answer && !response->body.failed ? MHD_YES : MHD_NO;

	for (size_t i = 0; result && i < ARRAY_SIZE(headers); i++)
		if (headers[i].value)
			result = api->MHD_add_response_header(answer, headers[i].key,
							      headers[i].value);
	if (result)
		result = api->MHD_queue_response(connection, response->status, answer);
	if (answer)
		api->MHD_destroy_response(answer);
	return result;
}

/* Answers as soon as the headers are in, so a request's body is never read. */
static enum MHD_Result on_request(void *ctx, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version UNUSED,
				  const char *upload UNUSED, size_t *upload_size UNUSED,
				  void **state UNUSED)
{
	struct response response = { MHD_HTTP_OK, "text/plain; charset=utf-8", { 0 } };
	struct server *server = ctx;
	enum MHD_Result result;

	set_deadline(server, connection, UINT64_MAX);
	if (!strcmp(method, "GET") || !strcmp(method, "HEAD"))
		run_handler(server, connection, path, &response);
	else
		response.status = MHD_HTTP_METHOD_NOT_ALLOWED;
	set_deadline(server, connection, monotonic_ns() + SERVER_WRITE_SECONDS * NS_PER_SEC);
	result = send_response(&server->api, connection, &response);
	buf_free(&response.body);
	return result;
}

int server_start(struct server *server, server_handler_fn *handler, void *ctx, struct error *err)
{
	server->handler = handler;
	server->ctx = ctx;
	/* clang-format off */
	server->daemon = server->api.MHD_start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
		0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, take_fd(server->listen_fd),
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int)SERVER_CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, SERVER_REQUEST_BYTES_MAX,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_END);
	/* clang-format on */
	return server->daemon ? 0 : error_set(err, -EIO, "cannot serve HTTP on %s", server->name);
}

void server_free(struct server *server)
{
	if (!server)
		return;
	if (server->daemon)
		server->api.MHD_stop_daemon(server->daemon);
	close_fd(&server->listen_fd);
	free(server);
}
