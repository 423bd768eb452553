#include "symbols/elf/find/download.h"

#include <elfutils/debuginfod.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/dynlib.h"
#include "base/log.h"
#include "base/text/parse.h"

#define PROGRESS_INTERVAL_NS (2 * NS_PER_SEC)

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

struct transfer {
	const char *name;
	struct download_watch watch;
	uint64_t shown_ns;
	int stopped; /* -errno once kprof has given up */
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
	uint64_t now_ns = monotonic_ns();

	transfer->stopped =
		download_watch_note(&transfer->watch, received_bytes, total_bytes, now_ns);
	if (transfer->stopped || now_ns - transfer->shown_ns < PROGRESS_INTERVAL_NS)
		return transfer->stopped;
	transfer->shown_ns = now_ns;
	if (total_bytes > 0)
		log_info("debuginfod: %s: %.1f of %.1f MB", transfer->name,
			 (double)received_bytes / 1e6, (double)total_bytes / 1e6);
	else if (transfer->watch.is_receiving)
		log_info("debuginfod: %s: %.1f MB", transfer->name, (double)received_bytes / 1e6);
	else
		log_info("debuginfod: %s: waiting for the server", transfer->name);
	return 0;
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

static int transfer_file(const struct download_client *client, const struct build_id *id,
			 bool is_debug, const char *name)
{
	uint64_t now_ns = monotonic_ns();
	struct transfer transfer = { .name = name,
				     .watch = { .deadline_ns = now_ns + client->limit_ns,
						.heard_ns = now_ns },
				     .shown_ns = now_ns };
	int fd;

	running = &transfer;
	fd = (is_debug ? client->api.debuginfod_find_debuginfo
		       : client->api.debuginfod_find_executable)(client->handle, id->bytes,
								 id->size, NULL);
	running = NULL;
	return fd < 0 && transfer.stopped ? transfer.stopped : fd;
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
		ret = transfer_file(downloader->client, id, is_debug, name);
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
	if (downloader->client)
		downloader->client->api.debuginfod_end(downloader->client->handle);
	free(take_ptr(downloader->client));
}
