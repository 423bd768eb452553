#include "symbols/elf/find/download.h"

#include <elfutils/debuginfod.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/dynlib.h"
#include "base/log.h"
#include "base/text/parse.h"
#include "base/thread.h"

#define PROGRESS_INTERVAL_SECONDS 2

#define DEBUGINFOD_CALLS(X)                                                                        \
	X(debuginfod_begin)                                                                        \
	X(debuginfod_end)                                                                          \
	X(debuginfod_find_debuginfo)                                                               \
	X(debuginfod_find_executable)                                                              \
	X(debuginfod_set_progressfn)
DYNLIB_DEFINE(debuginfod_api, DEBUGINFOD_CALLS, "libdebuginfod1", "libdebuginfod.so.1");

struct download_client {
	struct debuginfod_api api;
	debuginfod_client *handle;
	uint64_t limit_ns;
};

/*
 * A transfer has a thread of its own. libdebuginfod 0.192 calls the progress callback only once a
 * server has answered, so the only way out of a silent server's transfer is to abandon the thread.
 */
struct transfer {
	struct download_client *client;
	struct build_id id;
	bool is_debug;

	pthread_mutex_t lock; /* of the rest */
	struct download_watch watch;
	long total_bytes;
	int stopped; /* -errno once kprof has given up */
	int fd;	     /* or -errno */
	bool is_done;
	bool is_abandoned; /* the thread then frees this, with the client and the descriptor */
};

/*
 * The progress callback could get its user data only by calling libdebuginfod, which is loaded at
 * run time and is out of its reach. So the transfer is passed in here.
 */
static _Thread_local struct transfer *running;

int download_watch_note(struct download_watch *watch, long received, long total_bytes,
			uint64_t now_ns)
{
	/* Until a server answers, libdebuginfod passes a count of its loops in place of bytes. */
	bool is_loop = total_bytes <= 0 && received == watch->received + 1;

	if (received != watch->received && !is_loop) {
		watch->heard_ns = now_ns;
		watch->is_receiving = received > 0;
	}
	watch->received = received;
	if (now_ns > watch->deadline_ns ||
	    now_ns - watch->heard_ns > DOWNLOAD_SILENT_SECONDS_MAX * NS_PER_SEC)
		return -ETIME;
	return MAX(received, total_bytes) > (long)DOWNLOAD_BYTES_MAX ? -EFBIG : 0;
}

static int on_progress(debuginfod_client *handle UNUSED, long received_bytes, long total_bytes)
{
	struct transfer *transfer = running;
	int stopped;

	pthread_mutex_lock(&transfer->lock);
	transfer->total_bytes = total_bytes;
	stopped = transfer->stopped
			  ?: download_watch_note(&transfer->watch, received_bytes, total_bytes,
						 monotonic_ns());
	transfer->stopped = stopped;
	pthread_mutex_unlock(&transfer->lock);
	return stopped;
}

static void show_progress(const struct transfer *transfer, const char *name)
{
	const double received_mb = (double)transfer->watch.received / 1e6;

	if (transfer->total_bytes > 0)
		log_info("debuginfod: %s: %.1f of %.1f MB", name, received_mb,
			 (double)transfer->total_bytes / 1e6);
	else if (transfer->watch.is_receiving)
		log_info("debuginfod: %s: %.1f MB", name, received_mb);
	else
		log_info("debuginfod: %s: waiting for the server", name);
}

static void end_client(struct download_client *client)
{
	if (client)
		client->api.debuginfod_end(client->handle);
	free(client);
}

static int start_client(struct downloader *downloader, struct error *err)
{
	auto_free struct download_client *client = calloc(1, sizeof(*client));
	const char *limit = getenv(DEBUGINFOD_MAXTIME_ENV_VAR);
	int ret = client ? debuginfod_api_load(&client->api, err) : -ENOMEM;

	if (ret)
		return ret;
	client->handle = client->api.debuginfod_begin();
	if (!client->handle)
		return -ENOMEM;
	client->api.debuginfod_set_progressfn(client->handle, on_progress);
	if (!limit || !parse_duration(limit, &client->limit_ns) || !client->limit_ns)
		client->limit_ns = DOWNLOAD_SECONDS_MAX * NS_PER_SEC;
	downloader->client = take_ptr(client);
	return 0;
}

static void *run_transfer(void *ctx)
{
	struct transfer *transfer = ctx;
	const struct debuginfod_api *api = &transfer->client->api;
	bool is_abandoned;
	int fd;

	running = transfer;
	fd = (transfer->is_debug ? api->debuginfod_find_debuginfo
				 : api->debuginfod_find_executable)(
		transfer->client->handle, transfer->id.bytes, transfer->id.size, NULL);
	pthread_mutex_lock(&transfer->lock);
	transfer->fd = fd;
	transfer->is_done = true;
	is_abandoned = transfer->is_abandoned;
	pthread_mutex_unlock(&transfer->lock);
	if (is_abandoned) {
		close_fd(&fd);
		end_client(transfer->client);
		free(transfer);
	}
	return NULL;
}

/* Shows the progress, and returns whether the transfer is now abandoned. */
static bool check_transfer(struct transfer *transfer, const char *name)
{
	struct download_watch *watch = &transfer->watch;
	bool is_abandoned;

	pthread_mutex_lock(&transfer->lock);
	if (!transfer->stopped && !transfer->is_done)
		show_progress(transfer, name);
	transfer->stopped =
		transfer->stopped ?: download_watch_note(watch, watch->received, 0, monotonic_ns());
	/* One that receives ends at its next callback, and removes its partial file. */
	is_abandoned = transfer->stopped == -ETIME && !watch->is_receiving && !transfer->is_done;
	transfer->is_abandoned = is_abandoned;
	pthread_mutex_unlock(&transfer->lock);
	return is_abandoned;
}

static bool joins_soon(pthread_t thread)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += PROGRESS_INTERVAL_SECONDS;
	return !pthread_timedjoin_np(thread, NULL, &until);
}

static int transfer_file(struct downloader *downloader, const struct build_id *id, bool is_debug,
			 const char *name, struct error *err)
{
	auto_free struct transfer *transfer = malloc(sizeof(*transfer));
	const uint64_t now_ns = monotonic_ns();
	pthread_t thread;
	int ret;

	if (!transfer)
		return -ENOMEM;
	*transfer = (struct transfer){
		.client = downloader->client,
		.id = *id,
		.is_debug = is_debug,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.watch = { .deadline_ns = now_ns + downloader->client->limit_ns,
			   .heard_ns = now_ns },
	};
	ret = thread_start(&thread, "download", run_transfer, transfer, err);
	if (ret)
		return ret;
	while (!joins_soon(thread)) {
		if (check_transfer(transfer, name)) {
			pthread_detach(thread);
			downloader->client = NULL;
			transfer = NULL;
			return -ETIME;
		}
	}
	return transfer->fd < 0 && transfer->stopped ? transfer->stopped : transfer->fd;
}

static const char *describe_failure(int code, const struct error *err)
{
	if (code == -EFBIG)
		return "it is over the limit of 8 GiB";
	return code == -ETIME ? "it took too long" : error_text(err, code);
}

int download_file(struct downloader *downloader, const struct build_id *id, bool is_debug,
		  const char *name)
{
	struct error err = { 0 };
	int ret = 0;

	if (monotonic_ns() < downloader->paused_until_ns)
		return -EAGAIN;
	if (!downloader->client)
		ret = start_client(downloader, &err);
	if (!ret)
		ret = transfer_file(downloader, id, is_debug, name, &err);
	if (ret >= 0 || ret == -ENOENT)
		return ret;
	log_warn("debuginfod gave nothing for %s: %s; going on without it", name,
		 describe_failure(ret, &err));
	if (ret != -EFBIG)
		downloader->paused_until_ns = monotonic_ns() + DOWNLOAD_PAUSE_SECONDS * NS_PER_SEC;
	return ret;
}

void downloader_free(struct downloader *downloader)
{
	end_client(take_ptr(downloader->client));
}
