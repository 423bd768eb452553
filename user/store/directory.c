#include "store/directory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include "base/io/file.h"
#include "base/io/outfile.h"
#include "base/log.h"
#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "store/bookmark.h"

#define BLOCK_BYTES 4096

struct directory {
	int fd, marker_fd;
	struct retention retention;

	pthread_mutex_t lock; /* held to change what follows, and by other threads to read it */
	store_entry_vec entries;
	uint64_t last_number, size_bytes, evicted;
};

static uint64_t size_on_disk(uint64_t size_bytes)
{
	return ALIGN_UP(MAX(size_bytes, 1), BLOCK_BYTES);
}

static int take_lock(struct directory *directory, const char *path, struct error *err)
{
	int fd = openat(directory->fd, LAYOUT_MARKER, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
			LAYOUT_FILE_MODE);
	struct stat st;

	directory->marker_fd = fd;
	if (fd < 0 || fstat(fd, &st))
		return error_sys(err, neg_errno(), "cannot write to the store %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK
			       ? error_set(err, -EBUSY,
					   "another agent is using the store %s: give this one its "
					   "own with --store",
					   path)
			       : error_sys(err, neg_errno(), "cannot lock the store %s", path);
	if (!st.st_size && !file_write_all(fd, LAYOUT_MARKER_TEXT, strlen(LAYOUT_MARKER_TEXT)))
		fsync(fd);
	return layout_check_version(fd, path, err);
}

/* A kill leaves these behind, on a file system without O_TMPFILE. */
static void remove_temporaries(int store_fd, const char *day)
{
	auto_closedir DIR *folder = NULL;

	if (layout_list_folder(store_fd, day, &folder))
		return;
	for (const struct dirent *file; (file = readdir(folder));)
		if (starts_with(file->d_name, OUTFILE_TEMP_PREFIX))
			unlinkat(dirfd(folder), file->d_name, 0);
}

static int load_entries(struct directory *directory)
{
	struct entry_name previous = { 0 };
	int ret = layout_list(directory->fd, 0, 0, &directory->entries);

	if (ret)
		return ret;
	/* A number that a target has passed is never given again, even if its file is gone. */
	directory->last_number = bookmark_highest(directory->fd);
	vec_for_each(entry, &directory->entries) {
		struct entry_name name = layout_name(entry);
		char path[sizeof(name)];
		struct stat st;

		if (strcmp(name.day, previous.day) != 0)
			remove_temporaries(directory->fd, name.day);
		previous = name;
		snprintf(path, sizeof(path), "%s/%s", name.day, name.file);
		if (!fstatat(directory->fd, path, &st, AT_SYMLINK_NOFOLLOW))
			entry->size_bytes = size_on_disk((uint64_t)st.st_size);
		directory->size_bytes += entry->size_bytes;
		directory->last_number = MAX(directory->last_number, entry->number);
	}
	return 0;
}

static int open_top(struct directory *directory, const char *path, struct error *err)
{
	struct stat st;

	directory->fd = file_open_dir_to_fill(path, LAYOUT_DIR_MODE);
	if (directory->fd == -ELOOP)
		return error_set(err, -EPERM,
				 "%s is another user's link: give --store the directory itself",
				 path);
	if (directory->fd < 0)
		return error_sys(err, directory->fd, "cannot make the store %s", path);
	if (fstat(directory->fd, &st))
		return error_sys(err, neg_errno(), "cannot open the store %s", path);
	if (st.st_mode & S_IWOTH)
		return error_set(err, -EPERM,
				 "every user can write to %s, and so could forge its recordings: "
				 "run chmod o-w on it, or choose another --store",
				 path);
	return 0;
}

int directory_open(const char *path, const struct retention *retention,
		   struct directory **directory, struct error *err)
{
	struct directory *made with_cleanup(directory_closep) = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct directory){ .fd = -1,
				    .marker_fd = -1,
				    .retention = *retention,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	ret = open_top(made, path, err) ?: take_lock(made, path, err);
	if (ret)
		return ret;
	ret = load_entries(made);
	if (ret)
		return error_sys(err, ret, "cannot list the store %s", path);
	*directory = take_ptr(made);
	return 0;
}

void directory_close(struct directory *directory)
{
	if (!directory)
		return;
	close_fd(&directory->marker_fd);
	close_fd(&directory->fd);
	vec_free(&directory->entries);
	free(directory);
}

int directory_fd(const struct directory *directory)
{
	return directory->fd;
}

static void remove_file(int store_fd, const struct store_entry *entry)
{
	struct entry_name name = layout_name(entry);
	auto_close int day_fd = layout_open_folder(store_fd, name.day);

	if (day_fd < 0)
		return;
	if (unlinkat(day_fd, name.file, 0) && errno != ENOENT)
		log_warn("cannot remove %s/%s from the store: %m", name.day, name.file);
	unlinkat(store_fd, name.day, AT_REMOVEDIR); /* if that was its last */
}

/* Removes what starts before `before_ns`, and the oldest until `keep_bytes` are left. */
static size_t remove_oldest(struct directory *directory, uint64_t before_ns, uint64_t keep_bytes)
{
	store_entry_vec *entries = &directory->entries;
	size_t kept = 0, removed;

	pthread_mutex_lock(&directory->lock);
	vec_for_each(entry, entries) {
		if (entry->start_ns < before_ns || directory->size_bytes > keep_bytes) {
			remove_file(directory->fd, entry);
			directory->size_bytes -= entry->size_bytes;
		} else {
			entries->items[kept++] = *entry;
		}
	}
	removed = entries->len - kept;
	entries->len = kept;
	pthread_mutex_unlock(&directory->lock);
	return removed;
}

void directory_trim(struct directory *directory, uint64_t now_ns)
{
	const struct retention *retention = &directory->retention;

	if (directory->entries.len)
		remove_oldest(directory, now_ns - MIN(retention->max_age_ns, now_ns),
			      MAX(retention->max_bytes, vec_last(&directory->entries)->size_bytes));
}

static int write_file(int store_fd, const struct store_entry *entry, const struct buf *data)
{
	struct entry_name name = layout_name(entry);
	auto_close int day_fd = layout_open_folder(store_fd, name.day);
	int ret;

	if (day_fd == -ENOENT) {
		if (mkdirat(store_fd, name.day, LAYOUT_DIR_MODE) || fsync(store_fd))
			return neg_errno();
		day_fd = layout_open_folder(store_fd, name.day);
	}
	if (day_fd < 0)
		return day_fd;
	ret = outfile_save(day_fd, name.file, LAYOUT_FILE_MODE, data->data, data->len, true);
	/* It may have failed after the file got its name. What is not counted must not stay. */
	if (ret)
		unlinkat(day_fd, name.file, 0);
	return ret;
}

static int write_making_room(struct directory *directory, const struct store_entry *entry,
			     const struct buf *data)
{
	uint64_t held_bytes = directory->size_bytes;
	int ret = write_file(directory->fd, entry, data);
	size_t evicted;

	if ((ret != -ENOSPC && ret != -EDQUOT) || held_bytes < entry->size_bytes)
		return ret;
	evicted = remove_oldest(directory, 0, held_bytes - entry->size_bytes);
	pthread_mutex_lock(&directory->lock);
	directory->evicted += evicted;
	pthread_mutex_unlock(&directory->lock);
	return write_file(directory->fd, entry, data);
}

int directory_add(struct directory *directory, const struct profile *profile, struct error *err)
{
	struct store_entry entry = { directory->last_number + 1, profile->meta.start_ns, 0 };
	auto_buf struct buf data = { 0 };
	int ret = pprof_encode(profile, &(struct pprof_options){ .packing = PACKING_ZSTD }, &data,
			       NULL);

	if (ret)
		return ret;
	entry.size_bytes = size_on_disk(data.len);
	pthread_mutex_lock(&directory->lock);
	ret = vec_reserve(&directory->entries, 1);
	pthread_mutex_unlock(&directory->lock);
	ret = ret ?: write_making_room(directory, &entry, &data);
	if (ret)
		return error_sys(err, ret, "cannot write to the store");
	pthread_mutex_lock(&directory->lock);
	directory->entries.items[directory->entries.len++] = entry;
	directory->size_bytes += entry.size_bytes;
	directory->last_number = entry.number;
	pthread_mutex_unlock(&directory->lock);
	return 0;
}

size_t directory_after(struct directory *directory, uint64_t number, struct store_entry *first)
{
	size_t index, count;

	pthread_mutex_lock(&directory->lock);
	index = vec_upper_bound(&directory->entries, number, number);
	count = directory->entries.len - index;
	if (count)
		*first = directory->entries.items[index];
	pthread_mutex_unlock(&directory->lock);
	return count;
}

uint64_t directory_last_number(struct directory *directory)
{
	uint64_t number;

	pthread_mutex_lock(&directory->lock);
	number = directory->last_number;
	pthread_mutex_unlock(&directory->lock);
	return number;
}

struct directory_stats directory_get_stats(struct directory *directory)
{
	struct directory_stats stats;

	pthread_mutex_lock(&directory->lock);
	stats = (struct directory_stats){ directory->entries.len, directory->size_bytes,
					  directory->evicted };
	pthread_mutex_unlock(&directory->lock);
	return stats;
}
