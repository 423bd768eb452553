#include "store/directory/layout.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io/file.h"
#include "base/text/parse.h"
#include "base/text/times.h"
#include "format/format.h"

struct entry_name layout_name(const struct store_entry *entry)
{
	time_t seconds = (time_t)(entry->start_ns / NS_PER_SEC);
	struct entry_name name;
	struct tm utc;
	size_t len;

	gmtime_r(&seconds, &utc);
	strftime(name.day, sizeof(name.day), "%Y-%m-%d", &utc);
	len = strftime(name.file, sizeof(name.file), "%H%M%S", &utc);
	snprintf(name.file + len, sizeof(name.file) - len, ".%09" PRIu64 "-%" PRIu64 ".pb.zst",
		 entry->start_ns % NS_PER_SEC, entry->number);
	return name;
}

static bool parse_day(const char *name, uint64_t *day_ns)
{
	char text[32];

	if (strlen(name) != strlen("2026-03-01") || name[4] != '-')
		return false;
	snprintf(text, sizeof(text), "%.10sT00:00:00Z", name);
	if (times_parse_moment(text, 0, day_ns, NULL))
		return false;
	*day_ns -= *day_ns % NS_PER_DAY;
	return true;
}

/* A file is a recording only if layout_name() gives its exact name back. Others are never removed.
 */
static bool parse_entry(uint64_t day_ns, const char *name, struct store_entry *entry)
{
	const char *rest = name;
	uint64_t clock, ns, number;

	if (!scan_dec(&rest, &clock) || *rest++ != '.' || !scan_dec(&rest, &ns) || *rest++ != '-' ||
	    !scan_dec(&rest, &number) || clock > 235959 || number > INT64_MAX)
		return false;
	ns += (clock / 10000 * 3600 + clock / 100 % 100 * 60 + clock % 100) * NS_PER_SEC;
	*entry = (struct store_entry){ .number = number, .start_ns = day_ns + ns };
	return !strcmp(layout_name(entry).file, name);
}

bool layout_is_recording_name(const char *name)
{
	struct store_entry entry;

	return parse_entry(0, name, &entry);
}

int layout_check_version(int marker_fd, const char *path, struct error *err)
{
	char text[sizeof(LAYOUT_MARKER_TEXT)] = "";

	if (pread(marker_fd, text, sizeof(text) - 1, 0) < 0)
		return error_sys(err, neg_errno(), "cannot read %s/" LAYOUT_MARKER, path);
	/* The marker is empty if its agent has only just made it, or had no room to write it. */
	if (text[0] && strcmp(text, LAYOUT_MARKER_TEXT) != 0)
		return error_set(err, -EPROTO,
				 "%s is a store of a version that this kprof does not know", path);
	return 0;
}

int layout_open_folder(int store_fd, const char *name)
{
	int fd = openat(store_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? neg_errno() : fd;
}

int layout_list_folder(int store_fd, const char *name, DIR **folder)
{
	auto_close int fd = layout_open_folder(store_fd, name);

	if (fd < 0)
		return fd;
	*folder = fdopendir(fd);
	if (!*folder)
		return neg_errno();
	take_fd(fd);
	return 0;
}

int layout_overwrite(int folder_fd, const char *name, const void *data, size_t size)
{
	auto_close int fd =
		openat(folder_fd, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		       LAYOUT_FILE_MODE);

	return fd < 0 ? neg_errno() : file_write_all(fd, data, size);
}

static int list_day(DIR *day, uint64_t day_ns, uint64_t since_ns, uint64_t until_ns,
		    store_entry_vec *entries)
{
	struct store_entry entry;

	for (const struct dirent *file; (file = readdir(day));)
		if (parse_entry(day_ns, file->d_name, &entry) && entry.start_ns >= since_ns &&
		    entry.start_ns < until_ns && vec_push(entries, entry))
			return -ENOMEM;
	return 0;
}

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(((const struct store_entry *)a)->number,
		       ((const struct store_entry *)b)->number);
}

int layout_list(int store_fd, uint64_t since_ns, uint64_t until_ns, store_entry_vec *entries)
{
	auto_closedir DIR *top = NULL;
	int ret = layout_list_folder(store_fd, ".", &top);

	until_ns = until_ns ?: UINT64_MAX;
	for (const struct dirent *folder; !ret && (folder = readdir(top));) {
		auto_closedir DIR *day = NULL;
		uint64_t day_ns;

		if (!parse_day(folder->d_name, &day_ns) || day_ns >= until_ns ||
		    day_ns + NS_PER_DAY <= since_ns)
			continue;
		ret = layout_list_folder(store_fd, folder->d_name, &day);
		if (!ret)
			ret = list_day(day, day_ns, since_ns, until_ns, entries);
		else if (ret == -ENOENT || ret == -ENOTDIR || ret == -ELOOP)
			ret = 0;
	}
	vec_sort(entries, compare_numbers);
	return ret;
}

int layout_load(int store_fd, const struct store_entry *entry, struct profile **profile,
		struct error *err)
{
	struct profile *found with_cleanup(profile_freep) = NULL;
	struct entry_name name = layout_name(entry);
	auto_close int fd = -1;
	char path[sizeof(name)];
	int ret;

	snprintf(path, sizeof(path), "%s/%s", name.day, name.file);
	fd = file_open_in_root(store_fd, path, false, NULL);
	if (fd < 0)
		return error_sys(err, fd, "cannot open %s", path);
	ret = format_read(fd, path, &found, err);
	if (ret)
		return ret;
	/* A damaged file can still be valid folded text, as an empty one is. */
	if (!found->meta.has_health)
		return error_set(err, -EBADMSG, "%s is not a recording", path);
	*profile = take_ptr(found);
	return 0;
}

bool layout_is_damage(int code)
{
	return code != -ENOENT && code != -ENOMEM && code != -EMFILE && code != -ENFILE &&
	       code != -EACCES;
}
