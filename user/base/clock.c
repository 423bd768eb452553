#include "base/clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/io/file.h"

static int64_t parse_offset(const char *text, const char *name)
{
	const char *line = strstr(text, name);
	uint64_t seconds;
	char *rest;

	if (!line)
		return 0;
	seconds = (uint64_t)strtoll(line + strlen(name), &rest, 10);
	return (int64_t)(seconds * NS_PER_SEC + strtoull(rest, NULL, 10));
}

struct clock_offsets clock_offsets_read(int dir_fd, const char *process_dir)
{
	auto_close int fd = openat(dir_fd, process_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat own, of_children;
	char text[128];

	/* The file describes the namespace of the process's future children, which may be new. */
	if (fd < 0 || file_read_text(fd, "timens_offsets", text, sizeof(text)) ||
	    (!fstatat(fd, "ns/time", &own, 0) &&
	     !fstatat(fd, "ns/time_for_children", &of_children, 0) &&
	     own.st_ino != of_children.st_ino))
		return (struct clock_offsets){ 0 };
	return (struct clock_offsets){ parse_offset(text, "monotonic"),
				       parse_offset(text, "boottime") };
}

static struct clock_offsets own_offsets;

static void read_own_offsets(void)
{
	own_offsets = clock_offsets_read(AT_FDCWD, "/proc/self");
}

struct clock_offsets clock_own_offsets(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_own_offsets);
	return own_offsets;
}

uint64_t clock_ns(clockid_t id)
{
	struct timespec now = { 0 };
	int64_t offset_ns = 0;

	if (id == CLOCK_MONOTONIC)
		offset_ns = clock_own_offsets().monotonic_ns;
	else if (id == CLOCK_BOOTTIME)
		offset_ns = clock_own_offsets().boot_ns;
	clock_gettime(id, &now);
	return timespec_ns(now) - (uint64_t)offset_ns;
}

static uint64_t read_live(const struct clock *clock UNUSED, clockid_t id)
{
	return clock_ns(id);
}

const struct clock clock_live = { read_live };
