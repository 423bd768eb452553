/* kprof serve: the explorer and its queries, over a source that it only reads. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>

#include "base/log.h"
#include "cli/options/groups.h"
#include "cli/options/listening.h"
#include "cli/stop_signals.h"
#include "resolve/resolver.h"
#include "serve/api.h"
#include "store/directory/layout.h"

#define QUERY_NS (60 * NS_PER_SEC)
#define QUERY_STACKS_MAX 2000000
#define TEND_EVERY_MS 1000

struct serve_args {
	struct listening_args listening;
	struct symbol_args symbols;
};

struct service {
	struct listening listening;
	struct api api;
	struct server *server;
	pthread_mutex_t resolver_lock;
	struct resolver *resolver;
};

static void service_free(struct service *service)
{
	server_free(service->server);
	resolver_freep(&service->resolver);
	close_fd(&service->api.access.store_fd);
	listening_free(&service->listening);
}

static int add_names(void *ctx, struct profile *profile, struct error *err)
{
	struct service *service = ctx;
	int ret;

	pthread_mutex_lock(&service->resolver_lock);
	ret = resolver_run(service->resolver, profile, NULL, err);
	pthread_mutex_unlock(&service->resolver_lock);
	return ret;
}

/* The rights on a store are those of all its recordings. A folder's say nothing of its files'. */
static int open_if_store(const char *source)
{
	auto_close int fd = open(source, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && !faccessat(fd, LAYOUT_MARKER, F_OK, 0) ? take_fd(fd) : -1;
}

/* A mistake in the source comes to light now, and not in the browser. */
static int check_source(const char *source, struct error *err)
{
	const struct store_query latest = { .since_ns = realtime_ns(), .takes_folder = true };
	struct store_span span;

	if (!store_is_source(source) && !strstr(source, "://") && access(source, F_OK))
		return error_sys(err, neg_errno(), "cannot open %.600s", source);
	if (!store_is_source(source))
		return usage_error(err, "the source must be an agent's store, a folder of "
					"recordings or a clickhouse:// URL");
	return store_span(source, &latest, &span, err);
}

static int start(struct invocation *call, struct service *service, struct error *err)
{
	const struct serve_args *args = call->args;
	const char *source = call->operands.items[0];
	struct resolver_options naming = { 0 };
	int ret = listening_args_get(&args->listening, &service->listening, err)
			  ?: symbol_args_get(call, &args->symbols, &naming.sources, err)
			  ?: check_source(source, err)
			  ?: resolver_new(&naming, &service->resolver, err)
			  ?: server_new(&service->listening.address, &service->server, err);

	if (ret)
		return ret;
	service->api.access.store_fd = open_if_store(source);
	service->api.source =
		(struct served_source){ .name = source,
					.may_be_folder = service->api.access.store_fd < 0 &&
							 !access(source, F_OK),
					.query_ns = QUERY_NS,
					.max_stacks = QUERY_STACKS_MAX,
					.add_names = add_names,
					.ctx = service };
	service->api.access =
		(struct access_rules){ .token = service->listening.token,
				       .store_fd = service->api.access.store_fd,
				       .is_loopback = service->listening.address.is_loopback,
				       .is_open = args->listening.no_token };
	return server_start(service->server, api_answer, &service->api, err);
}

static int run(struct invocation *call, struct error *err)
{
	struct service service with_cleanup(service_free) = {
		.api.access.store_fd = -1,
		.resolver_lock = PTHREAD_MUTEX_INITIALIZER,
	};
	auto_close int stop_fd = stop_signals_open(0, NULL);
	struct pollfd stop = { .fd = stop_fd, .events = POLLIN };
	int ret = stop_fd < 0 ? stop_fd : start(call, &service, err);

	if (ret)
		return ret;
	log_info("listening on http://%s/", server_name(service.server));
	while (poll(&stop, 1, TEND_EVERY_MS) <= 0) {
		server_tend(service.server);
		if (!service.api.queries)
			malloc_trim(0);
	}
	return 0;
}

const struct command serve_command = {
	.name = "serve",
	.summary = "explore a host's or a fleet's profiles in a browser",
	.usage = "[options] SOURCE",
	.description =
		"Serves the explorer at http://localhost:7070, or where --listen says: cores over "
		"time, flame graphs, comparisons, one function's cost and the health of hosts. Its "
		"queries are a JSON API under /api/. SOURCE is an agent's store, a folder of "
		"recordings, or a clickhouse:// URL. It is only read, and no privileges are "
		"needed.\n"
		"On loopback, profiles go to root, to the user who started it, and to a store's "
		"owner and group. Anyone else needs the token.",
	.examples =
		(const struct command_example[]){
			{ "kprof serve clickhouse://db:8123/kprof", "a fleet" },
			{ "kprof serve ~/profiles --listen 8080", "the recordings in a folder" },
			{ 0 },
		},
	.options =
		(const struct option_use[]){
			{ &listening_group, offsetof(struct serve_args, listening), NULL },
			{ &symbol_group, offsetof(struct serve_args, symbols), NULL },
			{ 0 },
		},
	.args_size = sizeof(struct serve_args),
	.defaults = &(const struct serve_args){ .listening.address = "7070" },
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
