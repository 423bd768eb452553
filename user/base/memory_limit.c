#include "base/memory_limit.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/cgroup_mounts.h"
#include "base/io/file.h"
#include "base/text/parse.h"

#define SPARE_MIN_BYTES (4 * MIB)
#define NO_LIMIT_BYTES (UINT64_C(1) << 60) /* v1 shows no limit as a number above this */

/* What differs between the two versions of cgroups. */
struct version {
	const char *limit, *usage;     /* files */
	const char *active, *inactive; /* the keys of file pages in memory.stat */
};

static const struct version v1 = { "memory.limit_in_bytes", "memory.usage_in_bytes",
				   "\ntotal_active_file ", "\ntotal_inactive_file " };
static const struct version v2 = { "memory.max", "memory.current", "\nactive_file ",
				   "\ninactive_file " };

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

static uint64_t room_of_cgroup(int root_fd, const char *dir, const struct version *version)
{
	auto_close int fd = openat(root_fd, dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const uint64_t limit = read_number(fd, version->limit, "", UINT64_MAX);
	uint64_t used, file_bytes;

	if (limit >= NO_LIMIT_BYTES)
		return UINT64_MAX;
	used = read_number(fd, version->usage, "", 0);
	file_bytes = read_number(fd, "memory.stat", version->active, 0) +
		     read_number(fd, "memory.stat", version->inactive, 0);
	used -= MIN(used, file_bytes);
	return limit - MIN(limit, used);
}

/* The least that kprof's cgroup and those above it have left, as far as the mount shows them. */
static uint64_t room_in_mount(int root_fd, const struct cgroup_mount *mount)
{
	const char *rest = cgroup_path_below(mount->own_path, mount->top);
	uint64_t room = UINT64_MAX;
	char dir[PATH_MAX], *slash;

	if (!rest || (mount->hierarchy && !cgroup_mount_has(mount, "memory")))
		return room;
	snprintf(dir, sizeof(dir), ".%s%s", mount->dir, rest);
	for (;;) {
		const uint64_t here = room_of_cgroup(root_fd, dir, mount->hierarchy ? &v1 : &v2);

		room = MIN(room, here);
		slash = strrchr(dir, '/');
		if (!slash || (size_t)(slash - dir) <= strlen(mount->dir))
			return room;
		*slash = '\0';
	}
}

uint64_t memory_room_read(int root_fd)
{
	struct cgroup_mounts mounts auto_cgroup_mounts = { 0 };
	uint64_t room = UINT64_MAX;

	cgroup_mounts_read(root_fd, &mounts);
	vec_for_each(mount, &mounts.all) {
		const uint64_t here = room_in_mount(root_fd, mount);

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
