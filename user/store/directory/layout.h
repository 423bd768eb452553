/*
 * What a store directory holds, in version 1:
 *
 *	kprof-store                                the version; its agent holds a lock on it
 *	2026-03-01/031000.123456789-42.pb.zst      a recording: its start in UTC, and its number
 *	pushed/NAME                                a bookmark for each push target
 *	ages                                       the store's own clock (ages.h); it may be missing
 *	summaries/                                 of finished blocks (summary.h); so may these
 *
 * Numbers count up in the order of writing, whatever the clock does. Anything with another name is
 * not kprof's, and is left alone.
 */
#pragma once

#include "base/clock.h"
#include "base/container/vec.h"
#include "base/error.h"

#define LAYOUT_MARKER "kprof-store"
#define LAYOUT_MARKER_TEXT "kprof store 1\n"
#define LAYOUT_BOOKMARKS "pushed"
#define LAYOUT_AGES "ages"
#define LAYOUT_DIR_MODE 0750
#define LAYOUT_FILE_MODE 0640
#define LAYOUT_BLOCK_BYTES 4096

struct store_entry {
	uint64_t number, start_ns;
	uint64_t size_bytes; /* on disk; a listing leaves it 0 */
};

typedef VEC(struct store_entry) store_entry_vec;

/* Evidence of the present that no jump of the clock changes: a recording's date, and its true age.
 */
struct time_witness {
	uint64_t date_ns, age_ns;
};

/* What a file of this size counts for against the store's limit. */
static inline uint64_t layout_size_on_disk(uint64_t size_bytes)
{
	return ALIGN_UP(MAX(size_bytes, 1), LAYOUT_BLOCK_BYTES);
}

struct entry_name {
	char day[16], file[48];
};

struct entry_name layout_name(const struct store_entry *entry);

/* Whether a file of this name, in a day's folder, is taken for a recording. */
bool layout_is_recording_name(const char *name);

/* Whether `marker_fd` tells of a version that this kprof reads. `path` is for the error. */
int layout_check_version(int marker_fd, const char *path, struct error *err);

/* A folder of the store, never through a link. Its descriptor, or -errno. */
int layout_open_folder(int store_fd, const char *name);
int layout_list_folder(int store_fd, const char *name, DIR **folder);

/* Writes over the start of a small file, which is made if it is missing. Never through a link. */
int layout_overwrite(int folder_fd, const char *name, const void *data, size_t size);

/* The recordings that start in a range, sorted by number. Other days' folders are not read. */
int layout_list(int store_fd, uint64_t since_ns, uint64_t until_ns, store_entry_vec *entries);

struct profile;

/* -ENOENT if retention has removed it. The error names the file. */
int layout_load(int store_fd, const struct store_entry *entry, struct profile **profile,
		struct error *err);

/* Whether layout_load()'s code blames the file, so that reading it again would not help. */
bool layout_is_damage(int code);
