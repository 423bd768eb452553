#include "base/memory_limit.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/io/file.h"
#include "base/text/parse.h"

#define TABLE_MAX_BYTES (16 * MIB) /* of mountinfo, on a host with many containers */
#define SPARE_MIN_BYTES (4 * MIB)
#define NO_LIMIT_BYTES (UINT64_C(1) << 60) /* v1 shows no limit as a number above this */

/* What differs between the two versions of cgroups. */
struct hierarchy {
	const char *controller; /* as /proc/self/cgroup lists it */
	const char *fs_type;
	const char *limit, *usage;     /* files */
	const char *active, *inactive; /* the keys of file pages in memory.stat */
};

static const struct hierarchy hierarchies[] = {
	{ "", "cgroup2", "memory.max", "memory.current", "\nactive_file ", "\ninactive_file " },
	{ "memory", "cgroup", "memory.limit_in_bytes", "memory.usage_in_bytes",
	  "\ntotal_active_file ", "\ntotal_inactive_file " },
};

/* Whether `word` is in a list with commas. An empty list has the empty word. */
static bool lists(char *list, const char *word)
{
	for (const char *item; (item = strsep(&list, ","));) {
		if (!strcmp(item, word))
			return true;
	}
	return false;
}

/* Each line is ID:CONTROLLERS:PATH. The result points into `text`; NULL if there is none. */
static const char *find_own_path(char *text, const struct hierarchy *hierarchy)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		strsep(&line, ":");
		if (lists(strsep(&line, ":"), hierarchy->controller))
			return line;
	}
	return NULL;
}

/*
 * Writes the directory of the cgroup at `path`, and returns the length of its mount point; 0 if no
 * mount shows it. A container's mount may start at the container's own cgroup.
 */
static size_t find_directory(char *mountinfo, const struct hierarchy *hierarchy, const char *path,
			     char dir[PATH_MAX])
{
	for (char *line; (line = strsep(&mountinfo, "\n"));) {
		char *tail = strstr(line, " - "), *top, *mount;
		size_t top_length;

		if (!tail)
			continue;
		tail += strlen(" - ");
		if (strcmp(strsep(&tail, " "), hierarchy->fs_type) != 0 || !strsep(&tail, " ") ||
		    (*hierarchy->controller && !lists(tail, hierarchy->controller)))
			continue;
		for (int field = 0; field < 3; field++)
			strsep(&line, " ");
		top = strsep(&line, " ");
		mount = strsep(&line, " ");
		top_length = mount && strcmp(top, "/") != 0 ? strlen(top) : 0;
		if (!mount || strncmp(path, top, top_length) != 0 ||
		    (path[top_length] && path[top_length] != '/'))
			continue;
		snprintf(dir, PATH_MAX, ".%s%s", mount, path + top_length);
		return strlen(mount) + 1;
	}
	return 0;
}

/* The number after `key` in a file, or `otherwise`, as for the word "max". */
static uint64_t read_number(int dir_fd, const char *name, const char *key, uint64_t otherwise)
{
	char text[8192];
	const char *at =
		file_read_text(dir_fd, name, text, sizeof(text)) ? NULL : strstr(text, key);

	if (at) {
		at += strlen(key);
		scan_dec(&at, &otherwise);
	}
	return otherwise;
}

static uint64_t room_of_cgroup(int root_fd, const char *dir, const struct hierarchy *hierarchy)
{
	auto_close int fd = openat(root_fd, dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const uint64_t limit = read_number(fd, hierarchy->limit, "", UINT64_MAX);
	uint64_t used, file_bytes;

	if (limit >= NO_LIMIT_BYTES)
		return UINT64_MAX;
	used = read_number(fd, hierarchy->usage, "", 0);
	file_bytes = read_number(fd, "memory.stat", hierarchy->active, 0) +
		     read_number(fd, "memory.stat", hierarchy->inactive, 0);
	used -= MIN(used, file_bytes);
	return limit - MIN(limit, used);
}

static uint64_t room_in_hierarchy(int root_fd, const struct hierarchy *hierarchy)
{
	auto_buf struct buf cgroups = { 0 };
	auto_buf struct buf mounts = { 0 };
	uint64_t room = UINT64_MAX;
	char dir[PATH_MAX], *slash;
	size_t mount_length;
	const char *path;

	if (file_read(root_fd, "proc/self/cgroup", TABLE_MAX_BYTES, &cgroups))
		return room;
	path = find_own_path(cgroups.data, hierarchy);
	if (!path || file_read(root_fd, "proc/self/mountinfo", TABLE_MAX_BYTES, &mounts))
		return room;
	mount_length = find_directory(mounts.data, hierarchy, path, dir);
	while (mount_length) {
		const uint64_t here = room_of_cgroup(root_fd, dir, hierarchy);

		room = MIN(room, here);
		slash = strrchr(dir, '/');
		if (!slash || (size_t)(slash - dir) < mount_length)
			break;
		*slash = '\0';
	}
	return room;
}

uint64_t memory_room_read(int root_fd)
{
	uint64_t room = UINT64_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		const uint64_t here = room_in_hierarchy(root_fd, &hierarchies[i]);

		room = MIN(room, here);
	}
	return room;
}

static uint64_t first_room;

static void read_first_room(void)
{
	auto_close int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	first_room = memory_room_read(root_fd);
}

uint64_t memory_room(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_first_room);
	return first_room;
}

uint64_t memory_share(uint64_t wanted_bytes, unsigned int parts)
{
	const uint64_t room = memory_room();
	const uint64_t spare = MAX(room, MEMORY_BASE_BYTES + SPARE_MIN_BYTES) - MEMORY_BASE_BYTES;

	return MIN(wanted_bytes, spare / parts);
}
