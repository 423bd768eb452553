/*
 * Files from the debuginfod servers that DEBUGINFOD_URLS names, by build ID. libdebuginfod does the
 * transfer and keeps its own cache; this adds limits and progress, and stops asking servers that
 * have failed. The library is loaded at the first download. Zeroed is ready; one thread owns it.
 */
#pragma once

#include "object/build_id.h"

/* A download ends after this long, or as long as DEBUGINFOD_MAXTIME says, or if nothing arrives. */
#define DOWNLOAD_SECONDS_MAX 120
#define DOWNLOAD_SILENT_SECONDS_MAX 15
#define DOWNLOAD_BYTES_MAX (8 * GIB)

/* After a failure other than "not found", the servers are left alone for this long. */
#define DOWNLOAD_PAUSE_SECONDS 600

/* Decides when one download is given up. `heard_ns` starts as the time of its start. */
struct download_watch {
	uint64_t deadline_ns, heard_ns;
	long received;
	bool is_receiving;
};

/* Takes a report of libdebuginfod's progress. 0, -ETIME or -EFBIG. */
int download_watch_note(struct download_watch *watch, long received, long total_bytes,
			uint64_t now_ns);

struct downloader {
	struct download_client *client;
	uint64_t paused_until_ns;
};

/* Returns a descriptor, or -errno. Progress and failures are logged, under `name`. */
int download_file(struct downloader *downloader, const struct build_id *id, bool is_debug,
		  const char *name);
void downloader_free(struct downloader *downloader);
