#include "store/directory/directory.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include "base/io/file.h"
#include "base/io/outfile.h"
#include "base/io/sudo.h"
#include "base/log.h"
#include "base/text/text.h"
#include "format/pprof/pprof.h"
#include "store/directory/ages.h"
#include "store/directory/bookmark.h"
#include "store/directory/summariser.h"

/* A listing takes microseconds for each recording, so a large store is listed less often. */
#define LIST_EVERY_NS (600 * NS_PER_SEC)
#define LIST_EVERY_NS_PER_RECORDING NS_PER_SEC

/* Ages are checked so many times within the greatest age: every 5 minutes for a week. */
#define AGE_CHECKS 2000

struct directory {
	char *path, *marker_path;
	int fd, marker_fd; /* the marker holds the lock that keeps other agents out */
	struct stat marker;
	struct retention retention;
	uint64_t listed_ns;  /* when `entries` was last read from the disk, by monotonic_ns() */
	uint64_t trimmed_ns; /* when retention was last applied, by the store's clock */
	bool was_trimmed;
	struct summariser summariser;

	pthread_mutex_t lock; /* held to change what follows, and by other threads to read it */
	store_entry_vec entries;
	struct ages ages;
	uint64_t last_number, evicted;
	uint64_t size_bytes, summary_bytes; /* of the recordings, and of their summaries */
};

static struct clock_reading read_clocks(const struct directory *directory)
{
	return (directory->retention.read_clocks ?: clock_reading_now)();
}

static bool stat_entry(int store_fd, const struct store_entry *entry, struct stat *st)
{
	struct entry_name name = layout_name(entry);
	char path[sizeof(name)];

	snprintf(path, sizeof(path), "%s/%s", name.day, name.file);
	return !fstatat(store_fd, path, st, AT_SYMLINK_NOFOLLOW);
}

/* Whether an entry is the first of its day's folder, or follows one of another day. */
static bool starts_day(const store_entry_vec *entries, const struct store_entry *entry)
{
	return entry == entries->items ||
	       entry[-1].start_ns / NS_PER_DAY != entry->start_ns / NS_PER_DAY;
}

/* Returns the marker's descriptor, or -errno. */
static int take_lock(int store_fd, const char *path, struct stat *st, struct error *err)
{
	auto_close int fd = openat(store_fd, LAYOUT_MARKER,
				   O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, LAYOUT_FILE_MODE);

	if (fd < 0 || fstat(fd, st))
		return error_sys(err, neg_errno(), "cannot write to the store %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB))
		return errno == EWOULDBLOCK
			       ? error_set(err, -EBUSY,
					   "another agent is using the store %s: give this one its "
					   "own with --store",
					   path)
			       : error_sys(err, neg_errno(), "cannot lock the store %s", path);
	if (!st->st_size && !file_write_all(fd, LAYOUT_MARKER_TEXT, strlen(LAYOUT_MARKER_TEXT)))
		fsync(fd);
	return layout_check_version(fd, path, err) ?: take_fd(fd);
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

/* How many of the `known` recordings are not among those `found`. Both are sorted by number. */
static size_t count_missing(const store_entry_vec *known, const store_entry_vec *found)
{
	size_t missing = 0;

	vec_for_each(entry, known) {
		size_t end = vec_upper_bound(found, number, entry->number);

		missing += !end || found->items[end - 1].number != entry->number;
	}
	return missing;
}

/* Replaces the list of recordings with what is on the disk, and logs those that have gone. */
static int list_entries(struct directory *directory, struct error *err)
{
	store_entry_vec found auto_vec = { 0 };
	store_entry_vec known = directory->entries;
	/* A number that a target has passed is never given again, even if its file is gone. */
	uint64_t last_number = bookmark_highest(directory->fd), size_bytes = 0;
	int ret = layout_list(directory->fd, 0, 0, &found);
	size_t missing = count_missing(&known, &found);

	if (ret)
		return error_sys(err, ret, "cannot list the store %s", directory->path);
	vec_for_each(entry, &found) {
		struct stat st;

		if (starts_day(&found, entry))
			remove_temporaries(directory->fd, layout_name(entry).day);
		if (stat_entry(directory->fd, entry, &st))
			entry->size_bytes = layout_size_on_disk((uint64_t)st.st_size);
		size_bytes += entry->size_bytes;
		last_number = MAX(last_number, entry->number);
	}
	if (missing)
		log_warn("something else removed %zu recording%s from the store %s", missing,
			 missing == 1 ? "" : "s", directory->path);
	pthread_mutex_lock(&directory->lock);
	directory->entries = found;
	directory->size_bytes = size_bytes;
	directory->last_number = MAX(directory->last_number, last_number);
	pthread_mutex_unlock(&directory->lock);
	found = known; /* to be freed */
	directory->listed_ns = monotonic_ns();
	return 0;
}

/* Makes the directory if need be, and returns its descriptor, or -errno. */
static int open_top(const char *path, struct error *err)
{
	auto_close int fd = file_open_dir_to_fill(path, LAYOUT_DIR_MODE);
	struct stat st;

	if (fd == -ELOOP)
		return error_set(err, -EPERM,
				 "%s leads through another user's link: give --store the directory "
				 "itself",
				 path);
	if (fd < 0)
		return error_sys(err, fd, "cannot make the store %s", path);
	if (fstat(fd, &st))
		return error_sys(err, neg_errno(), "cannot open the store %s", path);
	if (st.st_mode & S_IWOTH)
		return error_set(err, -EPERM,
				 "every user can write to %s, and so could forge its recordings: "
				 "run chmod o-w on it, or choose another --store",
				 path);
	return take_fd(fd);
}

/* The store's owner may read its profiles, so nobody becomes that by making it while it is gone. */
static bool has_fitting_owner(int fd, int earlier_fd)
{
	struct stat now, earlier;

	return earlier_fd < 0 || (!fstat(fd, &now) && !fstat(earlier_fd, &earlier) &&
				  (now.st_uid == earlier.st_uid || sudo_trusts(now.st_uid)));
}

/* Opens, locks and lists whatever is at the store's path now. */
static int attach(struct directory *directory, struct error *err)
{
	auto_close int marker_fd = -1;
	auto_close int fd = open_top(directory->path, err);
	int ret;

	close_fd(&directory->marker_fd);
	if (fd < 0)
		return fd;
	if (!has_fitting_owner(fd, directory->fd))
		return error_set(err, -EPERM, "another user has replaced the store %s",
				 directory->path);
	marker_fd = take_lock(fd, directory->path, &directory->marker, err);
	if (marker_fd < 0)
		return marker_fd;
	/* Other threads are using the descriptor, so it keeps its number. */
	if (directory->fd < 0)
		directory->fd = take_fd(fd);
	else if (dup3(fd, directory->fd, O_CLOEXEC) < 0)
		return error_sys(err, neg_errno(), "cannot open the store %s", directory->path);
	ret = list_entries(directory, err);
	if (!ret)
		directory->marker_fd = take_fd(marker_fd);
	return ret;
}

/* A store without a clock of its own has last seen the time when it was last written to. */
static void load_ages(struct directory *directory)
{
	struct clock_reading now = read_clocks(directory);
	uint64_t seen_ns = now.wall_ns;
	struct stat st;

	if (directory->entries.len && stat_entry(directory->fd, vec_last(&directory->entries), &st))
		seen_ns = MIN(seen_ns, timespec_ns(st.st_mtim));
	ages_load(&directory->ages, directory->fd, seen_ns, now);
}

int directory_open(const char *path, const struct retention *retention,
		   struct directory **directory, struct error *err)
{
	struct directory *made with_cleanup(directory_closep) = malloc(sizeof(*made));
	int ret;

	if (!made)
		return -ENOMEM;
	*made = (struct directory){ .path = strdup(path),
				    .fd = -1,
				    .marker_fd = -1,
				    .retention = *retention,
				    .lock = PTHREAD_MUTEX_INITIALIZER };
	if (asprintf(&made->marker_path, "%s/" LAYOUT_MARKER, path) < 0)
		made->marker_path = NULL;
	ret = made->path && made->marker_path ? attach(made, err) : -ENOMEM;
	if (ret)
		return ret;
	load_ages(made);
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
	summariser_free(&directory->summariser);
	free(directory->marker_path);
	free(directory->path);
	free(directory);
}

/* Whether the marker at the store's path is still the one that this agent has locked. */
static bool is_attached(const struct directory *directory)
{
	struct stat found;

	if (directory->marker_fd < 0)
		return false;
	if (lstat(directory->marker_path, &found))
		return errno != ENOENT; /* a lack of memory, say, proves nothing */
	return found.st_dev == directory->marker.st_dev && found.st_ino == directory->marker.st_ino;
}

int directory_tend(struct directory *directory, struct error *err)
{
	int ret;

	if (is_attached(directory))
		return 0;
	ret = attach(directory, err);
	if (!ret)
		log_warn("the store %s was emptied or replaced, and has been set up again",
			 directory->path);
	return ret;
}

/* The index of the next day's first entry. If the clock was set back, of some later entry. */
static size_t next_day(const store_entry_vec *entries, size_t index)
{
	const store_entry_vec rest = { .items = entries->items + index + 1,
				       .len = entries->len - index - 1 };
	const uint64_t day = entries->items[index].start_ns / NS_PER_DAY;

	return index + 1 + vec_upper_bound(&rest, start_ns, (day + 1) * NS_PER_DAY - 1);
}

/*
 * Notices recordings that something else has removed. Looking for the newest and for the first of
 * each day shows most removals at once; a whole listing now and then shows the rest.
 */
static void check_entries(struct directory *directory)
{
	const store_entry_vec *entries = &directory->entries;
	struct stat st;
	bool is_due = monotonic_ns() - directory->listed_ns >
			      MAX(LIST_EVERY_NS, entries->len * LIST_EVERY_NS_PER_RECORDING) ||
		      (entries->len && !stat_entry(directory->fd, vec_last(entries), &st));

	for (size_t i = 0; !is_due && i < entries->len; i = next_day(entries, i))
		is_due = !stat_entry(directory->fd, &entries->items[i], &st);
	if (is_due)
		list_entries(directory, NULL);
}

/* Advances the store's clock and saves it, after noting the recording `added` unless that is NULL.
 */
static void update_ages(struct directory *directory, const struct store_entry *added,
			uint64_t duration_ns)
{
	int ret;

	pthread_mutex_lock(&directory->lock);
	ages_advance(&directory->ages, read_clocks(directory));
	if (directory->entries.len)
		ages_forget_before(&directory->ages, directory->entries.items[0].number);
	if (added)
		ages_add(&directory->ages, added, duration_ns);
	pthread_mutex_unlock(&directory->lock);
	ret = ages_save(&directory->ages, directory->fd);
	if (ret)
		log_debug("cannot save the store's clock: %s", strerror(-ret));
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
	unlinkat(store_fd, name.day, AT_REMOVEDIR); /* fails unless the day is now empty */
}

/* Whether a recording must go, while `left_bytes` are in the store. */
static bool is_beyond(const struct directory *directory, const struct store_entry *entry,
		      uint64_t left_bytes, struct retention limits)
{
	return left_bytes > limits.max_bytes ||
	       ages_get_ns(&directory->ages, entry) > limits.max_age_ns;
}

/* Removes what is too old, and the oldest until the rest fits. Returns how many that was. */
static size_t remove_beyond(struct directory *directory, struct retention limits)
{
	store_entry_vec *entries = &directory->entries;
	size_t kept = 0, removed;

	pthread_mutex_lock(&directory->lock);
	vec_for_each(entry, entries) {
		if (is_beyond(directory, entry, directory->size_bytes, limits)) {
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

static void warn_if_most_goes(const struct directory *directory, struct retention limits)
{
	uint64_t left_bytes = directory->size_bytes;
	size_t count = 0, too_old = 0;

	vec_for_each(entry, &directory->entries) {
		if (!is_beyond(directory, entry, left_bytes, limits))
			continue;
		left_bytes -= entry->size_bytes;
		count++;
		too_old += is_beyond(directory, entry, 0, limits);
	}
	if (count * 2 > directory->entries.len)
		log_warn("removing %zu of the %zu recordings in %s, to meet %s", count,
			 directory->entries.len, directory->path,
			 too_old == count ? "--max-age"
			 : too_old	  ? "--max-age and --max-size"
					  : "--max-size");
}

void directory_trim(struct directory *directory)
{
	struct retention limits = directory->retention;

	if (directory->marker_fd < 0)
		return; /* another agent may have it now */
	update_ages(directory, NULL, 0);
	if (directory->entries.len) {
		/* Summaries go only after their recordings, so they may not displace them all. */
		limits.max_bytes -= MIN(directory->summary_bytes, limits.max_bytes / 2);
		limits.max_bytes = MAX(limits.max_bytes, vec_last(&directory->entries)->size_bytes);
		if (directory->was_trimmed && directory->size_bytes <= limits.max_bytes &&
		    directory->ages.now_ns - directory->trimmed_ns < limits.max_age_ns / AGE_CHECKS)
			return;
		if (!directory->was_trimmed)
			warn_if_most_goes(directory, limits);
		remove_beyond(directory, limits);
	}
	directory->trimmed_ns = directory->ages.now_ns;
	directory->was_trimmed = true;
}

bool directory_summarise(struct directory *directory, uint64_t slice_ns)
{
	bool has_more;

	if (directory->marker_fd < 0)
		return false;
	has_more = summariser_work(&directory->summariser, directory->fd, &directory->entries,
				   directory->listed_ns, slice_ns);
	pthread_mutex_lock(&directory->lock);
	directory->summary_bytes = directory->summariser.size_bytes;
	pthread_mutex_unlock(&directory->lock);
	return has_more;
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
	evicted = remove_beyond(directory,
				(struct retention){ .max_bytes = held_bytes - entry->size_bytes,
						    .max_age_ns = UINT64_MAX });
	log_warn("the disk of %s is full: evicted %zu of the oldest recordings, and %zu are left",
		 directory->path, evicted, directory->entries.len);
	pthread_mutex_lock(&directory->lock);
	directory->evicted += evicted;
	pthread_mutex_unlock(&directory->lock);
	return write_file(directory->fd, entry, data);
}

int directory_add(struct directory *directory, const struct profile *profile, struct error *err)
{
	struct store_entry entry = { .start_ns = profile->meta.start_ns };
	auto_buf struct buf data = { 0 };
	int ret = pprof_encode(profile, &(struct pprof_options){ .packing = PACKING_ZSTD }, &data,
			       NULL);

	ret = ret ?: directory_tend(directory, err);
	if (ret)
		return ret;
	check_entries(directory);
	entry.number = directory->last_number + 1;
	entry.size_bytes = layout_size_on_disk(data.len);
	update_ages(directory, &entry, profile->meta.duration_ns);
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

bool directory_get_witness(struct directory *directory, struct time_witness *witness)
{
	const struct store_entry *first;

	pthread_mutex_lock(&directory->lock);
	first = directory->entries.len ? directory->entries.items : NULL;
	if (first)
		*witness = (struct time_witness){ first->start_ns,
						  ages_get_ns(&directory->ages, first) };
	pthread_mutex_unlock(&directory->lock);
	return first;
}

struct directory_stats directory_get_stats(struct directory *directory)
{
	struct directory_stats stats;

	pthread_mutex_lock(&directory->lock);
	stats = (struct directory_stats){ directory->entries.len,
					  directory->size_bytes + directory->summary_bytes,
					  directory->evicted };
	pthread_mutex_unlock(&directory->lock);
	return stats;
}
