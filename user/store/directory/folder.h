/*
 * A folder of recordings as a source: the recordings and pprof files in it and below it, such as
 * those of `kprof record`, or several hosts' stores that were copied to one place. Their names tell
 * nothing, so each query reads them all.
 */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

#define FOLDER_DEPTH_MAX 4
#define FOLDER_FILES_MAX 100000

/* A file's path within the folder. */
#define LABEL_FILE "file"

/* Adds the files' paths to `paths`. Links and names that start with a dot are passed over. */
int folder_list(int folder_fd, struct strtab *paths);

/*
 * Reads one of them. Samples get LABEL_FILE, and the host and service that an agent would have
 * given them. A profile that does not say when it started is dated by its file.
 */
int folder_load(int folder_fd, const char *path, struct profile **profile, struct error *err);
